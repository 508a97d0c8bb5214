"""TensorFlow's DataType enum, and how each type is stored in an array and in a message."""

import enum
import reprlib
from typing import Any, NamedTuple

import numpy as np

REFERENCE_OFFSET = 100
_NUMPY_NAMES = frozenset(np.dtype(code).name for code in np.typecodes["All"])


class DataType(enum.IntEnum):
    """TensorFlow's element types, with the names and numbers of its `types.proto`.

    Parameters
    ----------
    value : int
        A member's number.

    Examples
    --------
    >>> import mangling
    >>> mangling.DataType(19)
    <DataType.DT_HALF: 19>
    """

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
        """The dtype of this type's arrays, or None if it has none. A `_REF` has its twin's.

        Examples
        --------
        >>> import mangling
        >>> mangling.DataType.DT_QINT8.numpy_dtype
        dtype('int8')
        """
        storage = STORAGE.get(self % REFERENCE_OFFSET)
        return storage.dtype if storage else None


class Storage(NamedTuple):
    dtype_name: str
    # The Tensor field that lists values one by one.
    field: str
    # The dtype that an array is viewed as in that field, if not its own.
    listed_name: str | None = None
    # Whether tf.make_tensor_proto prefers tensor_content for two elements or more.
    packs: bool = True
    # For types narrower than a byte, the bits that ml_dtypes uses.
    mask: int | None = None
    # For integers that are held in a wider dtype, such as MLIR's i24, their own width.
    bits: int | None = None

    @property
    def content_itemsize(self) -> int:
        """The bytes that an element takes in raw data."""
        return (self.bits + 7) // 8 if self.bits else self.dtype.itemsize

    @property
    def dtype(self) -> np.dtype:
        if self.dtype_name in _NUMPY_NAMES:
            return np.dtype(self.dtype_name)
        # Importing ml_dtypes can take several times as long as NumPy, and few tensors need it.
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, self.dtype_name))

    @property
    def listed_as(self) -> np.dtype:
        return np.dtype(self.listed_name or self.dtype_name)


STORAGE: dict[int, Storage] = {
    DataType.DT_FLOAT: Storage("float32", "float_val"),
    DataType.DT_DOUBLE: Storage("float64", "double_val"),
    DataType.DT_HALF: Storage("float16", "half_val", "uint16"),
    DataType.DT_BFLOAT16: Storage("bfloat16", "half_val", "uint16"),
    DataType.DT_COMPLEX64: Storage("complex64", "scomplex_val", "float32", packs=False),
    DataType.DT_COMPLEX128: Storage("complex128", "dcomplex_val", "float64", packs=False),
    DataType.DT_BOOL: Storage("bool", "bool_val", packs=False),
    DataType.DT_STRING: Storage("object", "string_val", packs=False),
    DataType.DT_INT8: Storage("int8", "int_val"),
    DataType.DT_INT16: Storage("int16", "int_val"),
    DataType.DT_INT32: Storage("int32", "int_val"),
    DataType.DT_INT64: Storage("int64", "int64_val"),
    DataType.DT_UINT8: Storage("uint8", "int_val"),
    DataType.DT_UINT16: Storage("uint16", "int_val", packs=False),
    DataType.DT_UINT32: Storage("uint32", "uint32_val"),
    DataType.DT_UINT64: Storage("uint64", "uint64_val"),
    DataType.DT_QINT8: Storage("int8", "int_val"),
    DataType.DT_QINT16: Storage("int16", "int_val"),
    DataType.DT_QINT32: Storage("int32", "int_val"),
    DataType.DT_QUINT8: Storage("uint8", "int_val"),
    DataType.DT_QUINT16: Storage("uint16", "int_val"),
    DataType.DT_INT4: Storage("int4", "int_val", "int8", packs=False, mask=0xF),
    DataType.DT_INT2: Storage("int2", "int_val", "int8", packs=False, mask=0x3),
    DataType.DT_UINT4: Storage("uint4", "int_val", "uint8", packs=False, mask=0xF),
    DataType.DT_UINT2: Storage("uint2", "int_val", "uint8", packs=False, mask=0x3),
    DataType.DT_FLOAT8_E5M2: Storage("float8_e5m2", "float8_val", "uint8"),
    DataType.DT_FLOAT8_E4M3FN: Storage("float8_e4m3fn", "float8_val", "uint8"),
    DataType.DT_FLOAT8_E4M3FNUZ: Storage("float8_e4m3fnuz", "float8_val", "uint8"),
    DataType.DT_FLOAT8_E4M3B11FNUZ: Storage("float8_e4m3b11fnuz", "float8_val", "uint8"),
    DataType.DT_FLOAT8_E5M2FNUZ: Storage("float8_e5m2fnuz", "float8_val", "uint8"),
    DataType.DT_FLOAT4_E2M1FN: Storage("float4_e2m1fn", "float8_val", "uint8", mask=0xF),
}

_QUANTIZED = [DataType(number) for number in STORAGE if DataType(number).name.startswith("DT_Q")]
_BY_DTYPE_NAME = {
    storage.dtype_name: DataType(number)
    for number, storage in STORAGE.items()
    if number not in _QUANTIZED
}
# TensorFlow tells a quantized type from its plain integer by a one-field structured dtype.
_BY_STRUCTURE = {
    np.dtype([(member.name.removeprefix("DT_").lower(), STORAGE[member].dtype)]): member
    for member in _QUANTIZED
}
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
    if isinstance(dtype, str) and dtype in _BY_DTYPE_NAME:
        return _BY_DTYPE_NAME[dtype]  # NumPy knows "bfloat16" only once ml_dtypes is imported.
    try:
        dtype = np.dtype(dtype)
    except (TypeError, ValueError):
        raise TypeError(f"{wanted}, not {reprlib.repr(dtype)}") from None
    if dtype.kind in "SUT":
        return DataType.DT_STRING
    try:
        return _BY_STRUCTURE[dtype.newbyteorder("=")] if dtype.names else _BY_DTYPE_NAME[dtype.name]
    except KeyError:
        raise TypeError(f"{wanted}, not {dtype}") from None


def as_data_type(dtype: Any) -> DataType | int:
    """Interpret a `dtype` argument: a DataType, its number or a NumPy dtype."""
    if isinstance(dtype, int | np.integer) and not isinstance(dtype, bool):
        return from_number(int(dtype))
    return from_numpy(dtype, "dtype")


def cast_floats(source: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Convert between float32 and float64, undoing the CPU's quieting of signalling NaNs."""

    def bits_and_quiet_bit(array: np.ndarray) -> tuple[np.ndarray, int]:
        return array.view(f"u{array.itemsize}"), 1 << np.finfo(array.dtype).nmant - 1

    with np.errstate(invalid="ignore"):
        result = source.astype(dtype)
        bits, quiet = bits_and_quiet_bit(source)
        signalling = np.isnan(source) & (bits & quiet == 0)
    bits, quiet = bits_and_quiet_bit(result)
    bits[signalling] -= bits[signalling] & quiet
    return result


def widened_dtype(dtype: np.dtype) -> np.dtype:
    """Return a dtype that holds the same values, and that NumPy has without ml_dtypes."""
    if dtype.name in _NUMPY_NAMES:
        return dtype
    if "float" in dtype.name:
        return np.dtype(np.float32)
    return STORAGE[_BY_DTYPE_NAME[dtype.name]].listed_as


def widen(array: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # Signalling NaNs.
        return array.astype(widened_dtype(array.dtype), copy=False)
