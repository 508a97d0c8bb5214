"""The arguments of a call as one hashable key.

Two calls have equal keys only if a function could not tell their arrays and containers apart.
That is stricter than `TensorKey`, which compares values alone.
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
from .visible import Uncacheable, visible_parts

# Up to this size, copying an array's bytes for Python to hash beats setting up XXH3.
_MAX_COPIED_BYTES = 2048
# The element types that have no parameter and no padding, so that their bytes say it all.
_PLAIN_ELEMENTS = frozenset(np.dtype(code).type for code in "?bBhHiIlLqQefdFD")
# Their hashable objects, such as dates and decimals, are immutable and pickle without loss.
_VALUE_LIBRARIES = ("datetime", "decimal", "fractions", "pandas", "pathlib", "uuid")
# The last version that writes an object the same way however many references it has.
_MARSHAL_VERSION = 2
# Markers that no caller can pass, so that no argument can spell the key of another.
_CONTENT, _KEYWORD = object(), object()


def call_key(arguments: tuple[Any, ...], keywords: dict[str, Any], own: bool) -> Hashable:
    """Return the key of a call, or raise `Uncacheable`.

    Unless `own`, the key may borrow memory: it can then find an entry, but not be stored.
    """
    try:
        if len(arguments) == 1 and not keywords and type(arguments[0]) in (int, np.ndarray):
            # As in `lru_cache`, a lone int is then not the float that it equals.
            return _argument_key(arguments[0], own)
        key = [_argument_key(argument, own) for argument in arguments]
        for name, argument in keywords.items():
            key += _KEYWORD, name, _argument_key(argument, own)
    except RecursionError:  # A container holds itself.
        raise Uncacheable from None
    return tuple(key)


def bytes_held(key: Any) -> int:
    """Return the size of the data that an owning key keeps."""
    if isinstance(key, tuple):
        return sum(map(bytes_held, key))
    if isinstance(key, Content):
        return key.nbytes
    return len(key) if isinstance(key, bytes | str) else 0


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


def _argument_key(value: Any, own: bool) -> Hashable:
    """Scalars, tuples and other hashable objects compare by `==` here, as in `lru_cache`."""
    if type(value) in SCALARS:
        return value
    if isinstance(value, tuple) and not is_array_like(value):
        items = tuple(_argument_key(item, own) for item in value)
        is_unchanged = all(a is b for a, b in zip(items, value, strict=True))
        return value if is_unchanged else (_CONTENT, type(value), *items)
    if is_array_like(value) or _is_container(value):
        return _content_key(value, own, in_array=False)
    return value


def _is_container(value: Any) -> bool:
    return isinstance(value, list | tuple | dict | collections.deque) or compares_by_fields(value)


def _content_key(value: Any, own: bool, in_array: bool) -> Hashable:
    """Key a value with its type. What is `in_array` is keyed in full, and never by its hash."""
    kind: Any = type(value)
    if kind is np.ndarray:
        return _array_key(value, own)
    if kind in SCALARS:
        return marshal.dumps(value, _MARSHAL_VERSION)
    if is_array_like(value):
        return _CONTENT, kind, _items_key(visible_parts(value), own, in_array=True)
    if _is_container(value):
        return _CONTENT, kind, *(_items_key(part, own, in_array) for part in _parts(value))
    try:
        hash(value)
        if library_of(value) in _VALUE_LIBRARIES and kind.__eq__ is not object.__eq__:
            return kind, pickle.dumps(value)  # Their `==` overlooks a time zone or a precision.
    except (TypeError, AttributeError, pickle.PicklingError):
        raise Uncacheable from None
    if in_array and not isinstance(value, type | enum.Enum):
        raise Uncacheable
    return kind, value


def _parts(container: Any) -> list[Sequence[Any]]:
    """Return the items of a container, and the attributes that a subclass or a dataclass adds."""
    parts: list[Sequence[Any]] = []
    if isinstance(container, dict):
        parts += list(container), list(container.values())
    elif isinstance(container, list | tuple | collections.deque):
        parts.append(list(container))
    if type(container) not in (list, tuple, dict):
        settings = (getattr(container, name, None) for name in ("maxlen", "default_factory"))
        parts.append([object.__getstate__(container), *settings])
    return parts


def _items_key(items: Sequence[Any], own: bool, in_array: bool) -> Hashable:
    kinds = set(map(type, items))
    if kinds == {str}:
        return tuple(items)  # Strings remember their hashes, so a column of them is quick.
    if kinds <= SCALARS:  # `marshal` keeps each item's type, and each float's bits.
        return marshal.dumps(cast(Any, items), _MARSHAL_VERSION)
    return tuple(_content_key(item, own, in_array) for item in items)


def _array_key(array: np.ndarray, own: bool) -> Hashable:
    dtype = array.dtype
    if dtype.names is None and not dtype.isnative:
        array = array.byteswap().view(dtype.newbyteorder("="))
    if key := small_array_key(array):
        return key
    details: list[Any] = [dtype.str[1:], dtype.metadata and dict(dtype.metadata)]
    data: Hashable
    if dtype.fields is not None:
        details += dtype.names, list(dtype.fields)  # The second has the fields' titles too.
        data = tuple(_array_key(array[name], own) for name in dtype.names or ())
    elif dtype.hasobject:
        details.append(repr(dtype))
        data = _items_key(array.ravel().tolist(), own, in_array=True)
    else:
        is_raw = dtype.kind in "bSU" and dtype.itemsize > 0  # `Content` would rewrite these.
        data = Content(array.ravel().view(np.uint8) if is_raw else array, own=own)
    return _CONTENT, dtype.type, array.shape, _items_key(details, own, in_array=True), data
