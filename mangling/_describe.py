"""One short line for a person to read, whatever the size: the reprs and the command's output."""

from collections.abc import Callable

from ._dtypes import DataType, widen
from ._errors import ManglingError
from ._protocols import ShapeFields, TensorFields
from ._values import elements_of, full_shape

# These keep a typical summary to one line of a terminal, and the longest to a few.
MAX_ITEMS_SHOWN = 8
ITEMS_AT_EACH_END = 3
MAX_STRING_SHOWN = 20

OPAQUE_TYPES = (DataType.DT_VARIANT, DataType.DT_RESOURCE)
_NUMPY_NAMES = {"float": "float32", "double": "float64", "half": "float16"}


def dtype_label(dtype: DataType | int) -> str:
    if not isinstance(dtype, DataType):
        return f"dtype {dtype}"
    words = dtype.name.lower().split("_")[1:]
    return "_".join(_NUMPY_NAMES.get(word, word) for word in words)


def shape_summary(shape: ShapeFields) -> str:
    return f"<TensorShape {_sizes(shape)}>"


def tensor_summary(tensor: TensorFields, *, strict: bool = False) -> str:
    """Summarise `tensor`. One without a valid value says why, or raises if `strict`."""
    try:
        values = _values(tensor)
    except ManglingError as error:
        if strict:
            raise
        values = f"no value ({error})"
    shape = tensor.tensor_shape
    sizes = _sizes(shape) if shape and shape.dim else "[]"
    return f"<Tensor {dtype_label(tensor.dtype)}{sizes}: {values}>"


def _sizes(shape: ShapeFields) -> str:
    def show(axis: int) -> str:
        dim = shape.dim[axis]
        size = "?" if dim.size == -1 else str(dim.size)
        return f"{_string(dim.name)}={size}" if dim.name else size

    sizes = f"[{_abridged(len(shape.dim), show)}]"
    if shape.unknown_rank:
        return f"{sizes} of unknown rank" if shape.dim else "unknown rank"
    return sizes


def _values(tensor: TensorFields) -> str:
    if tensor.dtype in OPAQUE_TYPES:
        full_shape(tensor)  # The shape is all that can be checked.
        if tensor.tensor_content:
            return f"{len(tensor.tensor_content)} opaque bytes"
        names = [variant.type_name for variant in tensor.variant_val]
        names += [handle.name for handle in tensor.resource_handle_val]
        return _abridged(len(names), lambda index: _string(names[index])) or "empty"
    _, total, stored = elements_of(tensor)

    def show(index: int) -> str:
        index = min(index, stored.size - 1)
        item = widen(stored[index : index + 1])[0]
        return _string(item) if isinstance(item, bytes) else str(item)

    return _abridged(total, show) or "empty"


def _abridged(count: int, show: Callable[[int], str]) -> str:
    if count <= MAX_ITEMS_SHOWN:
        return ", ".join(map(show, range(count)))
    first = map(show, range(ITEMS_AT_EACH_END))
    last = map(show, range(count - ITEMS_AT_EACH_END, count))
    return ", ".join([*first, "...", *last])


def _string(value: str | bytes) -> str:
    return repr(value[:MAX_STRING_SHOWN]) + ("..." if len(value) > MAX_STRING_SHOWN else "")
