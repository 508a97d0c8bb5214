"""The forms that keys and values come in, and go back in: an array, a tuple of them, or None."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kvsort._containers import exports_arrow

_SCALARS = (int, float, complex, str, bytes, np.generic, type(None))


def _is_array(item: Any) -> bool:
    if isinstance(item, _SCALARS):
        return False
    # DuckDB runs a query to tell its result's shape.
    is_always = isinstance(item, Sequence) or exports_arrow(type(item))
    return is_always or len(getattr(item, "shape", ())) > 0


def is_several(argument: Any) -> bool:
    """Whether this is a tuple of arrays, as opposed to one array or a tuple of scalars."""
    if not isinstance(argument, tuple) or not argument:
        return False
    if _is_array(argument[0]):
        return True
    only_scalars = all(issubclass(kind, _SCALARS) for kind in set(map(type, argument)))
    return not only_scalars and any(map(_is_array, argument))


def are_several_values(values: Any) -> bool:
    return isinstance(values, tuple) and (not values or is_several(values))


def named(arrays: Sequence[Any], name: str) -> dict[str, Any]:
    """Each array of a tuple, by the name that errors give it."""
    return {f"{name}[{number}]": array for number, array in enumerate(arrays)}


def named_keys(keys: Any) -> dict[str, Any]:
    return named(keys, "keys") if is_several(keys) else {"keys": keys}


def named_values(values: Any) -> dict[str, Any]:
    if isinstance(values, tuple) and are_several_values(values):
        return named(values, "values")
    return {} if values is None else {"values": values}


def mapped(function: Callable[[Any], Any], given: Any) -> Any:
    """Keys or values, with `function` applied to each array."""
    if isinstance(given, tuple) and are_several_values(given):
        return tuple(map(function, given))
    return None if given is None else function(given)


def like_pairs(results: list[Any], several_keys: bool, values: Any, count: int) -> tuple[Any, Any]:
    """Sorted keys and then `count` values, in the forms that they came in."""
    new_keys = tuple(results[: len(results) - count]) if several_keys else results[0]
    if isinstance(values, tuple) and are_several_values(values):
        return new_keys, tuple(results[len(results) - count :])
    return new_keys, results[-1] if count else None


def is_dask_array(value: Any) -> bool:
    # If the library is not loaded, the value cannot be one of its objects.
    return isinstance(value, getattr(sys.modules.get("dask.array"), "Array", ()))


def is_lazy(keys: Any, values: Any = None) -> bool:
    """Whether either is a Dask array, or a tuple of arrays with one among them."""
    return "dask.array" in sys.modules and any(
        any(map(is_dask_array, each)) if is_several(each) else is_dask_array(each)
        for each in (keys, values)
    )


def refuse_compound(keys: Any, name: str) -> None:
    if type(keys) is not np.ndarray and is_several(keys):
        raise TypeError(f"{name} must be one array here, not a compound key: np.stack makes rows")


def refuse_lazy_options(**options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise TypeError(f"{name} has no lazy form: leave it out, or .compute() the keys first")
