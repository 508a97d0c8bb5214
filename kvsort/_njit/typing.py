"""Lets `@njit` code call the public functions: checks types and options, and picks a driver.

An `@overload` would retry a misspelt constant option as a run-time string instead of refusing it,
and would optimise the whole engine once more on every compilation.
"""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from numba import TypingError, typeof, types
from numba.extending import lower_builtin, models, register_model
from numba.np.numpy_support import as_dtype

from kvsort._args.options import MODES, ORDERINGS, choice, index_type
from kvsort._encoding.rules import check_key_dtype

Function = TypeVar("Function", bound=Callable[..., Any])
Kinds = dict[str, Any]  # The Numba type of each argument, by name.

# Drivers take each of these options as a bool: whether it is the second of its choices here.
_STRING_OPTIONS = {"ordering": ORDERINGS, "mode": MODES[::-1]}


def _require(condition: bool, name: str, wanted: str, kind: Any) -> None:
    if not condition:
        raise TypeError(f"{name} must be {wanted} in compiled code, not {kind}")


def _arrays(kind: Any, name: str) -> list[Any]:
    arrays = list(kind) if isinstance(kind, types.BaseTuple) else [kind]
    _require(all(isinstance(a, types.Array) for a in arrays), name, "an array or arrays", kind)
    return arrays


def _check_arrays(function: str, kinds: Kinds) -> None:
    keys, several = _arrays(kinds["keys"], "keys"), isinstance(kinds["keys"], types.BaseTuple)
    _require(several or function != "lexsort", "keys", "a tuple of arrays", kinds["keys"])
    _require(not several or function != "top_k", "keys", "one array", kinds["keys"])
    dimensions = {array.ndim for array in keys}
    _require(len(dimensions) == 1, "keys", "one or more arrays of one shape", kinds["keys"])
    (ndim,) = dimensions
    _require(ndim > 0 or kinds["axis"] == types.none, "keys", "at least 1-D", kinds["keys"])
    for array in keys:
        check_key_dtype(as_dtype(array.dtype), "keys")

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


def _check_options(kinds: Kinds) -> None:
    for name, kind in kinds.items():
        if name in _STRING_OPTIONS and kind != types.unicode_type:
            choice(getattr(kind, "literal_value", kind), name, _STRING_OPTIONS[name])
        elif name == "k" or (name in ("axis", "threads") and kind != types.none):
            _require(isinstance(kind, types.Integer), name, "an integer", kind)
        elif name == "inplace":
            _require(isinstance(kind, types.Boolean), name, "True or False", kind)
        elif name == "index_dtype":
            _require(isinstance(kind, types.DTypeSpec), name, "np.int32 or np.int64", kind)
            index_type(as_dtype(kind.dtype), 0)


def _driver(function: str, kinds: Kinds) -> tuple[Any, list[str]]:
    """The driver's compilations, and the arguments that it takes."""
    from kvsort._njit import fronts as compiled

    inplace = kinds.get("inplace", types.literal(False))
    if not isinstance(inplace, types.Literal):
        function += "_either_way"
    elif inplace.literal_value:
        function += "_in_place"
    driver = getattr(compiled, function)
    return driver.compilations, list(inspect.signature(driver).parameters)


def _driver_kinds(kinds: Kinds, names: list[str]) -> list[Any]:
    return [types.boolean if name in _STRING_OPTIONS else kinds[name] for name in names]


def _option_value(context: Any, builder: Any, name: str, kind: Any, value: Any) -> Any:
    from kvsort._njit import fronts as compiled

    if isinstance(kind, types.Literal):
        return context.get_constant(types.boolean, kind.literal_value == _STRING_OPTIONS[name][1])
    reader = compiled.is_numpy if name == "ordering" else compiled.is_largest
    return reader.compilations.call(context, builder, [kind], [value])


class _PublicFunction(types.Callable, types.Opaque):
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        super().__init__(f"kvsort.{function.__name__}")

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        name, public = self.function.__name__, inspect.signature(self.function)
        try:
            given = public.bind(*arguments, **keywords).arguments
            kinds = {
                key: given[key]
                if key in given
                else types.maybe_literal(p.default) or typeof(p.default)
                for key, p in public.parameters.items()
            }
            _check_options(kinds)
            _check_arrays(name, kinds)
        except (TypeError, ValueError) as error:
            raise TypingError(f"{self}: {error}") from None
        compilations, names = _driver(name, kinds)
        unit = compilations.get(compilations.parameters_for(_driver_kinds(kinds, names)))
        # Numba cannot match arguments to keyword-only parameters.
        plain = [p.replace(kind=p.POSITIONAL_OR_KEYWORD) for p in public.parameters.values()]
        signature = unit.result.signature.return_type(*kinds.values())
        return signature.replace(pysig=public.replace(parameters=plain))

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return self.function


register_model(_PublicFunction)(models.OpaqueModel)


def compilable(function: Function) -> Function:
    """Make a public function callable from compiled code, as its namesake in `_engine.compiled`."""

    @lower_builtin(function, types.VarArg(types.Any))
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parameters = inspect.signature(function).parameters
        kinds = dict(zip(parameters, signature.args, strict=True))
        values = dict(zip(parameters, arguments, strict=True))
        for name in _STRING_OPTIONS.keys() & kinds.keys():
            values[name] = _option_value(context, builder, name, kinds[name], values[name])
        compilations, names = _driver(function.__name__, kinds)
        passed = [values[name] for name in names]
        return compilations.call(context, builder, _driver_kinds(kinds, names), passed)

    function.__dict__["_numba_type_"] = _PublicFunction(function)
    return function
