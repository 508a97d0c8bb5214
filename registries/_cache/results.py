"""Making a result safe to store: no later change to an argument may reach it."""

import collections
import dataclasses
import io
import pickle
import sys
from collections.abc import AsyncIterator, Coroutine, Hashable, Iterator
from typing import Any

import numpy as np

from .call_keys import compares_by_fields
from .libraries import SCALARS, is_array_like, is_instance, library_of
from .memory import covered, extents, reachable, size_of, views_of_polars
from .visible import Uncacheable, is_recorded

_MUTABLE_CONTAINERS = (list, dict, set, collections.deque)
_CONTAINERS = (*_MUTABLE_CONTAINERS, tuple, frozenset)
# Their frames and columns pickle without loss.
_FRAME_LIBRARIES = ("pandas", "polars", "pyarrow")


def storable(result: Any, arguments: tuple[Any, ...], measure: bool) -> tuple[Any, int]:
    """Return `result` or an independent copy, and its size if `measure`; or raise `Uncacheable`."""
    if type(result) in SCALARS:
        return result, sys.getsizeof(result)
    if isinstance(result, Iterator | AsyncIterator | Coroutine):
        raise Uncacheable  # Its first user would use it up.
    try:
        return _independent(result, _Arguments(arguments), measure)
    except Exception as error:  # The function has succeeded, so its caller must get the result.
        raise Uncacheable from error


def refuse_recorded_tensors(arguments: tuple[Any, ...]) -> None:
    """Raise `Uncacheable` if a stored result would cut an argument off from its gradient."""
    if "torch" in sys.modules:
        for each in reachable(arguments, _is_container):
            if _is_tensor(each) and is_recorded(each):
                raise Uncacheable


class _Arguments:
    """What the caller can change after a call: its containers, its arrays, and their memory."""

    def __init__(self, arguments: tuple[Any, ...]) -> None:
        # Held, since some are made on the way, and their ids must not pass to other objects.
        self._objects = objects = list(reachable(arguments, self._enters))
        # What is keyed by its hash stands for itself. It is never looked into, counted or copied.
        self.opaque = {id(each) for each in objects if not self._enters(each)}
        self.mutable = {id(each) for each in objects if _is_mutable(each)}
        arrays = [each for each in objects if id(each) not in self.opaque]
        # Held too, so that their addresses stay theirs if a column is edited meanwhile.
        self._views = [view for each in arrays for view in views_of_polars(each)]
        self._extents = [extent for each in arrays + self._views for extent in extents(each)]

    def held_by(self, result: Any, scalars: bool) -> list[Any]:
        """Return all that a result holds, other than opaque arguments."""
        found = reachable(result, lambda each: id(each) not in self.opaque, scalars)
        return [each for each in found if id(each) not in self.opaque]

    def reach(self, objects: list[Any]) -> bool:
        """Say whether a change to an argument could change one of `objects`."""
        if not self.mutable.isdisjoint(map(id, objects)):
            return True
        theirs = [extent for each in objects for extent in extents(each)] if self._extents else []
        return covered(theirs + self._extents) < covered(theirs) + covered(self._extents)

    @staticmethod
    def _enters(value: Any) -> bool:
        if is_instance(value, "pandas.api.extensions", "ExtensionDtype"):
            return hasattr(value, "categories")  # The others are constants, which all frames share.
        is_data = is_array_like(value) or library_of(value) in _FRAME_LIBRARIES
        return is_data or isinstance(value, _CONTAINERS) or compares_by_fields(value)


def _independent(result: Any, arguments: _Arguments, measure: bool) -> tuple[Any, int]:
    if not arguments.mutable and not measure:  # Spares a walk through all of a large result.
        if any(map(_is_in_a_graph, reachable(result, _is_container))):
            raise Uncacheable
        return result, 0
    objects = arguments.held_by(result, scalars=measure)
    if any(map(_is_in_a_graph, objects)):
        raise Uncacheable
    # Polars does not say whose memory it borrows, nor how much of it a slice keeps alive.
    hidden = {id(each): each for each in objects if _is_polars_data(each)}
    if hidden or arguments.reach(objects):
        result = _copy(result, arguments.opaque)
        objects = arguments.held_by(result, scalars=measure)
        if arguments.reach(objects) or any(id(each) in hidden for each in objects):
            raise Uncacheable  # It is held by an object that only its own class could copy.
    return result, size_of(objects) if measure else 0


def _copy(result: Any, opaque: set[int]) -> Any:
    """Copy containers, arrays and frames, and keep every other object as the same object.

    `deepcopy` would copy those too, and would leave pandas' indexes and Polars' data shared.
    """
    kept: dict[Hashable, tuple[Any, Any]] = {}

    class Writer(pickle.Pickler):
        def persistent_id(self, value: Any) -> Hashable:
            identity: Hashable = id(value)
            is_pickled = _is_container(value) or library_of(value) in _FRAME_LIBRARIES
            if type(value) in SCALARS:
                return None
            if is_pickled and identity not in opaque:
                if not is_instance(value, "pyarrow", "Buffer"):
                    return None
                # Each chunk brings the whole of a shared buffer, in an object of its own.
                identity = value.address, value.size
            if identity not in kept:
                kept[identity] = value, _copy_of_array(value) if identity not in opaque else value
            return identity

        def reducer_override(self, value: Any) -> Any:
            if type(value) is getattr(
                sys.modules.get("pandas.arrays"), "ArrowExtensionArray", None
            ):
                return type(value), (value.__arrow_array__(),)  # pandas would combine the chunks.
            return NotImplemented

    class Reader(pickle.Unpickler):
        def persistent_load(self, identity: Hashable) -> Any:
            return kept[identity][1]

    file = io.BytesIO()
    Writer(file, protocol=4).dump(result)  # From 5 on, a copy could come back read-only.
    file.seek(0)
    return Reader(file).load()


def _copy_of_array(value: Any) -> Any:
    """Copy NumPy's or torch's own array or Arrow's buffer, and return anything else as it is."""
    if is_instance(value, "pyarrow", "Buffer"):
        return pickle.loads(pickle.dumps(value, 4))
    if isinstance(value, np.ndarray) and library_of(value) == "numpy":
        copy = value.copy("K")
        copy.flags.writeable = value.flags.writeable
        return copy
    if isinstance(value, np.void):
        return value.copy()
    is_plain_tensor = library_of(value) == "torch" and _is_tensor(value) and not vars(value)
    return value.clone() if is_plain_tensor and not value.requires_grad else value


def _is_container(value: Any) -> bool:
    return isinstance(value, _CONTAINERS) or dataclasses.is_dataclass(type(value))


def _is_mutable(value: Any) -> bool:
    if isinstance(value, np.generic):
        return isinstance(value, np.void)
    if compares_by_fields(value):
        return not value.__dataclass_params__.frozen
    return isinstance(value, _MUTABLE_CONTAINERS) or is_array_like(value)


def _is_tensor(value: Any) -> bool:
    return is_array_like(value) and is_instance(value, "torch", "Tensor")


def _is_polars_data(value: Any) -> bool:
    names = "Series", "DataFrame", "LazyFrame"
    return library_of(value) != "builtins" and is_instance(value, "polars", *names)


def _is_in_a_graph(value: Any) -> bool:
    """A node of autograd's graph, or of a JAX trace, serves only the call that made it."""
    if _is_tensor(value):
        return value.grad_fn is not None
    return is_array_like(value) and is_instance(value, "jax.core", "Tracer")
