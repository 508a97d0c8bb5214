"""TensorFlow's DataType enum, and how each type is stored in an array and in a message."""

import enum
import reprlib
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

REFERENCE_OFFSET = 100


class DataType(enum.IntEnum):
    """TensorFlow's element types, with the names and numbers of its `types.proto`."""

    DT_INVALID = 0
    DT_FLOAT = 1
    DT_DOUBLE = 2
    DT_INT32 = 3
    DT_UINT8 = 4
    DT_INT16 = 5
    DT_INT8 = 6
    DT_STRING = 7
    DT_COMPLEX64 = 8
    DT_INT64 = 9
    DT_BOOL = 10
    DT_QINT8 = 11
    DT_QUINT8 = 12
    DT_QINT32 = 13
    DT_BFLOAT16 = 14
    DT_QINT16 = 15
    DT_QUINT16 = 16
    DT_UINT16 = 17
    DT_COMPLEX128 = 18
    DT_HALF = 19
    DT_RESOURCE = 20
    DT_VARIANT = 21
    DT_UINT32 = 22
    DT_UINT64 = 23
    DT_FLOAT8_E5M2 = 24
    DT_FLOAT8_E4M3FN = 25
    DT_FLOAT8_E4M3FNUZ = 26
    DT_FLOAT8_E4M3B11FNUZ = 27
    DT_FLOAT8_E5M2FNUZ = 28
    DT_INT4 = 29
    DT_UINT4 = 30
    DT_INT2 = 31
    DT_UINT2 = 32
    DT_FLOAT4_E2M1FN = 33

    DT_FLOAT_REF = 101
    DT_DOUBLE_REF = 102
    DT_INT32_REF = 103
    DT_UINT8_REF = 104
    DT_INT16_REF = 105
    DT_INT8_REF = 106
    DT_STRING_REF = 107
    DT_COMPLEX64_REF = 108
    DT_INT64_REF = 109
    DT_BOOL_REF = 110
    DT_QINT8_REF = 111
    DT_QUINT8_REF = 112
    DT_QINT32_REF = 113
    DT_BFLOAT16_REF = 114
    DT_QINT16_REF = 115
    DT_QUINT16_REF = 116
    DT_UINT16_REF = 117
    DT_COMPLEX128_REF = 118
    DT_HALF_REF = 119
    DT_RESOURCE_REF = 120
    DT_VARIANT_REF = 121
    DT_UINT32_REF = 122
    DT_UINT64_REF = 123
    DT_FLOAT8_E5M2_REF = 124
    DT_FLOAT8_E4M3FN_REF = 125
    DT_FLOAT8_E4M3FNUZ_REF = 126
    DT_FLOAT8_E4M3B11FNUZ_REF = 127
    DT_FLOAT8_E5M2FNUZ_REF = 128
    DT_INT4_REF = 129
    DT_UINT4_REF = 130
    DT_INT2_REF = 131
    DT_UINT2_REF = 132
    DT_FLOAT4_E2M1FN_REF = 133

    @property
    def numpy_dtype(self) -> np.dtype | None:
        """The dtype of this type's arrays, or None if it has none. A `_REF` has its twin's."""
        storage = STORAGE.get(self % REFERENCE_OFFSET)
        return storage.dtype if storage else None


class Storage(NamedTuple):
    dtype: np.dtype
    # The Tensor field that lists values one by one, and the dtype that an array is viewed as there.
    field: str
    listed_as: np.dtype
    # Whether tf.make_tensor_proto prefers tensor_content for two elements or more.
    packs: bool
    # For types narrower than a byte, the bits that ml_dtypes uses.
    mask: int | None


def _stored(
    dtype: Any, field: str, listed_as: Any = None, *, packs: bool = True, mask: int | None = None
) -> Storage:
    return Storage(np.dtype(dtype), field, np.dtype(listed_as or dtype), packs, mask)


STORAGE: dict[int, Storage] = {
    DataType.DT_FLOAT: _stored("f4", "float_val"),
    DataType.DT_DOUBLE: _stored("f8", "double_val"),
    DataType.DT_HALF: _stored("f2", "half_val", "u2"),
    DataType.DT_BFLOAT16: _stored(ml_dtypes.bfloat16, "half_val", "u2"),
    DataType.DT_COMPLEX64: _stored("c8", "scomplex_val", "f4", packs=False),
    DataType.DT_COMPLEX128: _stored("c16", "dcomplex_val", "f8", packs=False),
    DataType.DT_BOOL: _stored("?", "bool_val", packs=False),
    DataType.DT_STRING: _stored("O", "string_val", packs=False),
    DataType.DT_INT8: _stored("i1", "int_val"),
    DataType.DT_INT16: _stored("i2", "int_val"),
    DataType.DT_INT32: _stored("i4", "int_val"),
    DataType.DT_INT64: _stored("i8", "int64_val"),
    DataType.DT_UINT8: _stored("u1", "int_val"),
    DataType.DT_UINT16: _stored("u2", "int_val", packs=False),
    DataType.DT_UINT32: _stored("u4", "uint32_val"),
    DataType.DT_UINT64: _stored("u8", "uint64_val"),
    DataType.DT_QINT8: _stored("i1", "int_val"),
    DataType.DT_QINT16: _stored("i2", "int_val"),
    DataType.DT_QINT32: _stored("i4", "int_val"),
    DataType.DT_QUINT8: _stored("u1", "int_val"),
    DataType.DT_QUINT16: _stored("u2", "int_val"),
    DataType.DT_INT4: _stored(ml_dtypes.int4, "int_val", "i1", packs=False, mask=0xF),
    DataType.DT_INT2: _stored(ml_dtypes.int2, "int_val", "i1", packs=False, mask=0x3),
    DataType.DT_UINT4: _stored(ml_dtypes.uint4, "int_val", "u1", packs=False, mask=0xF),
    DataType.DT_UINT2: _stored(ml_dtypes.uint2, "int_val", "u1", packs=False, mask=0x3),
    DataType.DT_FLOAT8_E5M2: _stored(ml_dtypes.float8_e5m2, "float8_val", "u1"),
    DataType.DT_FLOAT8_E4M3FN: _stored(ml_dtypes.float8_e4m3fn, "float8_val", "u1"),
    DataType.DT_FLOAT8_E4M3FNUZ: _stored(ml_dtypes.float8_e4m3fnuz, "float8_val", "u1"),
    DataType.DT_FLOAT8_E4M3B11FNUZ: _stored(ml_dtypes.float8_e4m3b11fnuz, "float8_val", "u1"),
    DataType.DT_FLOAT8_E5M2FNUZ: _stored(ml_dtypes.float8_e5m2fnuz, "float8_val", "u1"),
    DataType.DT_FLOAT4_E2M1FN: _stored(ml_dtypes.float4_e2m1fn, "float8_val", "u1", mask=0xF),
}


def _identifying_dtype(number: int) -> np.dtype:
    """TensorFlow tells a quantized type from its plain integer by a one-field structured dtype."""
    name = DataType(number).name.removeprefix("DT_").lower()
    dtype = STORAGE[number].dtype
    return np.dtype([(name, dtype)]) if name.startswith("q") else dtype


_BY_NUMPY_DTYPE = {_identifying_dtype(number): DataType(number) for number in STORAGE}
_BY_NUMBER = {member.value: member for member in DataType}


def from_number(number: int) -> DataType | int:
    """Return the enum's member if there is one: proto3 lets any other number through."""
    return _BY_NUMBER.get(number, number)


def from_numpy(dtype: Any, name: str) -> DataType:
    """Return the DataType of anything that `np.dtype` takes. `name` is the argument's."""
    wanted = f"{name} must be a DataType, or a NumPy dtype of booleans, numbers or strings that "
    wanted += "TensorFlow has"
    if dtype is None:  # NumPy would read it as float64.
        raise TypeError(f"{wanted}, not None")
    try:
        dtype = np.dtype(dtype)
    except (TypeError, ValueError):
        raise TypeError(f"{wanted}, not {reprlib.repr(dtype)}") from None
    if dtype.kind in "SUT":
        return DataType.DT_STRING
    try:
        return _BY_NUMPY_DTYPE[dtype if dtype.isnative else dtype.newbyteorder("=")]
    except KeyError:
        raise TypeError(f"{wanted}, not {dtype}") from None


def as_data_type(dtype: Any) -> DataType | int:
    """Interpret a `dtype` argument: a DataType, its number or a NumPy dtype."""
    if isinstance(dtype, int | np.integer) and not isinstance(dtype, bool):
        return from_number(int(dtype))
    return from_numpy(dtype, "dtype")


def widen(array: np.ndarray) -> np.ndarray:
    """Return the same values in a dtype that NumPy has without ml_dtypes."""
    if array.dtype.type.__module__ != "ml_dtypes":
        return array
    storage = STORAGE[_BY_NUMPY_DTYPE[array.dtype]]
    with np.errstate(invalid="ignore"):  # Signalling NaNs.
        return array.astype(storage.listed_as if storage.field == "int_val" else np.float32)
