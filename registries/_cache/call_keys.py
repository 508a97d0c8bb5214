"""The arguments of a call as one hashable key.

Two calls have equal keys only if a function could not tell their arrays and containers apart.
That is stricter than `TensorKey`, which compares values alone.

Hashing or comparing nested tuples visits a shared part once for each path to it. So a key lists
each distinct large part once, at its end, and has the part's position wherever it occurs.
"""

import collections
import dataclasses
import enum
import marshal
import pickle
from collections.abc import Hashable, Sequence
from typing import Any, cast

import numpy as np

from .content import Content
from .libraries import SCALARS, is_array_like, library_of
from .memory import reachable
from .visible import Uncacheable, visible_parts

# Up to this size, copying an array's bytes for Python to hash beats setting up XXH3.
_MAX_COPIED_BYTES = 2048
# A part with fewer items than this, at all depths, is keyed again wherever it occurs. Listing every
# part would double the time of a small call, and a higher limit makes each repeat cost more.
_MIN_LISTED_ITEMS = 64
# The element types that have no parameter and no padding, so that their bytes say it all.
_PLAIN_ELEMENTS = frozenset(np.dtype(code).type for code in "?bBhHiIlLqQefdFD")
# Their hashable objects, such as dates and decimals, are immutable and pickle without loss.
_VALUE_LIBRARIES = ("datetime", "decimal", "fractions", "pandas", "pathlib", "uuid")
# The last version that writes an object the same way however many references it has.
_MARSHAL_VERSION = 2
_CONTAINERS = (list, tuple, dict, collections.deque)
# Markers that no caller can pass, so that no argument can spell the key of another.
_CONTENT, _KEYWORD, _PARTS, _TUPLE = object(), object(), object(), object()


def call_key(arguments: tuple[Any, ...], keywords: dict[str, Any], own: bool) -> Hashable:
    """Return the key of a call, or raise `Uncacheable`.

    Unless `own`, the key may borrow memory: it can then find an entry, but not be stored.
    """
    is_lone = len(arguments) == 1 and not keywords
    if is_lone and type(arguments[0]) is int:
        return arguments[0]  # As in `lru_cache`, it is then not the float that it equals.
    parts = _Parts(own)
    try:
        key = list(map(parts.argument, arguments))
        for name, argument in keywords.items():
            key += _KEYWORD, name, parts.argument(argument)
    except RecursionError:  # A container holds itself.
        raise Uncacheable from None
    if parts.positions:
        key += _PARTS, *parts.positions
    elif is_lone and type(arguments[0]) is np.ndarray:
        return key[0]  # So that `small_array_key` alone can find it.
    return tuple(key)


def bytes_held(key: Any) -> int:
    """Return the size of the data that an owning key keeps."""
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

    __slots__ = ("_count", "_own", "_seen", "positions")

    def __init__(self, own: bool) -> None:
        self._own, self._count = own, 0
        self.positions: dict[Hashable, int] = {}
        # By id and by how it was keyed: an object, held so that no other takes its id, and its key.
        self._seen: dict[tuple[int, bool | None], tuple[Any, Hashable]] = {}

    def argument(self, value: Any) -> Hashable:
        """Scalars, tuples and other hashable objects compare by `==` here, as in `lru_cache`."""
        kind = type(value)
        if kind in SCALARS:
            return value
        if kind is np.ndarray:
            return self._array(value)
        if kind is tuple or (isinstance(value, tuple) and not is_array_like(value)):
            return self._tuple(value)
        if _is_container(value) or is_array_like(value):
            return self._content(value, False)
        return value

    def _tuple(self, value: tuple[Any, ...]) -> Hashable:
        self._count += len(value)
        if SCALARS.issuperset(map(type, value)):
            return value
        items = [self._inner(item, None) for item in value]
        if any(map(_is_content, items)):
            return _CONTENT, type(value), *items
        return tuple(items) if type(value).__eq__ is tuple.__eq__ else value

    def _inner(self, value: Any, in_array: bool | None) -> Hashable:
        """Return the key of an item, or its position. With None, it is keyed as an argument."""
        start = self._count
        if self._seen and (known := self._seen.get((id(value), in_array))):
            self._count += _MIN_LISTED_ITEMS
            return known[1]
        key = self.argument(value) if in_array is None else self._content(value, in_array)
        if self._count - start >= _MIN_LISTED_ITEMS:
            position = self.positions.setdefault(key, len(self.positions))
            key = _CONTENT if _is_content(key) else _TUPLE, position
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
            return _CONTENT, kind, self._items(visible_parts(value), in_array=True)
        if _is_container(value):
            return _CONTENT, kind, *[self._items(items, in_array) for items in _contents(value)]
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


def _is_content(key: Hashable) -> bool:
    return type(key) is tuple and len(key) > 0 and key[0] is _CONTENT


def _is_container(value: Any) -> bool:
    return isinstance(value, _CONTAINERS) or compares_by_fields(value)


def _object_key(value: Any, in_array: bool) -> Hashable:
    kind: Any = type(value)
    try:
        hash(value)
        if library_of(value) in _VALUE_LIBRARIES and kind.__eq__ is not object.__eq__:
            return kind, pickle.dumps(value)  # Their `==` overlooks a time zone or a precision.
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
    elif isinstance(container, list | tuple | collections.deque):
        parts.append(list(container))
    if type(container) is not dict:
        settings = (getattr(container, name, None) for name in ("maxlen", "default_factory"))
        parts.append([object.__getstate__(container), *settings])
    return parts
