"""Other libraries' arrays as NumPy's, without importing those libraries or losing information."""

import sys
from typing import Any

import numpy as np


def _is_instance(value: Any, module: str, name: str) -> bool:
    # If the library is not loaded, the value cannot be one of its objects.
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_dask_array(value: Any) -> bool:
    return _is_instance(value, "dask.array", "Array")


def _is_lazy(value: Any) -> bool:
    """Whether this is a Dask collection, or a list with one inside, which NumPy would compute."""
    if isinstance(value, list | tuple):
        plain = "dask" not in sys.modules or {int, float, bool, str}.issuperset(map(type, value))
        return not plain and any(map(_is_lazy, value))
    return hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None


def _from_torch(tensor: Any, name: str) -> np.ndarray:
    if tensor.device.type != "cpu":
        raise TypeError(f"{name} is a tensor on {tensor.device}: move it with .cpu() first")
    tensor = tensor.detach().resolve_conj().resolve_neg()
    dtype = str(tensor.dtype).removeprefix("torch.")
    if not dtype.startswith(("bfloat16", "float8")):
        return tensor.numpy()
    import ml_dtypes

    torch = sys.modules["torch"]
    bits = tensor.view(torch.int16 if dtype == "bfloat16" else torch.uint8)
    return bits.numpy().view(getattr(ml_dtypes, dtype))


def _holds_integers(column: Any) -> bool:
    """Whether a pandas, Polars or Arrow column has an integer type, whatever NumPy makes of it."""
    kind = getattr(column, "dtype", None)
    if kind is None:
        kind = getattr(column, "type", None)
    kind = getattr(kind, "value_type", kind)  # Arrow's dictionaries and pandas' categories.
    kind = getattr(getattr(kind, "categories", None), "dtype", kind)
    return str(kind).lower().startswith(("int", "uint"))


def as_array(value: Any, name: str) -> np.ndarray:
    """`value` as a plain ndarray, sharing its memory where possible. Errors call it `name`."""
    if type(value) is np.ndarray:
        return value
    if _is_instance(value, "numpy.ma", "MaskedArray"):
        raise TypeError(f"{name} is a masked array: use .filled() or .compressed() first")
    if _is_lazy(value):
        raise TypeError(f"{name} holds Dask data, which has no lazy form here: .compute() it")
    if _is_instance(value, "torch", "Tensor"):
        return _from_torch(value, name)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array: {error}") from None
    if array.dtype.kind == "f" and _holds_integers(value):
        raise TypeError(
            f"{name} is an integer column with nulls, which would be rounded to floats: "
            "fill or drop the nulls, or cast it to a float type yourself"
        )
    return array
