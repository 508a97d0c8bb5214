"""Other libraries' arrays as NumPy's, without importing those libraries or losing information."""

import collections
import contextlib
import operator
import re
import sys
from typing import Any

import numpy as np

_SEQUENCES = (list, tuple, collections.deque)
_FIRST_INEXACT_INTEGER = 2.0**53


def _is_instance(value: Any, module: str, name: str) -> bool:
    # If the library is not loaded, the value cannot be one of its objects.
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_dask_array(value: Any) -> bool:
    return _is_instance(value, "dask.array", "Array")


def _from_torch(tensor: Any, name: str) -> np.ndarray:
    if tensor.device.type != "cpu":
        raise TypeError(f"{name} is a tensor on {tensor.device}: move it with .cpu() first")
    if tensor.layout != sys.modules["torch"].strided:
        raise TypeError(f"{name} is a sparse tensor: use .to_dense() first")
    tensor = tensor.detach().resolve_conj().resolve_neg()
    dtype = str(tensor.dtype).removeprefix("torch.")
    if not dtype.startswith(("bfloat16", "float8")):
        return tensor.numpy()
    import ml_dtypes

    torch = sys.modules["torch"]
    bits = tensor.view(torch.int16 if dtype == "bfloat16" else torch.uint8)
    return bits.numpy().view(getattr(ml_dtypes, dtype))


def _has_integer_type(value: Any) -> bool:
    """Whether a pandas, Polars or Arrow column or table has integers, whatever NumPy makes."""
    is_table = hasattr(type(value), "columns")
    column_paths = "dtype.categories.dtype", "dtype", "type.value_type", "type"
    for path in ("dtypes", "schema.types") if is_table else column_paths:
        with contextlib.suppress(AttributeError):
            kinds = operator.attrgetter(path)(value)
            return bool(re.search(r"\bu?int\d", str([*kinds] if is_table else kinds), re.I))
    return False


def _check_nothing_was_rounded(value: Any, floats: np.ndarray, name: str) -> None:
    if floats.ndim == 1 and _has_integer_type(value):
        raise TypeError(
            f"{name} is an integer column with nulls, which would be rounded to floats: "
            "fill or drop the nulls, or cast it to a float type yourself"
        )
    if floats.dtype != np.float64 or not (isinstance(value, list) or _has_integer_type(value)):
        return
    large = np.abs(floats) >= _FIRST_INEXACT_INTEGER
    if large.any() and (
        not isinstance(value, list) or (np.array(value, object)[large] != floats[large]).any()
    ):
        raise TypeError(
            f"{name} has integers that NumPy would round to float64: "
            "pass arrays of one dtype, or cast to a float type yourself"
        )


def _is_container(kind: type) -> bool:
    is_array = hasattr(kind, "__array__") and not issubclass(kind, np.generic)
    return is_array or issubclass(kind, _SEQUENCES)


def _checked_items(value: Any, name: str) -> Any:
    """Nested sequences as lists, with the arrays in them put through `as_array`."""
    if not isinstance(value, _SEQUENCES):
        return as_array(value, name) if _is_container(type(value)) else value
    if any(map(_is_container, set(map(type, value)))):
        return [_checked_items(item, name) for item in value]
    return list(value)


def as_array(value: Any, name: str) -> np.ndarray:
    """`value` as a plain ndarray, sharing its memory where possible. Errors call it `name`."""
    if type(value) is np.ndarray:
        return value
    if _is_instance(value, "numpy.ma", "MaskedArray"):
        raise TypeError(f"{name} is a masked array: use .filled() or .compressed() first")
    if hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None:
        raise TypeError(f"{name} holds Dask data, which has no lazy form here: .compute() it")
    if _is_instance(value, "torch", "Tensor"):
        return _from_torch(value, name)
    if isinstance(value, _SEQUENCES):
        value = _checked_items(value, name)
    elif _is_instance(value, "pyarrow", "ChunkedArray") and hasattr(value.type, "index_type"):
        value = value.cast(value.type.value_type)  # As a dictionary, it would lose its nulls.
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array: {error}") from None
    if array.dtype.kind == "f":
        _check_nothing_was_rounded(value, array, name)
    return array
