"""The public functions that mangle and demangle one attribute name or value."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._arrays import shape_message, tensor_message
from ._dtypes import DataType, as_data_type
from ._errors import require_str, unexpected
from ._kinds import PREFIXES, MangledKind
from ._messages import Tensor, TensorShape
from ._parser import parse
from ._printer import print_message
from ._scalars import BOOL, DATA_TYPE

_NAME_PREFIX = "tf."


def _body_start(text: str, prefix: str) -> int:
    require_str("text", text)
    if not text.startswith(prefix):
        raise unexpected(text, 0, f"the prefix {prefix!r}", "NOT_FOUND")
    return len(prefix)


def mangle_attribute_name(name: str) -> str:
    """Return `name` with `tf.` before it."""
    require_str("name", name)
    return _NAME_PREFIX + name


def is_mangled_attribute_name(text: str) -> bool:
    """Tell whether `text` starts with `tf.`."""
    require_str("text", text)
    return text.startswith(_NAME_PREFIX)


def demangle_attribute_name(text: str) -> str:
    """Return `text` without its `tf.`, or raise ManglingError if it has none."""
    start = _body_start(text, _NAME_PREFIX)
    return text[start:]


def get_mangled_kind(text: str) -> MangledKind:
    """Tell by its prefix alone what `text` holds."""
    require_str("text", text)
    kinds = (kind for kind, prefix in PREFIXES.items() if text.startswith(prefix))
    return next(kinds, MangledKind.UNKNOWN)


def mangle_dtype(dtype: DataType | int | DTypeLike) -> str:
    """Return the `tfdtype$` string of a DataType or NumPy dtype.

    A number outside the enum has no name, and gives the bare prefix as it does in TensorFlow.
    """
    data_type = DATA_TYPE.check(as_data_type(dtype), "dtype")
    name = data_type.name if isinstance(data_type, DataType) else ""
    return PREFIXES[MangledKind.DATA_TYPE] + name


def demangle_dtype(text: str) -> DataType:
    """Read a `tfdtype$` string, or raise ManglingError."""
    start = _body_start(text, PREFIXES[MangledKind.DATA_TYPE])
    data_type = DataType.__members__.get(text[start:])
    if data_type is None:
        raise unexpected(text, start, "a DataType name such as DT_FLOAT", "FAILED_PRECONDITION")
    return data_type


def mangle_shape(shape: TensorShape | Sequence[int | None] | np.ndarray | None) -> str:
    """Return the `tfshape$` string of a TensorShape, of sizes, or of None (unknown rank).

    Among sizes, None and -1 both mean unknown.
    """
    if not isinstance(shape, TensorShape):
        shape = shape_message(shape)
    return print_message(PREFIXES[MangledKind.TENSOR_SHAPE], shape)


def demangle_shape(text: str) -> TensorShape:
    """Read a `tfshape$` string, or raise ManglingError. `to_tuple` then checks the sizes."""
    return parse(TensorShape, text, _body_start(text, PREFIXES[MangledKind.TENSOR_SHAPE]))


def mangle_tensor(
    tensor: Tensor | ArrayLike,
    *,
    dtype: DataType | DTypeLike | None = None,
    packed: bool = False,
) -> str:
    """Return the `tftensor$` string of a Tensor or an array.

    An array is written as by `tf.make_tensor_proto`, or if `packed` always as `tensor_content`.
    `dtype` names a type that the array's own cannot, such as DT_QINT8. A Tensor is written
    field for field, unless one of the options asks for its value to be written anew.
    """
    packed = BOOL.check(packed, "packed")
    if not isinstance(tensor, Tensor):
        tensor = tensor_message(tensor, dtype, packed)
    elif packed or (dtype is not None and as_data_type(dtype) != tensor.dtype):
        tensor = tensor_message(tensor.to_numpy(), tensor.dtype if dtype is None else dtype, packed)
    return print_message(PREFIXES[MangledKind.TENSOR], tensor)


def demangle_tensor(text: str) -> Tensor:
    """Read a `tftensor$` string, or raise ManglingError. `to_numpy` then checks the value."""
    return parse(Tensor, text, _body_start(text, PREFIXES[MangledKind.TENSOR]))


def demangle(text: str) -> DataType | TensorShape | Tensor:
    """Read a mangled dtype, shape or tensor, whichever `text` is, or raise ManglingError."""
    match get_mangled_kind(text):
        case MangledKind.DATA_TYPE:
            return demangle_dtype(text)
        case MangledKind.TENSOR_SHAPE:
            return demangle_shape(text)
        case MangledKind.TENSOR:
            return demangle_tensor(text)
    raise unexpected(text, 0, f"one of the prefixes {', '.join(PREFIXES.values())}", "NOT_FOUND")
