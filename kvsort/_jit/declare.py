"""The one way to declare compiled code. Nothing compiles until it is first called.

- `@kernel`: called from Python or compiled code. Takes arrays as spans, and releases the GIL.
- `@routine`, `@inline`: parts of kernels, called from compiled code only.
- `@driver`: allocates arrays and calls kernels. Python interprets it, so that only the kernels an
  input needs get compiled; for `@njit` callers it is compiled whole.
- `@parallel`, from `parallel.py`, above a `@kernel` or `@driver` that begins `(start, stop, ...)`:
  adds the method `in_parallel(threads, total, ...)`, by which threads share `range(total)`.
- `@unrolled`, above `@kernel` or `@routine`: for short loops, worth more time to compile.
- `@compiled_as(function)`, above `@driver`: what compiled code runs in the place of a function that
  only Python can, such as one that reads containers.
- `@for_each`, above `@driver`: maps it over a tuple, whose items may differ in type.

A kernel's annotations are its signature: `Span`, `Span64`, `Bytes`, `int`, `float`, `bool`, or
named tuples of those.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    infer_global,
)
from numba.extending import lower_builtin, lower_getattr, models, register_model

from kvsort._jit.compiler.compilation import Compilations
from kvsort._jit.compiler.parameters import declared_type, span_paths
from kvsort._jit.dialect.intrinsic import intrinsic
from kvsort._jit.dialect.span import INT64

Function = TypeVar("Function", bound=Callable[..., Any])


def compilations_of(function: Callable[..., Any]) -> Compilations:
    return function.__dict__["compilations"]


class _Declared(types.Function):
    """The type of a declared function. Unlike Numba's own, it can have a method."""


register_model(_Declared)(models.OpaqueModel)


@infer_getattr
class _Methods(AttributeTemplate):
    key = _Declared

    def resolve_in_parallel(self, function: Any) -> Any:
        return self.context.resolve_value_type(function.typing_key.in_parallel)


lower_getattr(_Declared, "in_parallel")(lambda context, *_: context.get_dummy_value())


def bind(handle: Any, compilations: Compilations, *, ranged: bool = False) -> Any:
    """Make compiled code's calls of `handle` call `compilations`."""

    def callee_types(arguments: Sequence[Any]) -> Sequence[Any]:
        return (types.int64, *arguments[1:]) if ranged else arguments

    class Template(AbstractTemplate):
        key = staticmethod(handle)

        def generic(self, arguments: Any, keywords: Any) -> Any:
            result = compilations.return_type(callee_types(arguments))
            return result(*map(types.unliteral, arguments))

    infer_global(handle, _Declared(Template))

    @lower_builtin(handle, types.VarArg(types.Any))
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        values = (INT64(0), *values[1:]) if ranged else values
        return compilations.call(context, builder, callee_types(signature.args), values)

    handle.compilations = compilations
    return handle


def parameter_names(function: Any) -> list[str]:
    return [name for name in function.__annotations__ if name != "return"]


def written_out(function: Any, preparation: str, result: str, names: dict[str, Any]) -> Any:
    """A function with the same parameters. Looping over `*arguments` would double a call's cost."""
    names = dict(names)
    exec(
        f"def call({', '.join(parameter_names(function))}):{preparation}\n    return {result}",
        names,
    )
    return functools.wraps(function)(names["call"])


def kernel(function: Function) -> Function:
    compilations, names = Compilations(function, _nrt=False), parameter_names(function)
    entries: dict[tuple[int, ...], Callable[..., Any]] = {}

    def add_entry(item_sizes: tuple[int, ...]) -> Callable[..., Any]:
        sizes = iter(item_sizes)
        parameters = tuple(declared_type(kind, sizes) for kind in compilations.annotations)
        return entries.setdefault(item_sizes, compilations.get(parameters).result.entry_point)

    paths = [path for name in names for path in span_paths(name, function.__annotations__[name])]
    key = f"({''.join(f'{path}.itemsize, ' for path in paths)})"
    lookup = f"\n    _callee = _entries.get({key}) or _add_entry({key})"
    scope = {"_entries": entries, "_add_entry": add_entry}
    call = written_out(function, lookup, f"_callee({', '.join(names)})", scope)
    call.lookup = lookup, scope
    return bind(call, compilations)


def routine(function: Function) -> Function:
    return bind(function, Compilations(function, _nrt=False, no_cpython_wrapper=True))


def unrolled(function: Function) -> Function:
    compilations_of(function).unrolls = True
    return function


def inline(function: Function) -> Function:
    options = {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}
    return bind(function, Compilations(function, **options))


def driver(function: Function) -> Function:
    return bind(function, Compilations(function, _nrt=True, no_cpython_wrapper=True))


def compiled_as(interpreted: Callable[..., Any]) -> Callable[[Function], Function]:
    def declare(function: Function) -> Function:
        bind(interpreted, compilations_of(function))
        return function

    return declare


def for_each(function: Callable[..., Any]) -> Callable[..., tuple[Any, ...]]:
    """Turn `function(number, item, ...)` into `function(items, ...)`. Compiled code only."""
    compilations = compilations_of(function)

    @intrinsic
    def call(typing: Any, items: Any, *others: Any) -> Any:
        each = [(types.int64, item, *others) for item in items]
        result = types.Tuple(list(map(compilations.return_type, each)))

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            given, shared = (cgutils.unpack_tuple(builder, packed) for packed in arguments)
            results = [
                compilations.call(context, builder, kinds, (INT64(number), item, *shared))
                for number, (kinds, item) in enumerate(zip(each, given, strict=True))
            ]
            return context.make_tuple(builder, result, results)

        return result(items, types.StarArgTuple.from_types(others)), generate

    return call
