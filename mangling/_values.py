"""From a message to the shape or array that it stands for, as `Tensor::FromProto` has it."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from ._dtypes import STORAGE, DataType, Storage, cast_floats
from ._errors import ManglingError, wrong_type
from ._protocols import ShapeFields, TensorFields
from ._scalars import DATA_TYPE, INT64
from ._varints import MAX_BYTES_32_BIT, decode_varint

# Eighty characters of text can declare exabytes, so there must be a limit. This one admits any
# tensor that a serialized protobuf can hold.
DEFAULT_MAX_BYTES = 2**31
MAX_TENSORFLOW_RANK = 254
MAX_NUMPY_RANK = 64


class Elements(NamedTuple):
    """A value without its repeats: `stored` is flat, and its last item fills the rest of `shape`.

    It is no larger than the message, so it is safe to build whatever the shape declares.
    """

    shape: tuple[int, ...]
    total: int
    stored: np.ndarray

    @property
    def nbytes(self) -> int:
        """The size of the whole value. A string counts as a pointer and its length."""
        size = self.total * self.stored.itemsize
        if self.stored.dtype == object and self.total:
            # Repeats share one object here, but not once the array is written or converted.
            repeats = self.total - self.stored.size
            size += sum(map(len, self.stored)) + repeats * len(self.stored[-1])
        return size

    def to_array(self, *, broadcast: bool = False) -> np.ndarray:
        """Return a new array, or with `broadcast` a read-only view of the only stored item."""
        try:
            if broadcast:
                return np.broadcast_to(self.stored.reshape(()), self.shape)
            array = np.empty(self.shape, self.stored.dtype)
        except (ValueError, MemoryError) as error:
            raise ManglingError(f"tensor_shape must be one that NumPy can hold: {error}") from None
        flat = array.reshape(-1)
        flat[: self.stored.size] = self.stored
        flat[self.stored.size :] = self.stored[-1:]
        return array


def _checked_sizes(shape: ShapeFields, smallest: int) -> tuple[int, ...]:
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


def partial_shape(shape: ShapeFields) -> tuple[int | None, ...] | None:
    if not shape.unknown_rank:
        return tuple(None if size == -1 else size for size in _checked_sizes(shape, smallest=-1))
    if shape.dim:
        raise ManglingError(f"shape of unknown rank must have no dimensions, not {len(shape.dim)}")
    return None


def full_shape(tensor: TensorFields) -> tuple[int, ...]:
    """Inside a tensor, TensorFlow ignores unknown_rank."""
    return _checked_sizes(tensor.tensor_shape, smallest=0) if tensor.tensor_shape else ()


def elements_of(tensor: TensorFields) -> Elements:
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
        stored = from_content(tensor.tensor_content, storage, total, "tensor_content")
    return Elements(shape, total, keep_own_bits(stored, storage))


def keep_own_bits(stored: np.ndarray, storage: Storage) -> np.ndarray:
    """Fill the bits beyond a type's own: with its sign in a wider dtype, or for ml_dtypes 0."""
    if storage.bits:
        spare = 8 * stored.itemsize - storage.bits
        return stored << spare >> spare
    return (stored.view(np.uint8) & storage.mask).view(storage.dtype) if storage.mask else stored


def _from_list(tensor: TensorFields, storage: Storage) -> np.ndarray:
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
    if storage.listed_as == np.float32:
        return cast_floats(np.array(listed), storage.listed_as).view(storage.dtype)
    return np.array(listed, storage.listed_as).view(storage.dtype)


def check_content_size(size: int, storage: Storage, total: int, name: str) -> None:
    needed = total * storage.content_itemsize
    if size != needed:
        raise ManglingError(
            f"{name} must have {needed} bytes for {total} elements of {storage.dtype}, not {size}"
        )


def from_content(content: bytes, storage: Storage, total: int, name: str) -> np.ndarray:
    check_content_size(len(content), storage, total, name)
    if storage.dtype == bool and (largest := np.frombuffer(content, np.uint8).max(initial=0)) > 1:
        raise ManglingError(f"{name} of DT_BOOL must hold bytes 0 and 1, not {largest}")
    if padding := storage.dtype.itemsize - storage.content_itemsize:
        rows = np.frombuffer(content, np.uint8).reshape(total, storage.content_itemsize)
        content = np.pad(rows, [(0, 0), (0, padding)]).tobytes()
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
        try:
            length, position = decode_varint(content, position, len(content), MAX_BYTES_32_BIT)
        except ManglingError as error:
            raise ManglingError(
                f"tensor_content must give the length of string {index}: {error}"
            ) from None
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


def check_max_bytes(max_bytes: int) -> int:
    if not isinstance(max_bytes, int | np.integer) or isinstance(max_bytes, bool):
        raise wrong_type("max_bytes", "an integer", max_bytes)
    if max_bytes < 0:
        raise ValueError(f"max_bytes must be 0 or more, not {max_bytes}")
    return int(max_bytes)


def to_array(tensor: TensorFields, max_bytes: int) -> np.ndarray:
    max_bytes = check_max_bytes(max_bytes)
    elements = elements_of(tensor)
    require_within(elements.nbytes, max_bytes)
    return elements.to_array()
