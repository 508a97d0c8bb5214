"""Checks of compiled callers' argument types. A name means the same in every function."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from kvsort._args.options import choice, index_type
from kvsort._encoding.rules import check_numbers
from kvsort._jit.arrays import as_dtype
from kvsort._jit.callers import Kinds, choices_of
from kvsort._njit.keys import Arrays


def _require(condition: bool, name: str, wanted: str, kind: Any) -> None:
    if not condition:
        raise TypeError(f"{name} must be {wanted} in compiled code, not {kind}")


def _arrays(kind: Any, name: str) -> list[Any]:
    arrays = list(kind) if isinstance(kind, types.BaseTuple) else [kind]
    _require(all(isinstance(a, types.Array) for a in arrays), name, "an array or arrays", kind)
    return arrays


def _check_arrays(kinds: Kinds, form: Any) -> None:
    keys, several = _arrays(kinds["keys"], "keys"), isinstance(kinds["keys"], types.BaseTuple)
    _require(several or form != Arrays, "keys", "a tuple of arrays", kinds["keys"])
    _require(not several or form != np.ndarray, "keys", "one array", kinds["keys"])
    dimensions = {array.ndim for array in keys}
    _require(len(dimensions) == 1, "keys", "one or more arrays of one shape", kinds["keys"])
    (ndim,) = dimensions
    _require(ndim > 0 or kinds.get("axis") == types.none, "keys", "at least 1-D", kinds["keys"])
    for array in keys:
        check_numbers(as_dtype(array.dtype), "keys")

    given = kinds.get("values", types.none)
    values = [] if given == types.none else _arrays(given, "values")
    _require(all(a.ndim >= ndim for a in values), "values", f"at least {ndim}-D", given)
    if getattr(kinds.get("inplace", types.literal(False)), "literal_value", True):
        for array in keys + values:
            _require(array.mutable, "an array sorted in place", "writable", array)

    offsets = kinds.get("offsets", types.none)
    if offsets != types.none:
        fits = isinstance(offsets, types.Array) and isinstance(offsets.dtype, types.Integer)
        _require(fits and offsets.ndim == 1, "offsets", "a 1-D array of integers", offsets)
        _require(ndim == 1, "keys with offsets", "1-D", kinds["keys"])

    descending = types.unliteral(kinds.get("descending", types.boolean))
    each = several and descending == types.UniTuple(types.boolean, len(keys))
    wanted = "one bool, or a tuple with one for each key array"
    _require(each or descending == types.boolean, "descending", wanted, descending)


def check_types(public: Callable[..., Any], compiled: Callable[..., Any], kinds: Kinds) -> None:
    """The compiled form annotates its `keys` as an array, as `Arrays`, or as `Any` for both."""
    choices = choices_of(public)
    for name, kind in kinds.items():
        if name in choices and kind != types.unicode_type:
            choice(getattr(kind, "literal_value", kind), name, choices[name])
        elif name == "k" or (name in ("axis", "threads") and kind != types.none):
            _require(isinstance(kind, types.Integer), name, "an integer", kind)
        elif name == "inplace":
            _require(isinstance(kind, types.Boolean), name, "True or False", kind)
        elif name == "index_dtype":
            _require(isinstance(kind, types.DTypeSpec), name, "np.int32 or np.int64", kind)
            index_type(as_dtype(kind.dtype), 0)
        elif name not in (*compiled.__annotations__, *choices, "threads"):
            _require(kind == types.none, name, "left out", kind)
    if "keys" in kinds:
        _check_arrays(kinds, compiled.__annotations__["keys"])
