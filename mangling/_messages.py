"""TensorFlow's messages. These declarations are all that the parser and printer know of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from . import _describe, _scalars, _values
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
    """The fields of a TensorShapeProto, whether or not they make a valid shape."""

    @dataclass(frozen=True, repr=False)
    class Dim(Message):
        size: Int64 = 0
        name: Text = ""

    dim: tuple[TensorShape.Dim, ...] = ()
    unknown_rank: Bool = False

    def to_tuple(self) -> tuple[int | None, ...] | None:
        """Return the sizes, with None for an unknown one, or None if the rank is unknown.

        Raises ManglingError if TensorFlow would not accept the shape.
        """
        return _values.partial_shape(self)

    def __repr__(self) -> str:
        return _describe.shape_summary(self)


@dataclass(frozen=True, repr=False)
class Tensor(Message):
    """The fields of a TensorProto, whether or not they make a valid value."""

    @dataclass(frozen=True, repr=False)
    class DtypeAndShape(Message):
        dtype: OpenDataType = DataType.DT_INVALID
        shape: TensorShape | None = None

    @dataclass(frozen=True, repr=False)
    class ResourceHandle(Message):
        device: Text = ""
        container: Text = ""
        name: Text = ""
        hash_code: UInt64 = 0
        maybe_type_name: Text = ""
        dtypes_and_shapes: tuple[Tensor.DtypeAndShape, ...] = ()

    @dataclass(frozen=True, repr=False)
    class Variant(Message):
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

        Raises ManglingError if the message holds no valid value, if its type has no array form,
        or, before allocating it, if the value takes more than `max_bytes`.
        """
        return _values.to_array(self, max_bytes)

    def __repr__(self) -> str:
        return _describe.tensor_summary(self)
