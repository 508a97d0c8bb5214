"""From arrays and sizes to messages, as TensorFlow's two writers make them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._dtypes import STORAGE, DataType, Storage, as_data_type, from_numpy, widen
from ._errors import wrong_type
from ._messages import Tensor, TensorShape
from ._scalars import DATA_TYPE, INT32, INT64, TEXT, Integer
from ._varints import encode_varint

_SIZE = Integer(-1, INT64.high)
# Numbers may be converted to their own kind or a later one.
_KIND_ORDER = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}


def shape_message(sizes: Any) -> TensorShape:
    if sizes is None:
        return TensorShape(unknown_rank=True)
    is_vector = isinstance(sizes, np.ndarray) and sizes.ndim == 1
    if isinstance(sizes, str | bytes) or not (is_vector or isinstance(sizes, Sequence)):
        raise wrong_type("shape", "a TensorShape, a sequence of sizes or None", sizes)
    shape = TensorShape(
        tuple(
            TensorShape.Dim(-1 if size is None else _SIZE.check(size, f"shape[{axis}]"))
            for axis, size in enumerate(sizes)
        )
    )
    shape.to_tuple()  # Refuses too many dimensions or elements.
    return shape


def tensor_message(value: Any, dtype: Any, packed: bool) -> Tensor:
    array, data_type = _typed_array(value, dtype)
    storage = STORAGE[data_type]
    fields: dict[str, Any] = {"dtype": data_type, "tensor_shape": shape_message(array.shape)}
    if data_type == DataType.DT_STRING:
        strings = tuple(_as_bytes(item) for item in array.ravel().tolist())
        if packed:
            lengths = map(encode_varint, map(len, strings))
            fields["tensor_content"] = b"".join([*lengths, *strings])
        else:
            fields["string_val"] = strings
        return Tensor._unchecked(fields)
    words = _words(array.ravel(), storage)
    if packed or (storage.packs and array.size > 1):
        little_endian = words.astype(words.dtype.newbyteorder("<"), copy=False)
        fields["tensor_content"] = little_endian.tobytes()
    elif storage.field == "float8_val":
        fields["float8_val"] = words.tobytes()
    else:
        fields[storage.field] = tuple(words.tolist())
    return Tensor._unchecked(fields)


def _typed_array(value: Any, dtype: Any) -> tuple[np.ndarray, DataType]:
    """Return the DataType to write, and `value` in its storage dtype (any dtype for strings)."""
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError("tensor must be a plain array, not a masked one: call filled() first")
    is_literal = not hasattr(value, "__array__")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"tensor must be a rectangular array: {error}") from None
    if is_literal:
        array = _restore_literals(value, array)
    own_type = from_numpy(array.dtype, "tensor's dtype")
    if own_type != DataType.DT_STRING:
        array = array.astype(STORAGE[own_type].dtype, copy=False)

    if dtype is None:
        data_type = _literal_type(array, own_type) if is_literal else own_type
    else:
        number = as_data_type(dtype)
        if number not in STORAGE:
            raise ValueError(
                "dtype must be a boolean, number or string type without _REF, "
                f"not {DATA_TYPE.spell(number)}"
            )
        data_type = DataType(number)
    if STORAGE[data_type].dtype != STORAGE[own_type].dtype:
        array = _convert(array, data_type, may_round=is_literal)
    return array, data_type


def _restore_literals(value: Any, array: np.ndarray) -> np.ndarray:
    """Undo what `np.asarray` loses of Python values: trailing NULs, and large integers' digits."""
    if array.dtype.kind in "SU":
        return np.array(value, object)
    if array.dtype == np.float64 and (array >= INT64.high).any():
        items = np.array(value, object)
        if all(isinstance(item, int) for item in items.ravel()):
            if (array < 0).any():
                raise ValueError(
                    "tensor must have integers that all fit int64 or all fit uint64, "
                    f"not from {items.min()} to {items.max()}"
                )
            return items.astype(np.uint64)
    return array


def _literal_type(array: np.ndarray, own_type: DataType) -> DataType:
    """TensorFlow takes Python's floats as float32, and its integers as int32 if they fit."""
    if own_type == DataType.DT_DOUBLE:
        return DataType.DT_FLOAT
    if own_type == DataType.DT_INT64 and ((array >= INT32.low) & (array <= INT32.high)).all():
        return DataType.DT_INT32
    return own_type


def _convert(array: np.ndarray, data_type: DataType, may_round: bool) -> np.ndarray:
    target = STORAGE[data_type].dtype
    empty = np.empty(0, target)
    if array.size == 0:
        return empty.reshape(array.shape)
    source = widen(array)
    source_rank = _KIND_ORDER.get(source.dtype.kind)
    target_rank = _KIND_ORDER.get(widen(empty).dtype.kind)
    if source_rank is not None and target_rank is not None and source_rank <= target_rank:
        with np.errstate(all="ignore"):
            converted = source.astype(target)
            if may_round and target_rank >= _KIND_ORDER["f"]:
                return converted
            # Python compares its integers and floats exactly, where NumPy would round first.
            pairs = zip(source.ravel().tolist(), widen(converted).ravel().tolist(), strict=True)
        if all(old == new or (old != old and new != new) for old, new in pairs):
            return converted
    raise ValueError(
        f"dtype must hold the tensor's {array.dtype} values unchanged, and {data_type.name} "
        f"does not: pass an array of {'bytes' if target.kind == 'O' else target}"
    )


def _words(flat: np.ndarray, storage: Storage) -> np.ndarray:
    """Return the elements as C++ holds them in memory."""
    if storage.dtype == bool:
        return flat.view(np.uint8) != 0
    if storage.mask is None:
        return flat.view(storage.listed_as)
    masked = flat.view(np.uint8) & storage.mask
    # C++ extends a narrow integer's sign through its byte.
    return widen(masked.view(storage.dtype)) if storage.field == "int_val" else masked


def _as_bytes(item: object) -> bytes:
    if isinstance(item, bytes):
        return bytes(item)
    if isinstance(item, str):
        return TEXT.to_bytes(TEXT.check(item, "each string of tensor"))
    raise TypeError(
        "tensor must be a Tensor, or an array of booleans, numbers up to 64 bits, bytes or str, "
        f"but holds a Python {type(item).__name__}"
    )
