"""Checks of `@njit` callers' argument types. A name means the same in every function."""

import inspect
from collections.abc import Callable
from typing import Any

from numba import types

from kvsort._encoding.rules import check_numbers
from kvsort._jit.compiler.callers import Kinds, choices_of
from kvsort._jit.compiler.operands import is_operand
from kvsort._jit.dialect.arrays import as_dtype
from kvsort._keys.options import choice, index_type

_REAL = types.Integer | types.Float | types.Boolean
_FLAGS = (
    "inplace",
    "overwrite_input",
    "equal_nan",
    "sorted",
    "center",
    "pct",
    "invert",
    "assume_unique",
)
_PYTHON_ONLY = ("by", "out", "order", "weights", "keepdims")
# The others take one array. Those that follow NumPy use its names for it.
_TAKE_COMPOUND_KEYS = ("sort", "argsort", "sort_by_key", "lexsort", "group")


def require(condition: bool, name: str, wanted: str, kind: Any) -> None:
    if not condition:
        raise TypeError(f"{name} must be {wanted} in compiled code, not {kind}")


def _arrays(kind: Any, name: str) -> list[Any]:
    arrays = list(kind) if isinstance(kind, types.BaseTuple) else [kind]
    require(all(isinstance(a, types.Array) for a in arrays), name, "an array or arrays", kind)
    return arrays


def _check_arrays(function: str, given_keys: Any, kinds: Kinds) -> None:
    keys, several = _arrays(given_keys, "keys"), isinstance(given_keys, types.BaseTuple)
    require(several or function != "lexsort", "keys", "a tuple of arrays", given_keys)
    require(not several or function in _TAKE_COMPOUND_KEYS, "keys", "one array", given_keys)
    dimensions = {array.ndim for array in keys}
    require(len(dimensions) == 1, "keys", "one or more arrays of one shape", given_keys)
    (ndim,) = dimensions
    has_axis = kinds.get("axis", types.none) != types.none
    require(ndim > 0 or not has_axis, "keys", "at least 1-D", given_keys)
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
        require(ndim == 1, "keys with offsets", "1-D", given_keys)

    descending = types.unliteral(kinds.get("descending", types.boolean))
    each = several and descending == types.UniTuple(types.boolean, len(keys))
    wanted = "one bool, or a tuple with one for each key array"
    require(each or descending == types.boolean, "descending", wanted, descending)


def _check_options(public: Callable[..., Any], kinds: Kinds) -> None:
    choices, declared = choices_of(public), inspect.signature(public).parameters
    for name, kind in kinds.items():
        default = declared[name].default
        if kind == types.none and (default is None or name == "axis"):
            continue
        if name in choices and kind != types.unicode_type:
            choice(getattr(kind, "literal_value", kind), name, choices[name])
        elif name in ("k", "axis", "threads", "size", "min_count"):
            require(isinstance(kind, types.Integer), name, "an integer", kind)
        elif name in _FLAGS:
            require(isinstance(kind, types.Boolean), name, "True or False", kind)
        elif name == "index_dtype":
            require(isinstance(kind, types.DTypeSpec), name, "np.int32 or np.int64", kind)
            index_type(as_dtype(kind.dtype), 0)
        elif name in _PYTHON_ONLY or (name == "kind" and name not in choices):
            require(default is False and kind == types.literal(False), name, "left out", kind)


def is_entry(kinds: Kinds) -> bool:
    """Whether the call is a small one from Python, whose types are checked as it runs."""
    keys = next(iter(kinds.values()))
    return is_operand(keys.dtype if isinstance(keys, types.UniTuple) else keys)


def checked_form(public: Callable[..., Any], choose: Callable[[Kinds], Any], kinds: Kinds) -> Any:
    if not is_entry(kinds):
        _check_options(public, kinds)
        _check_arrays(public.__name__, next(iter(kinds.values())), kinds)
    return choose(kinds)


def require_vector(kinds: Kinds, name: str) -> None:
    if not is_entry(kinds):
        require(all(a.ndim == 1 for a in _arrays(kinds[name], name)), name, "1-D", kinds[name])


def require_numbers(kinds: Kinds, name: str, classes: Any, wanted: str) -> None:
    """Check for one number or a 1-D array of them."""
    kind = kinds[name]
    is_vector = isinstance(kind, types.Array) and kind.ndim == 1
    fits = is_entry(kinds) or isinstance(kind.dtype if is_vector else kind, classes)
    require(fits, name, f"{wanted}, or a 1-D array of them,", kind)


def require_comparable(kinds: Kinds, keys_name: str, name: str) -> None:
    if not is_entry(kinds):
        keys, queries = kinds[keys_name].dtype, kinds[name]
        asked = types.unliteral(queries.dtype if isinstance(queries, types.Array) else queries)
        fits = asked == keys or (isinstance(asked, _REAL) and isinstance(keys, _REAL))
        require(fits, name, "real numbers beside real keys, or times in the keys' unit", queries)


def require_real(kinds: Kinds, name: str) -> None:
    fits = is_entry(kinds) or isinstance(kinds[name].dtype, _REAL)
    require(fits, name, "real numbers", kinds[name])
