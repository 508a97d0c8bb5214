"""All that a function could see of an array-like, apart from its memory layout.

Only the classes named here are understood. Any other may hold what its values do not show, such as
a unit or coordinates, so a call that takes one is not cached.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .chunks import dictionaries_in, joined_by_dictionary, once_per_memory, one_chunk
from .libraries import is_instance, library_of
from .reading import read_key

# The instance attributes in which pandas and Polars keep what is read here by other means.
_INTERNALS = (
    "_attrs",
    "_cacher",
    "_df",
    "_flags",
    "_is_copy",
    "_item_cache",
    "_ldf",
    "_mgr",
    "_name",
    "_s",
)
# Arrow's encodings, whose codes a function can see as well as the values that they stand for.
_ENCODINGS = ("dictionary<", "extension<", "run_end_encoded<", "union<")
_ARROW_TEXT = ("string", "large_string", "binary", "large_binary")

Parts = tuple[Any, ...]


class Uncacheable(Exception):
    """A call must run and not be stored, since the cache cannot be sure of being right."""


def visible_parts(value: Any) -> Parts:
    """Take an array-like apart into arrays, scalars, containers and smaller array-likes."""
    reader = _numpy_parts if isinstance(value, np.ndarray) else _READERS.get(library_of(value))
    if reader is None:
        raise Uncacheable
    try:
        return reader(value)
    except Exception as error:  # The function may not need what the library will not hand over.
        raise Uncacheable from error


def is_recorded(tensor: Any) -> bool:
    """Say whether autograd, a transform or a tracer is following what is done to a torch tensor."""
    torch = sys.modules["torch"]
    return bool(
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()
        or torch._C._len_torch_dispatch_stack()
        or (tensor.requires_grad and (torch.is_grad_enabled() or not tensor.is_leaf))
        or torch.func.debug_unwrap(tensor) is not tensor
        or torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None
    )


def _numpy_parts(value: Any) -> Parts:
    if isinstance(value, np.str_ | np.bytes_):  # An array would drop their trailing NULs.
        return (value.encode("utf-8", "surrogatepass") if isinstance(value, str) else value[:],)
    if isinstance(value, np.generic):
        return (np.asarray(value),)
    attributes: Any = object.__getstate__(value)
    if type(value) is np.memmap:
        attributes = {name: each for name, each in attributes.items() if name != "_mmap"}
    return np.ndarray.view(value, np.ndarray), attributes


def _torch_parts(tensor: Any) -> Parts:
    torch = sys.modules["torch"]
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or is_recorded(tensor):
        raise Uncacheable
    if not tensor.is_cpu or tensor.layout != torch.strided or tensor.is_quantized:
        raise Uncacheable
    dense = tensor.detach().resolve_conj().resolve_neg().contiguous()
    # Not `.numpy()`, after which the tensor could never be resized.
    data = np.from_dlpack(dense.as_strided([dense.numel()], [1]).view(torch.uint8))
    # The modes decide whether the result has a graph, and its precision.
    autocast = torch.is_autocast_enabled("cpu") and str(torch.get_autocast_dtype("cpu"))
    modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled(), autocast
    form = str(tensor.dtype), tuple(tensor.shape), getattr(tensor, "names", None)
    return data, form, modes, tensor.requires_grad, tensor.grad, vars(tensor)


def _jax_parts(array: Any) -> Parts:
    return np.asarray(array), array.weak_type, array.committed, repr(array.sharding)


def own_attributes(value: Any) -> dict[str, Any]:
    """Return what a user has attached to the value. pandas 2 keeps accessors there too."""
    own = (
        name for name in vars(value) if name not in _INTERNALS and not hasattr(type(value), name)
    )
    return {name: vars(value)[name] for name in own}


def _pandas_parts(value: Any) -> Parts:
    pandas = sys.modules["pandas"]
    if isinstance(value, pandas.DataFrame | pandas.Series):
        notes = value.attrs, value.flags.allows_duplicate_labels, own_attributes(value)
        if isinstance(value, pandas.Series):
            return notes, value.index, value.name, _stored(value)
        return notes, value.index, value.columns, *(_stored(each) for _, each in value.items())
    if isinstance(value, pandas.RangeIndex):
        return value.name, value.start, value.stop, value.step
    if isinstance(value, pandas.MultiIndex):
        return list(value.names), value.sortorder, *value.levels, *value.codes
    if isinstance(value, pandas.Index):
        return value.name, getattr(value, "freq", None), _stored(value)
    return repr(value.dtype), *_pandas_array_parts(value)


def _stored(column: Any) -> Any:
    """Return the array behind a Series or an Index."""
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind not in "mM"
    return np.asarray(column.array) if is_plain else column.array


def _pandas_array_parts(array: Any) -> Parts:
    arrays = sys.modules["pandas"].arrays
    if isinstance(array, arrays.ArrowExtensionArray):
        return (array.__arrow_array__(),)
    if isinstance(array, arrays.Categorical):
        return bool(array.ordered), array.categories, array.codes
    if isinstance(array, arrays.IntegerArray | arrays.FloatingArray | arrays.BooleanArray):
        dtype = array.dtype.numpy_dtype
        return array.isna(), array.to_numpy(dtype, na_value=dtype.type(0))
    if isinstance(array, arrays.DatetimeArray | arrays.TimedeltaArray | arrays.PeriodArray):
        return array.asi8, repr(getattr(array, "tz", None)), getattr(array, "freq", None)
    if isinstance(array, arrays.IntervalArray):
        return array.left, array.right
    if isinstance(array, arrays.SparseArray):
        return len(array), array.kind, array.fill_value, array.sp_index.indices, array.sp_values
    if isinstance(array, arrays.StringArray):
        return (nulls := array.isna()), np.asarray(array)[~nulls]
    if isinstance(array, arrays.NumpyExtensionArray):
        return (np.asarray(array),)
    raise Uncacheable


def _polars_parts(value: Any) -> Parts:
    polars = sys.modules["polars"]
    if isinstance(value, polars.DataFrame):
        return own_attributes(value), value.height, *value.get_columns()
    dtype = value.dtype
    if "Object" in str(dtype) or "Extension" in str(dtype):
        raise Uncacheable
    order = value.flags["SORTED_ASC"], value.flags["SORTED_DESC"]  # Polars trusts these.
    header = own_attributes(value), value.name, str(dtype), order
    if dtype == polars.Enum:  # Its name lists its categories.
        return header, value.to_physical()
    if dtype == polars.Categorical:
        return header, value.to_physical(), value.cast(polars.String)
    if dtype == polars.String:  # Far quicker than making an object of each string.
        return header, value.str.len_bytes(), value.str.join("").item()
    return header, read_key(value, "an argument")


def _arrow_parts(value: Any) -> Parts:
    arrow = sys.modules["pyarrow"]
    if isinstance(value, arrow.Table | arrow.RecordBatch):
        return value.schema.serialize().to_pybytes(), value.num_rows, *value.columns
    if not is_instance(value, "pyarrow", "Array", "ChunkedArray"):
        raise Uncacheable
    values: Any
    if any(encoding in str(value.type) for encoding in _ENCODINGS):
        chunks = getattr(value, "chunks", [value])
        if arrow.types.is_dictionary(value.type):
            chunks = joined_by_dictionary(chunks)
        dictionary_parts = once_per_memory(_encoded_parts)
        values = [_encoded_parts(chunk, dictionary_parts) for chunk in chunks]
    elif str(value.type) in _ARROW_TEXT:
        values = _arrow_text_parts(value)
    else:
        values = read_key(value, "an argument")
    return arrow.schema([("", value.type)]).serialize().to_pybytes(), values


def _encoded_parts(array: Any, dictionary_parts: Callable[[Any], Parts] | None = None) -> Parts:
    """Return a chunk's bytes, and then its dictionaries, each of which the chunks read once.

    Arrow's own streams compare each chunk's dictionary with the last, and take -0.0 for 0.0.
    """
    message = sys.modules["pyarrow"].record_batch([array], [""]).serialize()
    dictionaries = map(dictionary_parts or _encoded_parts, dictionaries_in(array))
    return np.frombuffer(message, np.uint8), *dictionaries


def _arrow_text_parts(column: Any) -> Parts:
    """Return the nulls, lengths and bytes of text, without making an object of each item."""
    column = one_chunk(column.cast("large_binary"))
    nulls = np.asarray(column.is_null()) if column.null_count else None
    column = column.drop_null()
    if not len(column):
        return (nulls,)
    _, offsets, data = column.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(column) + 1, 8 * column.offset)
    return nulls, np.diff(offsets), np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]


_READERS = {
    "jaxlib": _jax_parts,
    "ml_dtypes": _numpy_parts,
    "numpy": _numpy_parts,
    "pandas": _pandas_parts,
    "polars": _polars_parts,
    "pyarrow": _arrow_parts,
    "torch": _torch_parts,
}
