"""Copies of a result's containers, arrays and frames. Any other object stays the same object.

`deepcopy` would copy those too, and would leave pandas' indexes and Polars' data shared.
"""

import collections
import copy
import dataclasses
import enum
import functools
import io
import pickle
import sys
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from .libraries import SCALARS, is_array_like, is_instance, library_of
from .memory import reachable
from .visible import Uncacheable, own_attributes

MUTABLE_CONTAINERS = (list, dict, set, bytearray, collections.deque)
CONTAINERS = (*MUTABLE_CONTAINERS, tuple, frozenset)
# Their frames and columns pickle without loss.
FRAME_LIBRARIES = ("pandas", "polars", "pyarrow")

Copy = Callable[[Any], Any]


def detached(result: Any, opaque: set[int]) -> Any:
    """Return a copy that borrows no memory. The objects whose ids are `opaque` are not copied."""
    shortcuts: dict[int, Copy] = dict.fromkeys(opaque, _same)
    for part in parts_of(result, opaque):
        if not _is_copied(part):
            shortcuts[id(part)] = _same
        elif _is_frame_or_series(part) and own_attributes(part):
            raise Uncacheable  # A copy would lack them.
    return _copy(result, shortcuts)


def copier(stored: Any, opaque: set[int]) -> Callable[[], Any]:
    """Return what makes copies of a detached result, having chosen the quickest way once."""
    ways = {id(p): _same if id(p) in opaque else _shortcut(p) for p in parts_of(stored, opaque)}
    if whole := ways[id(stored)]:
        return functools.partial(whole, stored)
    shortcuts = {key: way for key, way in ways.items() if way}
    by_item = _copier_by_item(stored, shortcuts)
    return by_item or functools.partial(_copy, stored, shortcuts)


def _copier_by_item(stored: Any, shortcuts: dict[int, Copy]) -> Callable[[], Any] | None:
    """A tuple, list or dict of distinct arrays is common, and `_copy` takes microseconds more."""
    kind = type(stored)
    if kind not in (tuple, list, dict) or (kind is dict and _any_copied(stored)):
        return None
    items = list(stored.values() if kind is dict else stored)
    ids = [id(item) for item in items if type(item) not in SCALARS]
    if len(set(ids)) < len(ids) or not all(each in shortcuts for each in ids):
        return None
    pairs = [(shortcuts.get(id(item), _same), item) for item in items]
    if kind is dict:
        return lambda: {key: way(item) for key, (way, item) in zip(stored, pairs, strict=True)}
    return lambda: kind([way(item) for way, item in pairs])


def parts_of(result: Any, opaque: set[int]) -> list[Any]:
    """Return a result, and what its containers hold other than numbers and strings."""
    return list(reachable(result, lambda each: is_container(each) and id(each) not in opaque))


def is_container(value: Any) -> bool:
    holds_items = isinstance(value, CONTAINERS) or dataclasses.is_dataclass(type(value))
    return holds_items and not isinstance(value, enum.Enum)


def is_polars_data(value: Any) -> bool:
    names = "Series", "DataFrame", "LazyFrame"
    return library_of(value) != "builtins" and is_instance(value, "polars", *names)


def _is_frame_or_series(value: Any) -> bool:
    return is_polars_data(value) or is_instance(value, "pandas", "DataFrame", "Series")


def _is_copied(value: Any) -> bool:
    if isinstance(value, np.generic):
        return isinstance(value, np.void)
    return is_container(value) or is_array_like(value) or is_polars_data(value)


def _shortcut(value: Any) -> Copy | None:
    """Return a quick way to copy a detached value, unless it holds more that must be copied."""
    kind, library = type(value), library_of(value)
    if not _is_copied(value) or library == "pyarrow":  # Arrow's data cannot be edited.
        return _same
    if library == "polars":  # An edit of a clone goes to a copy of the data.
        return kind.clone
    if kind in CONTAINERS:
        items = [*value, *value.values()] if kind is dict else value
        return None if _any_copied(items) else getattr(kind, "copy", _same)
    if library == "pandas":
        columns = [each for _, each in value.items()] if value.ndim == 2 else [value]
        holds_more = any(_any_copied(each) for each in columns if each.dtype == object)
        return None if holds_more else copy.deepcopy
    if is_container(value) or _is_nested_array(value):
        return None
    return _copy_of_array


def _any_copied(items: Any) -> bool:
    return not SCALARS.issuperset(map(type, items)) and any(map(_is_copied, items))


def _is_nested_array(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.hasobject and _any_copied(value.ravel())


def _same(value: Any) -> Any:
    return value


def _copy(result: Any, shortcuts: dict[int, Copy]) -> Any:
    """Pickle knows how to rebuild any container. The rest is handed over outside the stream."""
    file = io.BytesIO()
    writer = _Writer(file, protocol=4)  # From 5 on, a copy could come back read-only.
    writer.shortcuts, writer.originals, writer.copies = shortcuts, [], {}
    writer.dump(result)
    file.seek(0)
    reader = _Reader(file)
    reader.copies = writer.copies
    return reader.load()


class _Writer(pickle.Pickler):
    shortcuts: dict[int, Copy]
    originals: list[Any]  # Held, so that no later object can take their ids.
    copies: dict[Hashable, Any]

    def persistent_id(self, value: Any) -> Hashable:
        kind = type(value)
        if kind in SCALARS:
            return None
        identity: Hashable = id(value)
        if (way := self.shortcuts.get(id(value))) is None:
            if kind in CONTAINERS:
                return None
            if is_instance(value, "pyarrow", "Buffer"):
                # Each chunk brings the whole of a shared buffer, in an object of its own.
                identity, way = (value.address, value.size), copy.deepcopy
            elif (
                is_container(value)
                or library_of(value) in FRAME_LIBRARIES
                or _is_nested_array(value)
            ):
                return None
            else:
                way = _copy_of_array if _is_copied(value) else _same
        if identity not in self.copies:
            self.originals.append(value)
            self.copies[identity] = way(value)
        return identity

    def reducer_override(self, value: Any) -> Any:
        if type(value) is getattr(sys.modules.get("pandas.arrays"), "ArrowExtensionArray", None):
            return type(value), (value.__arrow_array__(),)  # pandas would combine the chunks.
        return NotImplemented


class _Reader(pickle.Unpickler):
    copies: dict[Hashable, Any]

    def persistent_load(self, identity: Hashable) -> Any:
        return self.copies[identity]


def _copy_of_array(value: Any) -> Any:
    if type(value) is np.ndarray:
        array = value.copy("K")
        if not value.flags.writeable:
            array.flags.writeable = False
        return array
    if type(value) is getattr(sys.modules.get("torch"), "Tensor", None) and not vars(value):
        return value.clone()
    if isinstance(value, np.memmap) and value.filename is not None:
        if value.flags.writeable:
            raise Uncacheable  # Writes to a copy would not reach the file.
        return value.view()  # The file may be larger than memory.
    duplicate = copy.deepcopy(value)
    if isinstance(value, np.ndarray):  # NumPy leaves a subclass to copy its own attributes.
        for name, attribute in getattr(value, "__dict__", {}).items():
            if name not in vars(duplicate):
                vars(duplicate)[name] = copy.deepcopy(attribute)
    return duplicate
