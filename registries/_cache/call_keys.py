"""The arguments of a call as one hashable key.

Two calls have equal keys only if a function could not tell their arguments apart.
That is stricter than `TensorKey`, which compares values alone.

Hashing or comparing nested tuples visits a shared part once for each path to it. So a key lists
each distinct large part once, at its end, and has the part's position wherever it occurs.
"""

import collections
import dataclasses
import datetime
import enum
import marshal
import pickle
from collections.abc import Hashable, Sequence
from typing import Any, cast

import numpy as np

from .content import Content
from .libraries import SCALARS, is_array_like, is_tensor, library_of
from .memory import reachable
from .visible import Uncacheable, visible_parts

# Up to this size, copying an array's bytes for Python to hash beats setting up XXH3.
_MAX_COPIED_BYTES = 2048
# A part with fewer items than this, at all depths, is keyed again wherever it occurs. Listing every
# part would double the time of a small call, and a higher limit makes each repeat cost more.
_MIN_LISTED_ITEMS = 64
# The element types that have no parameter and no padding, so that their bytes say it all.
_PLAIN_ELEMENTS = frozenset(np.dtype(code).type for code in "?bBhHiIlLqQefdFD")
# Their hashable objects are immutable, and `==` overlooks nothing of them.
_EXACT_LIBRARIES = ("fractions", "pathlib", "uuid")
# These are immutable too, but `==` overlooks a zone, a precision or a bound. A pickle does not.
_LOOSE_LIBRARIES = ("datetime", "decimal", "pandas")
_LOOSE_CLASSES = (datetime.datetime, datetime.time, range)
# The last version that writes an object the same way however many references it has.
_MARSHAL_VERSION = 2
_CONTAINERS = (list, tuple, dict, frozenset, collections.deque)
# No key of another type equals one of these, so they are their own keys.
_OWN_KEYS = frozenset([int, str, type(None)])
# Markers that no caller can pass, so that no argument can spell the key of another.
_CONTENT, _KEYWORD, _PARTS = object(), object(), object()


def call_key(
    arguments: tuple[Any, ...], keywords: dict[str, Any], own: bool, max_bytes: int | None
) -> Hashable:
    """Return the key of a call, or raise `Uncacheable`, as for an array of over `max_bytes`.

    Unless `own`, the key may borrow memory: it can then find an entry, but not be stored.
    """
    if not keywords and _OWN_KEYS.issuperset(map(type, arguments)):
        return arguments
    parts = _Parts(own, max_bytes)
    try:
        key = list(map(parts.argument, arguments))
        for name, argument in keywords.items():
            key += _KEYWORD, name, parts.argument(argument)
    except RecursionError:  # A container holds itself.
        raise Uncacheable from None
    if parts.positions:
        key += _PARTS, *parts.positions
    elif len(arguments) == 1 and not keywords and type(arguments[0]) is np.ndarray:
        return key[0]  # So that `small_array_key` alone can find it.
    return tuple(key)


def bytes_held(key: Any) -> int:
    """Return the size of the data that a key keeps, or would keep if it owned it."""
    held = reachable(key, lambda each: isinstance(each, tuple), scalars=True)
    return sum(
        each.nbytes if isinstance(each, Content) else len(each)
        for each in held
        if isinstance(each, Content | bytes | str)
    )


def compares_by_fields(value: Any) -> bool:
    """Say whether `value` is a dataclass whose `==` is the generated one, or that has no hash."""
    kind = type(value)
    if not dataclasses.is_dataclass(kind):
        return False
    code = getattr(kind.__eq__, "__code__", None)
    return kind.__hash__ is None or (code is not None and code.co_filename == "<string>")


def small_array_key(array: np.ndarray) -> Hashable | None:
    """Return the key of a small array of plain numbers, and None for any other."""
    dtype = array.dtype
    is_plain = dtype.type in _PLAIN_ELEMENTS and dtype.isnative and dtype.metadata is None
    if is_plain and array.nbytes <= _MAX_COPIED_BYTES:
        return _CONTENT, dtype.type, array.shape, array.tobytes()
    return None


class _Parts:
    """The large parts of one call. Equal parts have one position, be they one object or two."""

    __slots__ = ("_count", "_max_bytes", "_own", "_seen", "positions")

    def __init__(self, own: bool, max_bytes: int | None) -> None:
        self._own, self._max_bytes, self._count = own, max_bytes, 0
        self.positions: dict[Hashable, int] = {}
        # By id and by how it was keyed: an object, held so that no other takes its id, and its key.
        self._seen: dict[tuple[int, bool], tuple[Any, Hashable]] = {}

    def argument(self, value: Any) -> Hashable:
        kind = type(value)
        if kind in _OWN_KEYS:
            return value
        if kind is np.ndarray:
            return self._array(value)
        if kind is bytes:  # It remembers its hash, and `marshal` would copy it.
            return kind, value
        if kind in SCALARS:
            return marshal.dumps(value, _MARSHAL_VERSION)
        if _is_container(value) or is_array_like(value):
            return self._content(value, False)
        if kind.__hash__ is None:
            raise TypeError(f"unhashable type: {kind.__name__!r}")  # As in `lru_cache`.
        return _object_key(value, False)

    def _inner(self, value: Any, in_array: bool) -> Hashable:
        """Return the key of an item, or its position."""
        start = self._count
        if self._seen and (known := self._seen.get((id(value), in_array))):
            self._count += _MIN_LISTED_ITEMS
            return known[1]
        key = self._content(value, in_array)
        if self._count - start >= _MIN_LISTED_ITEMS:
            key = _PARTS, self.positions.setdefault(key, len(self.positions))
            self._seen[id(value), in_array] = value, key
        return key

    def _content(self, value: Any, in_array: bool) -> Hashable:
        """Key a value with its type. What is `in_array` is keyed in full, and never by its hash."""
        kind: Any = type(value)
        if kind is np.ndarray:
            return self._array(value)
        if kind in SCALARS:
            return marshal.dumps(value, _MARSHAL_VERSION)
        if kind is list or kind is tuple:
            return _CONTENT, kind, self._items(list(value), in_array)
        if is_array_like(value):
            if self._max_bytes is not None and is_tensor(value):
                self._check_room(value.numel() * value.element_size())
            return _CONTENT, kind, self._items(visible_parts(value), in_array=True)
        if _is_container(value):
            contents = [self._items(items, in_array) for items in _contents(value)]
            if isinstance(value, tuple) and kind.__hash__ and kind.__eq__ is not tuple.__eq__:
                contents.append(_object_key(value, in_array))  # It may tell equal items apart.
            return _CONTENT, kind, *contents
        return _object_key(value, in_array)

    def _items(self, items: Sequence[Any], in_array: bool) -> Hashable:
        self._count += len(items)
        kinds = set(map(type, items))
        if kinds == {str}:
            return tuple(items)  # Strings remember their hashes, so a column of them is quick.
        if kinds <= SCALARS:  # `marshal` keeps each item's type, and each float's bits.
            return marshal.dumps(cast(Any, items), _MARSHAL_VERSION)
        return tuple([self._inner(item, in_array) for item in items])

    def _array(self, array: np.ndarray) -> Hashable:
        dtype = array.dtype
        self._count += array.size
        if self._max_bytes is not None and dtype.names is None and not dtype.hasobject:
            self._check_room(array.nbytes)
        if dtype.names is None and not dtype.isnative:
            array = array.byteswap().view(dtype.newbyteorder("="))
        if key := small_array_key(array):
            return key
        details: list[Any] = [dtype.str[1:], dtype.metadata and dict(dtype.metadata)]
        data: Hashable
        if dtype.fields is not None:
            details += dtype.names, list(dtype.fields)  # The second has the fields' titles too.
            data = tuple(self._array(array[name]) for name in dtype.names or ())
        elif dtype.hasobject:
            details.append(repr(dtype))
            data = self._items(array.ravel().tolist(), in_array=True)
        else:
            is_raw = dtype.kind in "bSU" and dtype.itemsize > 0  # `Content` would rewrite these.
            data = Content(array.ravel().view(np.uint8) if is_raw else array, own=self._own)
        return _CONTENT, dtype.type, array.shape, self._items(details, in_array=True), data

    def _check_room(self, size: int) -> None:
        """Give up before reading data that could never be stored, since reading may copy it."""
        if self._max_bytes is not None and size > self._max_bytes:
            raise Uncacheable


def _is_container(value: Any) -> bool:
    return isinstance(value, _CONTAINERS) or compares_by_fields(value)


def _object_key(value: Any, in_array: bool) -> Hashable:
    kind: Any = type(value)
    if kind is datetime.datetime:  # Common, and several times as quick as its pickle.
        return kind, value, value.fold, repr(value.tzinfo)
    try:
        hash(value)
        if kind.__eq__ is not object.__eq__:
            if (library := library_of(value)) in _EXACT_LIBRARIES:
                return kind, value
            if library in _LOOSE_LIBRARIES or isinstance(value, _LOOSE_CLASSES):
                return kind, pickle.dumps(value)
    except (TypeError, AttributeError, pickle.PicklingError):
        raise Uncacheable from None
    if in_array and not isinstance(value, type | enum.Enum):
        raise Uncacheable
    return kind, value


def _contents(container: Any) -> list[Sequence[Any]]:
    """Return the items of a container, and the attributes that a subclass or a dataclass adds."""
    parts: list[Sequence[Any]] = []
    if isinstance(container, dict):
        parts += list(container), list(container.values())
    elif isinstance(container, _CONTAINERS):
        parts.append(list(container))
    if type(container) is not dict:
        settings = (getattr(container, name, None) for name in ("maxlen", "default_factory"))
        parts.append([object.__getstate__(container), *settings])
    return parts
