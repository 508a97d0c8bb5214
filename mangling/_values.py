"""From a message to the shape or array that it stands for, as `Tensor::FromProto` has it."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ._dtypes import STORAGE, DataType, Storage
from ._errors import ManglingError, wrong_type
from ._scalars import DATA_TYPE, INT64

if TYPE_CHECKING:
    from ._messages import Tensor, TensorShape

# No serialized protobuf is larger, while eighty characters of text can ask for exabytes.
DEFAULT_MAX_BYTES = 2**31
MAX_TENSORFLOW_RANK = 254
# TensorFlow reads a string's length as a 32-bit varint.
MAX_VARINT_BYTES = 5


class Elements(NamedTuple):
    """A value without its repeats: `stored` is flat, and its last item fills the rest of `shape`.

    It is no larger than the message, so it is safe to build whatever the shape declares.
    """

    shape: tuple[int, ...]
    total: int
    stored: np.ndarray


def _checked_sizes(shape: TensorShape, smallest: int) -> tuple[int, ...]:
    if len(shape.dim) > MAX_TENSORFLOW_RANK:
        raise ManglingError(
            f"shape must have at most {MAX_TENSORFLOW_RANK} dimensions, not {len(shape.dim)}"
        )
    product = 1
    for axis, dim in enumerate(shape.dim):
        if dim.size < smallest:
            raise ManglingError(f"size of axis {axis} must be {smallest} or more, not {dim.size}")
        # TensorFlow checks as it multiplies, and stops counting at an unknown size.
        product *= max(dim.size, 0)
        if product > INT64.high:
            raise ManglingError(
                f"shape must have fewer than 2**63 elements, but has {product} by axis {axis}"
            )
    return tuple(dim.size for dim in shape.dim)


def partial_shape(shape: TensorShape) -> tuple[int | None, ...] | None:
    if not shape.unknown_rank:
        return tuple(None if size == -1 else size for size in _checked_sizes(shape, smallest=-1))
    if shape.dim:
        raise ManglingError(f"shape of unknown rank must have no dimensions, not {len(shape.dim)}")
    return None


def full_shape(tensor: Tensor) -> tuple[int, ...]:
    """Inside a tensor, TensorFlow ignores unknown_rank."""
    return _checked_sizes(tensor.tensor_shape, smallest=0) if tensor.tensor_shape else ()


def elements_of(tensor: Tensor) -> Elements:
    storage = STORAGE.get(tensor.dtype)
    if storage is None:
        raise ManglingError(
            "dtype must be a boolean, number or string type without _REF to give an array, "
            f"not {DATA_TYPE.spell(tensor.dtype)}"
        )
    shape = full_shape(tensor)
    total = math.prod(shape)
    if total == 0:
        stored = np.empty(0, storage.dtype)
    elif not tensor.tensor_content:
        stored = _from_list(tensor, storage)[:total]
    elif tensor.dtype == DataType.DT_STRING:
        stored = np.array(_split_strings(tensor.tensor_content, total), object)
    else:
        stored = _from_content(tensor.tensor_content, storage, total)
    if storage.mask:
        stored = (stored.view(np.uint8) & storage.mask).view(storage.dtype)
    return Elements(shape, total, stored)


def _from_list(tensor: Tensor, storage: Storage) -> np.ndarray:
    listed = getattr(tensor, storage.field)
    if storage.dtype.kind == "c":
        listed = listed[: len(listed) // 2 * 2]
    if not listed:
        return np.array([b""], object) if storage.dtype == object else np.zeros(1, storage.dtype)
    if isinstance(listed, bytes):
        return np.frombuffer(listed, storage.dtype)
    if storage.field in ("int_val", "half_val"):
        # These hold int32 whatever the type, and wrap to its width.
        return np.array(listed, np.int32).astype(storage.listed_as).view(storage.dtype)
    return np.array(listed, storage.listed_as).view(storage.dtype)


def _from_content(content: bytes, storage: Storage, total: int) -> np.ndarray:
    needed = total * storage.dtype.itemsize
    if len(content) != needed:
        raise ManglingError(
            f"tensor_content must have {needed} bytes for {total} elements of {storage.dtype}, "
            f"not {len(content)}"
        )
    if storage.dtype == bool and (largest := np.frombuffer(content, np.uint8).max()) > 1:
        raise ManglingError(f"tensor_content of DT_BOOL must hold bytes 0 and 1, not {largest}")
    words = np.frombuffer(content, storage.listed_as.newbyteorder("<"))
    return words.astype(storage.listed_as, copy=False).view(storage.dtype)


def _split_strings(content: bytes, total: int) -> list[bytes]:
    if total > len(content):
        raise ManglingError(
            f"tensor_content must have a length for each of {total} strings, "
            f"but has only {len(content)} bytes"
        )
    lengths = []
    position = 0
    for index in range(total):
        length = 0
        for place, byte in enumerate(content[position : position + MAX_VARINT_BYTES]):
            length |= (byte & 0x7F) << (7 * place)
            if byte < 0x80:
                position += place + 1
                break
        else:
            raise ManglingError(
                f"tensor_content must give the length of string {index} as a varint at byte "
                f"{position}, but it does not end within the content or {MAX_VARINT_BYTES} bytes"
            )
        lengths.append(length & 0xFFFFFFFF)
    if sum(lengths) != len(content) - position:
        raise ManglingError(
            f"tensor_content must have the {sum(lengths)} bytes of strings that its lengths "
            f"announce, not {len(content) - position}"
        )
    bounds = itertools.accumulate(lengths, initial=position)
    return [content[start:end] for start, end in itertools.pairwise(bounds)]


def require_within(needed: int, max_bytes: int) -> None:
    if needed > max_bytes:
        raise ManglingError(f"max_bytes must be at least {needed} for this tensor, not {max_bytes}")


def to_array(tensor: Tensor, max_bytes: int) -> np.ndarray:
    if not isinstance(max_bytes, int | np.integer) or isinstance(max_bytes, bool):
        raise wrong_type("max_bytes", "an integer", max_bytes)
    if max_bytes < 0:
        raise ValueError(f"max_bytes must be 0 or more, not {max_bytes}")
    shape, total, stored = elements_of(tensor)
    needed = total * stored.itemsize
    if stored.dtype == object and total:
        # Repeats share one object here, but not once the array is written or converted.
        needed += sum(map(len, stored)) + (total - stored.size) * len(stored[-1])
    require_within(needed, int(max_bytes))
    try:
        array = np.empty(shape, stored.dtype)
    except (ValueError, MemoryError) as error:
        raise ManglingError(f"tensor_shape must be one that NumPy can hold: {error}") from None
    flat = array.reshape(-1)
    flat[: stored.size] = stored
    flat[stored.size :] = stored[-1:]
    return array
