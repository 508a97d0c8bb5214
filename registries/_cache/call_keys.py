"""The arguments of a call as one hashable key, with arrays keyed by their content."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from .compound import Compound
from .content import Content
from .frames import with_name_and_type
from .reading import SEQUENCES, read_key

# Up to this size, copying an array's bytes for Python to hash beats setting up XXH3.
_MAX_COPIED_BYTES = 2048
# The dtypes whose bytes are canonical as they lie, by their names in `Content`.
_PLAIN_DTYPES = {np.dtype(code): np.dtype(code).name for code in "bBhHiIlLqQefdFD"}
_COMMON_SCALARS = frozenset([int, float, str, bool, bytes, type(None)])
# Markers that no caller can pass, so that no argument can spell the key of another.
_ARRAY, _KEYWORDS = object(), object()


def call_key(arguments: tuple[Any, ...], keywords: dict[str, Any], own: bool) -> Hashable:
    """Unless `own`, the key may borrow memory: it can then find an entry, but not be stored."""
    if len(arguments) == 1 and not keywords and type(arguments[0]) in (int, np.ndarray):
        # As in `lru_cache`, a lone int is then not the float that it equals.
        return _argument_key(arguments[0], own)
    key = [_argument_key(argument, own) for argument in arguments]
    for name, argument in keywords.items():
        key += _KEYWORDS, name, _argument_key(argument, own)
    return tuple(key)


def bytes_held(key: Any) -> int:
    """Return the size of the data that an owning key has copied."""
    if isinstance(key, tuple):
        return sum(map(bytes_held, key))
    return key.nbytes if isinstance(key, Content) else len(key) if isinstance(key, bytes) else 0


def is_array(value: Any) -> bool:
    return hasattr(type(value), "__array__")


def array_key(array: np.ndarray, own: bool) -> Hashable:
    """Return the key of a plain array, which is also that of a call with no other argument."""
    if array.nbytes > _MAX_COPIED_BYTES:
        return Content(array, own=own)
    if name := _PLAIN_DTYPES.get(array.dtype):
        return _ARRAY, name, array.shape, array.tobytes()
    content = Content(array, own=True)  # Byte order must not make another key.
    return _ARRAY, content.kind, array.shape, content.data


def _argument_key(value: Any, own: bool) -> Hashable:
    kind = type(value)
    if kind is np.ndarray:
        return array_key(value, own)
    if kind in _COMMON_SCALARS:
        return value
    if isinstance(value, tuple):
        items = tuple(_argument_key(item, own) for item in value)
        return value if all(a is b for a, b in zip(items, value, strict=True)) else (kind, *items)
    if isinstance(value, SEQUENCES):
        kinds = tuple(map(type, value))
        if any(issubclass(each, SEQUENCES) or hasattr(each, "__array__") for each in set(kinds)):
            return _ARRAY, kind, kinds, tuple(_argument_key(item, own) for item in value)
        value = Compound("items", tuple(value))
    elif not is_array(value):
        return value
    # A function can tell a list from an array or a tensor, and may return the type it is given.
    return _ARRAY, kind, Content(read_key(with_name_and_type(value), "an argument"), own=own)
