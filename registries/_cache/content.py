"""The canonical bytes of an array: the same whatever its layout, byte order or padding.

Fingerprints are XXH3 of these bytes and users store them, so the encoding can never change:

- the header is the ASCII JSON of `[kind, shape]`, without spaces, then a newline;
- a fixed-size kind is its dtype's name, and its data the little-endian items in C order;
- "text" (as UTF-8) and "bytes" have each item's length as 8 little-endian bytes, then all items;
- a struct's kind lists `[name, kind, shape]` per field, and its data is field after field.

A compound key's header is the JSON of `{kind: number of parts}` and a newline, and its data is the
fingerprint of each part, as 8 little-endian bytes. An annotated key has that of its last part.
"""

import functools
import json
from typing import Any

import numpy as np
import xxhash

from .compound import ANNOTATED, Compound, Node

# x87 extended precision fills 10 bytes of a 12- or 16-byte slot and leaves garbage in the rest.
_X87_BYTES = 10
_LONGDOUBLE_IS_X87 = np.finfo(np.longdouble).nmant == 63
# ml_dtypes' narrow integers ignore the upper bits of their byte.
_USED_BITS = {f"{sign}int{bits}": (1 << bits) - 1 for sign in ("", "u") for bits in (1, 2, 4)}
# Building a header takes longer than hashing a small array, and programs use few of them.
_CACHED_HEADERS = 1024


class Content:
    """A key's identity, hashable. Unless `own`, it may borrow the memory of its arrays."""

    __slots__ = ("data", "fingerprint", "header", "kind", "parts")

    fingerprint: int
    parts: tuple["Content", ...]

    def __init__(self, node: Node, *, own: bool) -> None:
        data: bytes | memoryview
        if isinstance(node, Compound):
            self.kind, self.parts = node.kind, tuple(Content(part, own=own) for part in node.parts)
            self.header = f'{{"{node.kind}":{len(node.parts)}}}\n'.encode()
            data = b"".join(part.fingerprint.to_bytes(8, "little") for part in self.parts)
        else:
            (self.kind, data), self.parts = _encode(node), ()
            self.header = _header(self.kind, node.shape)
        self.data = bytes(data) if own else data
        digest = xxhash.xxh3_64(self.header)
        digest.update(self.data)
        self.fingerprint = (
            self.parts[-1].fingerprint if self.kind == ANNOTATED else digest.intdigest()
        )

    def __hash__(self) -> int:
        return self.fingerprint

    def __eq__(self, other: object) -> bool:
        """Compare in full, so that colliding fingerprints are harmless."""
        if not isinstance(other, Content):
            return NotImplemented
        owned, data = (
            (self.data, other.data) if type(self.data) is bytes else (other.data, self.data)
        )
        # `startswith` is a memcmp with any buffer; `==` on a memoryview goes byte by byte.
        return (
            self.header == other.header
            and len(owned) == len(data)
            and bytes(owned).startswith(data)
            and self.parts == other.parts
        )

    @property
    def nbytes(self) -> int:
        return len(self.data) + sum(part.nbytes for part in self.parts)


def kind_of(array: np.ndarray) -> Any:
    """Return the element type as keys tell them apart, or None for objects that have none."""
    dtype = array.dtype
    if dtype.names is not None:
        return tuple((name, kind_of(array[name]), dtype[name].shape) for name in dtype.names)
    if dtype.kind in "SU":
        return "bytes" if dtype.kind == "S" else "text"
    if has_fixed_items(dtype):
        return _dtype_name(dtype)
    held = set(map(type, array.ravel().tolist()))
    if all(issubclass(each, str) for each in held):
        return "text"
    return "bytes" if all(issubclass(each, bytes) for each in held) else None


def has_fixed_items(dtype: np.dtype) -> bool:
    """Say whether the canonical data of `dtype` is itself a valid array of it."""
    return dtype.names is None and dtype.kind not in "OSTU" and not dtype.hasobject


@functools.lru_cache(_CACHED_HEADERS)
def _header(kind: Any, shape: tuple[int, ...]) -> bytes:
    return json.dumps([kind, shape], separators=(",", ":")).encode() + b"\n"


@functools.lru_cache(_CACHED_HEADERS)
def _dtype_name(dtype: np.dtype) -> str:
    return dtype.name


def _encode(array: np.ndarray) -> tuple[Any, bytes | memoryview]:
    if has_fixed_items(array.dtype):
        return _encode_fixed(array)
    if array.dtype.names is None:
        return _encode_strings(array)
    fields, columns = [], []
    for name in array.dtype.names:
        kind, data = _encode(array[name])
        fields.append((name, kind, array[name].shape[array.ndim :]))
        columns.append(data)
    return tuple(fields), b"".join(columns)


def _encode_fixed(array: np.ndarray) -> tuple[str, bytes | memoryview]:
    if not array.dtype.isnative:
        array = array.byteswap().view(array.dtype.newbyteorder("="))
    dtype, name = array.dtype, _dtype_name(array.dtype)
    if array.nbytes == 0:
        return name, b""
    raw: np.ndarray = array.ravel().view(np.uint8)
    if dtype.kind == "b" and raw.max() > 1:
        raw = np.minimum(raw, 1)
    elif name in _USED_BITS:
        raw = raw & _USED_BITS[name]
    elif _LONGDOUBLE_IS_X87 and dtype.type in (np.longdouble, np.clongdouble):
        raw = raw.copy()
        raw.reshape(-1, np.dtype(np.longdouble).itemsize)[:, _X87_BYTES:] = 0
    return name, raw.data


def _encode_strings(array: np.ndarray) -> tuple[str, bytes]:
    kind, items = kind_of(array), array.ravel().tolist()
    if kind == "text":
        items = [str.encode(item, "utf-8", "surrogatepass") for item in items]
    elif kind is None:
        held = ", ".join(sorted({type(item).__name__ for item in items}))
        raise TypeError(
            f"a key of dtype {array.dtype} must hold only str or only bytes, not {held}; "
            "give numbers a numeric dtype"
        )
    return kind, np.array([len(item) for item in items], "<u8").tobytes() + b"".join(items)
