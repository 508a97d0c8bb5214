"""The objects and the memory that a value keeps alive."""

import contextlib
import gc
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from .chunks import dictionaries_in
from .libraries import SCALARS, is_array_like, is_instance, library_of

# These lead to the whole program, which no value keeps alive by itself.
_PROGRAM = (type, types.ModuleType, types.FrameType, types.CodeType, types.BuiltinFunctionType)

# The first address of some memory, and the one after its last.
Extent = tuple[int, int]


def reachable(value: Any, enters: Callable[[Any], bool], scalars: bool = False) -> Iterator[Any]:
    """Yield `value` and, once each, all that is held by the objects for which `enters` is true.

    The numbers and strings among those are left out, unless `scalars`.
    """
    seen, pending = {}, [value]
    while pending:
        value = pending.pop()
        if id(value) not in seen:
            seen[id(value)] = value  # Held, so that no later object can take its id.
            yield value
            if enters(value):
                held = _held_by(value)
                pending += held if scalars else [x for x in held if type(x) not in SCALARS]


def extents(value: Any) -> list[Extent]:
    """Return where the data of an array, a tensor or a buffer lies. Other objects have none."""
    if isinstance(value, np.ndarray | memoryview):
        return [byte_bounds(np.asarray(value))] if value.nbytes else []
    if library_of(value) == "builtins":
        return []
    if is_instance(value, "pyarrow", "Buffer"):
        return [(value.address, value.address + value.size)]
    if is_instance(value, "torch", "Tensor"):
        storage = value.untyped_storage()  # A view keeps all of it alive.
        return [(storage.data_ptr(), storage.data_ptr() + storage.nbytes())]
    if is_instance(value, "jax", "Array"):
        shards = [shard.data for shard in value.addressable_shards]
        return [(at := shard.unsafe_buffer_pointer(), at + shard.nbytes) for shard in shards]
    return []


def covered(spans: Iterable[Extent]) -> int:
    """Return how many bytes lie in at least one of the extents."""
    total = reached = 0
    for start, stop in sorted(spans):
        total += max(stop - max(start, reached), 0)
        reached = max(reached, stop)
    return total


def size_of(objects: list[Any]) -> int:
    """Return the bytes in `objects`, counting the data that several share only once."""
    data = covered(extent for each in objects for extent in extents(each))
    return data + sum(map(_size_without_extents, objects))


def _held_by(value: Any) -> list[Any]:
    if isinstance(value, types.BuiltinMethodType):
        return [value.__self__]
    if isinstance(value, _PROGRAM):
        return []
    if isinstance(value, types.FunctionType):
        return [value.__closure__, value.__defaults__, value.__kwdefaults__]
    held = gc.get_referents(value)
    if isinstance(value, np.ndarray | np.void):  # NumPy hides these from the garbage collector.
        held.append(value.base)
        if value.dtype.hasobject:
            held += np.asarray(value).ravel().tolist()
    elif library_of(value) == "pyarrow":
        held += _arrow_children(value)
    elif library_of(value) == "polars" and is_instance(value, "polars", "DataFrame"):
        held += value.get_columns()
    return held


def _arrow_children(value: Any) -> list[Any]:
    if is_instance(value, "pyarrow", "Table", "RecordBatch"):
        return value.columns
    if is_instance(value, "pyarrow", "ChunkedArray"):
        return value.chunks
    if is_instance(value, "pyarrow", "Array"):
        return [*value.buffers(), *dictionaries_in(value)]
    return []


def views_of_polars(value: Any) -> list[np.ndarray]:
    """Return views of the data that a Polars column can share with NumPy."""
    if not is_instance(value, "polars", "Series") or "Int128" in str(value.dtype):
        return []
    views = []
    for chunk in value.get_chunks():
        with contextlib.suppress(RuntimeError):  # It would have to copy this chunk.
            views.append(chunk.to_numpy(allow_copy=False))
    return views


def _size_without_extents(value: Any) -> int:
    library = library_of(value)
    if isinstance(value, (*_PROGRAM, types.FunctionType)):
        return 0
    if library == "builtins":
        return sys.getsizeof(value)
    if is_instance(value, "polars", "Series"):
        return int(value.estimated_size())
    if not is_array_like(value) and library not in ("pandas", "pyarrow"):
        return sys.getsizeof(value)
    # `getsizeof` would count the data again. Of an unknown array, only `nbytes` tells of the data.
    is_known = library == "pandas" or any(map(extents, reachable(value, lambda _: True)))
    return object.__sizeof__(value) + (0 if is_known else getattr(value, "nbytes", 0))
