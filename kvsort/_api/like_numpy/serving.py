"""Which arguments kvsort serves, and how a call goes to NumPy instead."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from kvsort._encoding.rules import is_number
from kvsort._host.tracing import keep_untraced

Function = TypeVar("Function", bound=Callable[..., Any])

REAL = "biuf"
PLAIN = frozenset(map(np.dtype, "?bBhHiIlLqQefd"))
NUMBERS = frozenset({int, float, *(np.dtype(letter).type for letter in "bBhHiIlLqQefd")})
CONTAINERS = frozenset({np.ndarray, np.memmap, list, tuple})
_SCALARS = (int, float, complex, str, bytes, np.generic)


def like_numpys(function: Function, name: str = "") -> Function:
    """Declare a function of `kvsort.numpy`, for `help()`, pickles and `torch.compile`."""
    function.__name__ = function.__qualname__ = name or function.__name__
    function.__module__ = "kvsort.numpy"
    function.__doc__ = getattr(np, function.__name__).__doc__
    keep_untraced(function)
    return function


@functools.cache
def _defaults(function: Callable[..., Any]) -> dict[str, Any]:
    return {name: each.default for name, each in inspect.signature(function).parameters.items()}


def pass_on(function: Callable[..., Any], given: dict[str, Any]) -> Any:
    """Call NumPy's function of that name, with the arguments among `given`.

    Options that have their defaults are left out: another library's array may not take them all.
    """
    arguments, options = [], {}
    for name, default in _defaults(function).items():
        if default is inspect.Parameter.empty:
            arguments.append(given[name])
        elif given[name] is not default:
            options[name] = given[name]
    return getattr(np, function.__name__)(*arguments, **options)


def _is_key_dtype(dtype: np.dtype) -> bool:
    if dtype.names:
        return all(_is_key_dtype(dtype[name]) and dtype[name].kind != "T" for name in dtype.names)
    is_text = dtype.kind in "SUT" and dtype.itemsize > 0 and not hasattr(dtype, "na_object")
    return is_text or is_number(dtype) or dtype.char in "FD"


def served(value: Any, kinds: str = "") -> np.ndarray | None:
    """As NumPy reads it, or None if kvsort does not serve it, or its dtype is not among `kinds`."""
    if type(value) not in CONTAINERS and not isinstance(value, _SCALARS):
        return None
    array = np.asarray(value)
    is_key = array.dtype in PLAIN or _is_key_dtype(array.dtype)
    return array if is_key and (not kinds or array.dtype.kind in kinds) else None


def are_numbers(value: Any) -> bool:
    """Whether this is a real number or a flat list of them, which kvsort takes as it is."""
    if type(value) is list or type(value) is tuple:
        return NUMBERS.issuperset(map(type, value))
    return type(value) in NUMBERS


def _family(dtype: np.dtype) -> object:
    if dtype.names:
        return dtype
    if dtype.kind == "m":  # Months and years have no length in days.
        return "m", np.datetime_data(dtype)[0] in ("Y", "M")
    if dtype.kind in REAL or dtype.kind == "V":  # Some floats of `ml_dtypes` have that kind.
        return "real"
    return "U" if dtype.kind == "T" else dtype.kind


def comparable(first: Any, second: Any) -> tuple[np.ndarray, np.ndarray] | None:
    """Both as arrays. NumPy compares unlike kinds by casting, say to text, which is left to it."""
    ours, theirs = served(first), served(second)
    if ours is None or theirs is None:
        return None
    is_alike = ours.dtype is theirs.dtype or _family(ours.dtype) == _family(theirs.dtype)
    return (ours, theirs) if is_alike else None


def keys_and_queries(keys: Any, queries: Any) -> tuple[np.ndarray, Any] | None:
    """Python's numbers stay as they are: an array would round integers that are beside floats."""
    pair = comparable(keys, 0 if type(queries) is int else queries)  # It may fit no dtype.
    if pair and type(queries) in (int, list, tuple) and _family(pair[0].dtype) == "real":
        return pair[0], queries
    return pair


def laid_out_as(model: np.ndarray, result: np.ndarray) -> np.ndarray:
    """The result, in the memory order of a copy of the model, whose shape it has."""
    if model.flags.c_contiguous or model.flags.f_contiguous:
        return np.asarray(result, order="C" if model.flags.c_contiguous else "F")
    copy = np.empty_like(model, result.dtype)
    copy[...] = result
    return copy
