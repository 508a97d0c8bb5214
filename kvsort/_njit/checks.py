"""Checks of compiled callers' argument types. A name means the same in every function."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from kvsort._encoding.rules import check_numbers
from kvsort._jit.compiler.callers import Kinds, choices_of
from kvsort._jit.dialect.arrays import as_dtype
from kvsort._keys.options import choice, index_type
from kvsort._njit.keys import Arrays

# What the functions call their keys. Those that follow NumPy use its names.
_KEY_NAMES = ("keys", "sorted_keys", "a", "ar", "element")
_REAL = types.Integer | types.Float | types.Boolean
_FLAGS = ("inplace", "overwrite_input", "equal_nan", "sorted", "center", "invert", "assume_unique")


def require(condition: bool, name: str, wanted: str, kind: Any) -> None:
    if not condition:
        raise TypeError(f"{name} must be {wanted} in compiled code, not {kind}")


def _arrays(kind: Any, name: str) -> list[Any]:
    arrays = list(kind) if isinstance(kind, types.BaseTuple) else [kind]
    require(all(isinstance(a, types.Array) for a in arrays), name, "an array or arrays", kind)
    return arrays


def _check_arrays(kinds: Kinds, form: Any) -> None:
    keys, several = _arrays(kinds["keys"], "keys"), isinstance(kinds["keys"], types.BaseTuple)
    require(several or form != Arrays, "keys", "a tuple of arrays", kinds["keys"])
    require(not several or form != np.ndarray, "keys", "one array", kinds["keys"])
    dimensions = {array.ndim for array in keys}
    require(len(dimensions) == 1, "keys", "one or more arrays of one shape", kinds["keys"])
    (ndim,) = dimensions
    require(
        ndim > 0 or kinds.get("axis", types.none) == types.none,
        "keys",
        "at least 1-D",
        kinds["keys"],
    )
    for array in keys:
        check_numbers(as_dtype(array.dtype), "keys")

    given = kinds.get("values", types.none)
    values = [] if given == types.none else _arrays(given, "values")
    require(all(a.ndim >= ndim for a in values), "values", f"at least {ndim}-D", given)
    if getattr(kinds.get("inplace", types.literal(False)), "literal_value", True):
        for array in keys + values:
            require(array.mutable, "an array sorted in place", "writable", array)

    offsets = kinds.get("offsets", types.none)
    if offsets != types.none:
        fits = isinstance(offsets, types.Array) and isinstance(offsets.dtype, types.Integer)
        require(fits and offsets.ndim == 1, "offsets", "a 1-D array of integers", offsets)
        require(ndim == 1, "keys with offsets", "1-D", kinds["keys"])

    descending = types.unliteral(kinds.get("descending", types.boolean))
    each = several and descending == types.UniTuple(types.boolean, len(keys))
    wanted = "one bool, or a tuple with one for each key array"
    require(each or descending == types.boolean, "descending", wanted, descending)


def check_types(public: Callable[..., Any], compiled: Callable[..., Any], kinds: Kinds) -> None:
    """The compiled form annotates its `keys` as an array, as `Arrays`, or as `Any` for both."""
    choices, declared = choices_of(public), inspect.signature(public).parameters
    for name, kind in kinds.items():
        if name in choices and kind == types.none and declared[name].default is None:
            continue
        if name in choices and kind != types.unicode_type:
            choice(getattr(kind, "literal_value", kind), name, choices[name])
        elif name in ("k", "window") or (
            name in ("axis", "threads", "size", "min_count") and kind != types.none
        ):
            require(isinstance(kind, types.Integer), name, "an integer", kind)
        elif name in _FLAGS:
            require(isinstance(kind, types.Boolean), name, "True or False", kind)
        elif name == "index_dtype":
            require(isinstance(kind, types.DTypeSpec), name, "np.int32 or np.int64", kind)
            index_type(as_dtype(kind.dtype), 0)
        elif name not in (*compiled.__annotations__, *choices, "threads"):
            default = declared[name].default
            is_default = kind == (types.none if default is None else types.literal(default))
            require(is_default, name, "left out", kind)
    for name in kinds.keys() & _KEY_NAMES:
        _check_arrays(kinds | {"keys": kinds[name]}, compiled.__annotations__[name])


def require_vector(kinds: Kinds, name: str) -> None:
    arrays = _arrays(kinds[name], name)
    require(all(array.ndim == 1 for array in arrays), name, "1-D", kinds[name])


def require_numbers(kinds: Kinds, name: str, classes: Any, wanted: str) -> bool:
    """Check for one number or a 1-D array of them, and say whether it is an array."""
    kind, is_array = kinds[name], isinstance(kinds[name], types.Array)
    fits = (
        isinstance(kind.dtype, classes) and kind.ndim == 1
        if is_array
        else isinstance(kind, classes)
    )
    require(fits, name, f"{wanted}, or a 1-D array of them,", kind)
    return is_array


def require_comparable(kinds: Kinds, keys_name: str, name: str) -> None:
    keys, queries = kinds[keys_name].dtype, kinds[name]
    asked = types.unliteral(queries.dtype if isinstance(queries, types.Array) else queries)
    fits = asked == keys or (isinstance(asked, _REAL) and isinstance(keys, _REAL))
    require(fits, name, "real numbers beside real keys, or times in the keys' unit", queries)


def require_real(kinds: Kinds, name: str) -> None:
    require(isinstance(kinds[name].dtype, _REAL), name, "real numbers", kinds[name])
