"""What an array can carry beside its items, and a NumPy array cannot: units, and a gradient."""

import sys
from typing import Any

_NO_UNITS = ("", "dimensionless")


def unwrapped(value: Any) -> Any:
    """The array inside one of xarray's."""
    return value.data if type(value).__module__.startswith("xarray.") else value


def units_of(value: Any, library: str) -> str | None:
    """Those of a quantity of pint, astropy or unyt. `library` is the name of its adapter."""
    if library == "pandas":  # pint's extension arrays.
        value = getattr(value, "dtype", None)
        units = getattr(value, "units", None)
    elif library == "numpy":
        value = unwrapped(value)
        units = getattr(value, "units" if hasattr(value, "units") else "unit", None)
    else:
        return None
    # A string is only a note, as in netCDF.
    return None if isinstance(units, str | None) or str(units) in _NO_UNITS else str(units)


def has_gradient(value: Any) -> bool:
    """Whether autograd is following a tensor, or those in a list."""
    torch = sys.modules.get("torch")
    while torch and isinstance(value, list | tuple) and value:
        value = value[0]
    if torch is None or not isinstance(value, torch.Tensor):
        return False
    is_dual = torch.autograd.forward_ad.unpack_dual(value).tangent is not None
    return is_dual or (value.requires_grad and torch.is_grad_enabled())
