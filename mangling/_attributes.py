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
    """Return `name` with `tf.` before it.

    Parameters
    ----------
    name : str
        An attribute's name.

    Examples
    --------
    >>> import mangling
    >>> mangling.mangle_attribute_name("device")
    'tf.device'
    """
    require_str("name", name)
    return _NAME_PREFIX + name


def is_mangled_attribute_name(text: str) -> bool:
    """Tell whether `text` starts with `tf.`.

    Parameters
    ----------
    text : str
        An attribute's name.

    Examples
    --------
    >>> import mangling
    >>> mangling.is_mangled_attribute_name("tf.device")
    True
    """
    require_str("text", text)
    return text.startswith(_NAME_PREFIX)


def demangle_attribute_name(text: str) -> str:
    """Return `text` without its `tf.`, or raise ManglingError if it has none.

    Parameters
    ----------
    text : str
        A mangled attribute name.

    Examples
    --------
    >>> import mangling
    >>> mangling.demangle_attribute_name("tf.device")
    'device'
    """
    start = _body_start(text, _NAME_PREFIX)
    return text[start:]


def get_mangled_kind(text: str) -> MangledKind:
    """Tell by its prefix alone what `text` holds.

    Parameters
    ----------
    text : str
        Any string. One with no known prefix is UNKNOWN.

    Examples
    --------
    >>> import mangling
    >>> mangling.get_mangled_kind("tfdtype$DT_HALF")
    <MangledKind.DATA_TYPE: 1>
    """
    require_str("text", text)
    kinds = (kind for kind, prefix in PREFIXES.items() if text.startswith(prefix))
    return next(kinds, MangledKind.UNKNOWN)


def mangle_dtype(dtype: DataType | int | DTypeLike) -> str:
    """Return the `tfdtype$` string of an element type.

    Parameters
    ----------
    dtype : DataType, int or NumPy dtype
        The element type. A number outside the enum has no name, and gives the bare prefix as it
        does in TensorFlow.

    Examples
    --------
    >>> import mangling
    >>> mangling.mangle_dtype("float16")
    'tfdtype$DT_HALF'
    """
    data_type = DATA_TYPE.check(as_data_type(dtype), "dtype")
    name = data_type.name if isinstance(data_type, DataType) else ""
    return PREFIXES[MangledKind.DATA_TYPE] + name


def demangle_dtype(text: str) -> DataType:
    """Read a `tfdtype$` string, or raise ManglingError.

    Parameters
    ----------
    text : str
        The prefix and the exact name of a DataType.

    Examples
    --------
    >>> import mangling
    >>> mangling.demangle_dtype("tfdtype$DT_HALF")
    <DataType.DT_HALF: 19>
    """
    start = _body_start(text, PREFIXES[MangledKind.DATA_TYPE])
    data_type = DataType.__members__.get(text[start:])
    if data_type is None:
        raise unexpected(text, start, "a DataType name such as DT_FLOAT", "FAILED_PRECONDITION")
    return data_type


def mangle_shape(shape: TensorShape | Sequence[int | None] | np.ndarray | None) -> str:
    """Return the `tfshape$` string of a shape.

    Parameters
    ----------
    shape : TensorShape, sequence of sizes or None
        Among sizes, None and -1 both mean unknown. None alone is an unknown rank.

    Examples
    --------
    >>> import mangling
    >>> mangling.mangle_shape([None, 6])
    'tfshape$dim { size: -1 } dim { size: 6 }'
    """
    if not isinstance(shape, TensorShape):
        shape = shape_message(shape)
    return print_message(PREFIXES[MangledKind.TENSOR_SHAPE], shape)


def demangle_shape(text: str) -> TensorShape:
    """Read a `tfshape$` string, or raise ManglingError. `to_tuple` then checks the sizes.

    Parameters
    ----------
    text : str
        The prefix and a TensorShapeProto in protobuf's text format.

    Examples
    --------
    >>> import mangling
    >>> mangling.demangle_shape("tfshape$dim { size: -1 } dim { size: 6 }")
    <TensorShape [?, 6]>
    """
    return parse(TensorShape, text, _body_start(text, PREFIXES[MangledKind.TENSOR_SHAPE]))


def mangle_tensor(
    tensor: Tensor | ArrayLike,
    *,
    dtype: DataType | DTypeLike | None = None,
    packed: bool = False,
) -> str:
    """Return the `tftensor$` string of a Tensor or an array.

    Parameters
    ----------
    tensor : Tensor or array_like
        An array is written as by `tf.make_tensor_proto`. A Tensor is written field for field,
        unless one of the options asks for its value to be written anew.
    dtype : DataType or NumPy dtype, optional
        The type to write, such as DT_QINT8, which NumPy lacks. It must not change an array's
        values; Python numbers may round to a float type.
    packed : bool
        Always use `tensor_content`, as TensorFlow's MLIR importer does.

    Examples
    --------
    >>> import mangling
    >>> mangling.mangle_tensor(3, dtype=mangling.DataType.DT_QINT8)
    'tftensor$dtype: DT_QINT8 tensor_shape { } int_val: 3'
    """
    packed = BOOL.check(packed, "packed")
    if not isinstance(tensor, Tensor):
        tensor = tensor_message(tensor, dtype, packed)
    elif packed or (dtype is not None and as_data_type(dtype) != tensor.dtype):
        tensor = tensor_message(tensor.to_numpy(), tensor.dtype if dtype is None else dtype, packed)
    return print_message(PREFIXES[MangledKind.TENSOR], tensor)


def demangle_tensor(text: str) -> Tensor:
    """Read a `tftensor$` string, or raise ManglingError. `to_numpy` then checks the value.

    Parameters
    ----------
    text : str
        The prefix and a TensorProto in protobuf's text format.

    Examples
    --------
    >>> import mangling
    >>> mangling.demangle_tensor("tftensor$dtype: DT_INT8 int_val: 3").to_numpy()
    array(3, dtype=int8)
    """
    return parse(Tensor, text, _body_start(text, PREFIXES[MangledKind.TENSOR]))


def demangle(text: str) -> DataType | TensorShape | Tensor:
    """Read a mangled dtype, shape or tensor, whichever `text` is, or raise ManglingError.

    Parameters
    ----------
    text : str
        A string that starts with `tfdtype$`, `tfshape$` or `tftensor$`.

    Examples
    --------
    >>> import mangling
    >>> mangling.demangle("tftensor$dtype: DT_FLOAT float_val: 0.5")
    <Tensor float32[]: 0.5>
    """
    match get_mangled_kind(text):
        case MangledKind.DATA_TYPE:
            return demangle_dtype(text)
        case MangledKind.TENSOR_SHAPE:
            return demangle_shape(text)
        case MangledKind.TENSOR:
            return demangle_tensor(text)
    raise unexpected(text, 0, f"one of the prefixes {', '.join(PREFIXES.values())}", "NOT_FOUND")
