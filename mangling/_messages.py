"""TensorFlow's messages. These declarations are all that the readers and writers know."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from . import _describe, _scalars, _values, _wire
from ._dtypes import DataType
from ._schema import Message

Int32 = Annotated[int, _scalars.INT32]
Int64 = Annotated[int, _scalars.INT64]
UInt32 = Annotated[int, _scalars.UINT32]
UInt64 = Annotated[int, _scalars.UINT64]
Float = Annotated[float, _scalars.FLOAT]
Double = Annotated[float, _scalars.DOUBLE]
Bool = Annotated[bool, _scalars.BOOL]
Bytes = Annotated[bytes, _scalars.BYTES]
Text = Annotated[str, _scalars.TEXT]
OpenDataType = Annotated[DataType | int, _scalars.DATA_TYPE]


@dataclass(frozen=True, repr=False)
class TensorShape(Message):
    """The fields of a TensorShapeProto, whether or not they make a valid shape.

    Parameters
    ----------
    dim : sequence of TensorShape.Dim
        The axes, outermost first. A scalar has none.
    unknown_rank : bool
        Whether even the number of axes is unknown.

    Examples
    --------
    >>> import mangling
    >>> mangling.TensorShape([mangling.TensorShape.Dim(-1), mangling.TensorShape.Dim(6)])
    <TensorShape [?, 6]>
    """

    @dataclass(frozen=True, repr=False)
    class Dim(Message):
        """One axis of a shape.

        Parameters
        ----------
        size : int
            Its length, or -1 if that is unknown.
        name : str
            An optional label.

        Examples
        --------
        >>> import mangling
        >>> mangling.TensorShape.Dim(8, "batch")
        TensorShape.Dim(size=8, name='batch')
        """

        size: Int64 = 0
        name: Text = ""

    _FIRST_NUMBER = 2  # TensorShapeProto has no field 1.

    dim: tuple[TensorShape.Dim, ...] = ()
    unknown_rank: Bool = False

    def to_tuple(self) -> tuple[int | None, ...] | None:
        """Return the sizes, with None for an unknown one, or None if the rank is unknown.

        Raises ManglingError if TensorFlow would not accept the shape.

        Examples
        --------
        >>> import mangling
        >>> mangling.demangle_shape("tfshape$dim { size: -1 } dim { size: 6 }").to_tuple()
        (None, 6)
        """
        return _values.partial_shape(self)

    def __repr__(self) -> str:
        return _describe.shape_summary(self)


@dataclass(frozen=True, repr=False)
class Tensor(Message):
    """The fields of a TensorProto, whether or not they make a valid value.

    Parameters
    ----------
    dtype : DataType or int
        The element type, which decides the list that counts.
    tensor_shape : TensorShape or None
        None is a scalar.
    version_number : int
        TensorFlow writes 0.
    tensor_content : bytes
        All the elements, little-endian and row-major. If it is empty a list gives them, and the
        list's last item fills the rest of the shape.
    float_val, double_val, scomplex_val, dcomplex_val : sequence of float
        The lists for float32, float64, complex64 and complex128, the last two in pairs.
    int_val, int64_val, uint32_val, uint64_val : sequence of int
        The lists for integers. `int_val` serves all types without their own.
    half_val : sequence of int
        The list for float16 and bfloat16, as bit patterns.
    float8_val : bytes
        The list for 8- and 4-bit floats, a byte each.
    string_val, bool_val, resource_handle_val, variant_val : sequence
        The lists of bytes, bool, Tensor.ResourceHandle and Tensor.Variant.

    Examples
    --------
    >>> import mangling
    >>> shape = mangling.TensorShape([mangling.TensorShape.Dim(3)])
    >>> mangling.Tensor(mangling.DataType.DT_INT8, shape, int_val=[1, 2])
    <Tensor int8[3]: 1, 2, 2>
    """

    @dataclass(frozen=True, repr=False)
    class DtypeAndShape(Message):
        """The type of one tensor that a resource holds.

        Parameters
        ----------
        dtype : DataType or int
            Its element type.
        shape : TensorShape or None
            Its shape.

        Examples
        --------
        >>> import mangling
        >>> mangling.Tensor.DtypeAndShape(1).dtype
        <DataType.DT_FLOAT: 1>
        """

        dtype: OpenDataType = DataType.DT_INVALID
        shape: TensorShape | None = None

    @dataclass(frozen=True, repr=False)
    class ResourceHandle(Message):
        """One element of a DT_RESOURCE tensor.

        Parameters
        ----------
        device, container, name : str
            Where the resource lives, and what it is called there.
        hash_code : int
            A hash of its C++ type.
        maybe_type_name : str
            That type's name, if known.
        dtypes_and_shapes : sequence of Tensor.DtypeAndShape
            The tensors that it holds.

        Examples
        --------
        >>> import mangling
        >>> mangling.Tensor.ResourceHandle(name="bias")
        Tensor.ResourceHandle(name='bias')
        """

        device: Text = ""
        container: Text = ""
        name: Text = ""
        hash_code: UInt64 = 0
        maybe_type_name: Text = ""
        dtypes_and_shapes: tuple[Tensor.DtypeAndShape, ...] = ()

    @dataclass(frozen=True, repr=False)
    class Variant(Message):
        """One element of a DT_VARIANT tensor.

        Parameters
        ----------
        type_name : str
            The name of the object's type.
        metadata : bytes
            Its parts that are not tensors.
        tensors : sequence of Tensor
            Its parts that are.

        Examples
        --------
        >>> import mangling
        >>> mangling.Tensor.Variant("List")
        Tensor.Variant(type_name='List')
        """

        type_name: Text = ""
        metadata: Bytes = b""
        tensors: tuple[Tensor, ...] = ()

    dtype: OpenDataType = DataType.DT_INVALID
    tensor_shape: TensorShape | None = None
    version_number: Int32 = 0
    tensor_content: Bytes = b""
    float_val: tuple[Float, ...] = ()
    double_val: tuple[Double, ...] = ()
    int_val: tuple[Int32, ...] = ()
    string_val: tuple[Bytes, ...] = ()
    scomplex_val: tuple[Float, ...] = ()
    int64_val: tuple[Int64, ...] = ()
    bool_val: tuple[Bool, ...] = ()
    dcomplex_val: tuple[Double, ...] = ()
    half_val: tuple[Int32, ...] = ()
    resource_handle_val: tuple[Tensor.ResourceHandle, ...] = ()
    variant_val: tuple[Tensor.Variant, ...] = ()
    uint32_val: tuple[UInt32, ...] = ()
    uint64_val: tuple[UInt64, ...] = ()
    float8_val: Bytes = b""

    def to_numpy(self, max_bytes: int = _values.DEFAULT_MAX_BYTES) -> np.ndarray:
        """Return the value as a new array; strings become an object array of bytes.

        Raises ManglingError if the message holds no valid value, or its type has no array form.

        Parameters
        ----------
        max_bytes : int
            The largest value to build. A larger one raises ManglingError before it is allocated.

        Examples
        --------
        >>> import mangling
        >>> mangling.demangle_tensor(mangling.mangle_tensor([4, 5])).to_numpy()
        array([4, 5], dtype=int32)
        """
        return _values.to_array(self, max_bytes)

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview) -> Self:
        """Read a binary TensorProto, or raise ManglingError. `to_numpy` then checks the value.

        Parameters
        ----------
        data : bytes-like
            One serialized message. Unknown fields are passed over, as in TensorFlow.

        Examples
        --------
        >>> import mangling
        >>> mangling.Tensor.from_bytes(bytes.fromhex("08063a0109"))
        <Tensor int8[]: 9>
        """
        return _wire.decode(cls, _scalars.BYTES.check(data, "data"))

    def to_bytes(self) -> bytes:
        """Return the binary TensorProto, as TensorFlow's `SerializeToString` writes it.

        Examples
        --------
        >>> import mangling
        >>> mangling.Tensor(mangling.DataType.DT_INT8, int_val=[9]).to_bytes().hex()
        '08063a0109'
        """
        return _wire.encode(self)

    def __repr__(self) -> str:
        return _describe.tensor_summary(self)
