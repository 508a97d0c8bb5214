"""The arguments of a call as one hashable key, with arrays keyed by their content."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ._compound import Compound
from ._content import Content
from ._frames import with_name_and_type
from ._reading import SEQUENCES, read_key

# Up to this size, copying an array's bytes for Python to hash beats setting up XXH3.
_MAX_COPIED_BYTES = 2048
# The dtypes whose bytes are canonical as they lie, by their names in `Content`.
_PLAIN_DTYPES = {np.dtype(code): np.dtype(code).name for code in "bBhHiIlLqQefdFD"}
_COMMON_SCALARS = frozenset([int, float, str, bool, bytes, type(None)])
# Markers that no caller can pass, so that no argument can spell the key of another.
_ARRAY, _KEYWORDS = object(), object()


def call_key(arguments: tuple[Any, ...], keywords: dict[str, Any], own: bool) -> tuple[Any, ...]:
    """Unless `own`, the key may borrow memory: it can then find an entry, but not be stored."""
    if len(arguments) == 1 and not keywords:
        # As in `lru_cache`, a lone int is not the float that it equals.
        return _argument_key(arguments[0], own), type(arguments[0]) is int
    key = [_argument_key(argument, own) for argument in arguments]
    for name, argument in keywords.items():
        key += _KEYWORDS, name, _argument_key(argument, own)
    return (*key, None)  # The last item keeps these apart from the keys of lone arguments.


def bytes_held(key: Any) -> int:
    """Return the size of the data that an owning key has copied."""
    if isinstance(key, tuple):
        return sum(map(bytes_held, key))
    return key.nbytes if isinstance(key, Content) else len(key) if isinstance(key, bytes) else 0


def is_array(value: Any) -> bool:
    return hasattr(type(value), "__array__")


def _argument_key(value: Any, own: bool) -> Hashable:
    kind = type(value)
    if kind is np.ndarray:
        if value.nbytes <= _MAX_COPIED_BYTES and (name := _PLAIN_DTYPES.get(value.dtype)):
            return _ARRAY, name, value.shape, value.tobytes()
        content = Content(value, own=own)
        if value.nbytes <= _MAX_COPIED_BYTES:  # Byte order must not make another key.
            return _ARRAY, content.kind, value.shape, bytes(content.data)
        return content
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
