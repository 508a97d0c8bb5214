"""The one way to declare compiled code. Nothing compiles until it is first called.

- `@kernel`: called from Python or compiled code. Releases the GIL. Takes arrays as spans.
- `@routine`, `@inline`: parts of kernels, called from compiled code only.
- `@driver`: allocates arrays and calls kernels. Python interprets it, so that only the kernels an
  input needs get compiled; for `@njit` callers it is compiled whole.
- `@parallel`, above `@kernel` or `@driver`: shares a range of work between threads.

A kernel's annotations are its signature: `Span`, `int`, `float`, `bool`, or a named tuple of ints.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin

from kvsort._host import threads as _threads
from kvsort._jit.compilation import Compilations
from kvsort._jit.span import INT64, Span, SpanType

Function = Callable[..., Any]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}


def _bind(handle: Any, compilations: Compilations, *, ranged: bool = False) -> Any:
    """Make compiled code's calls of `handle` call `compilations`."""

    def callee_types(arguments: Sequence[Any]) -> Sequence[Any]:
        return (types.int64, *arguments[1:]) if ranged else arguments

    class Template(AbstractTemplate):
        key = staticmethod(handle)

        def generic(self, arguments: Any, keywords: Any) -> Any:
            unit = compilations.get(compilations.parameters_for(callee_types(arguments)))
            return unit.result.signature.return_type(*map(types.unliteral, arguments))

    infer_global(handle, types.Function(Template))

    @lower_builtin(handle, types.VarArg(types.Any))
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        values = (INT64(0), *values[1:]) if ranged else values
        return compilations.call(context, builder, callee_types(signature.args), values)

    handle.compilations = compilations
    return handle


def _declared_type(annotation: Any) -> Any:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    return types.NamedUniTuple(types.int64, len(annotation._fields), annotation)


def kernel(function: Function) -> Any:
    """The result's `entry(*item_sizes)` is the bare compiled function, for the hottest callers."""
    compilations = Compilations(function, _nrt=False)
    annotations = [kind for name, kind in function.__annotations__.items() if name != "return"]
    spans = [place for place, kind in enumerate(annotations) if kind is Span]

    @functools.cache
    def entry(*item_sizes: int) -> Function:
        sizes = iter(item_sizes)
        parameters = tuple(
            SpanType(8 * next(sizes)) if kind is Span else _declared_type(kind)
            for kind in annotations
        )
        return compilations.get(parameters).result.entry_point

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return entry(*[arguments[place].itemsize for place in spans])(*arguments)

    call.__dict__["entry"] = entry
    return _bind(call, compilations)


def routine(function: Function) -> Any:
    return _bind(function, Compilations(function, _nrt=False, no_cpython_wrapper=True))


def routine_for_64_bit_keys(function: Function) -> Any:
    """Where `keys` are narrower, a call does nothing, and takes no time to compile."""
    place, wide = list(function.__annotations__).index("keys"), routine(function)

    @intrinsic
    def call(typing: Any, *arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            if arguments[place].bits == 64:
                values = cgutils.unpack_tuple(builder, packed[0])
                wide.compilations.call(context, builder, signature.args[0].types, values)
            return context.get_dummy_value()

        return types.none(types.StarArgTuple.from_types(arguments)), generate

    return call


def inline(function: Function) -> Any:
    options = {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}
    return _bind(function, Compilations(function, **options))


def driver(function: Function) -> Any:
    options = {"_nrt": True, "no_cpython_wrapper": True}
    return _bind(function, Compilations(function, takes_arrays=True, **options))


def parallel(function: Any) -> Any:
    """Turn `function(start, stop, ...)` into `function(threads, total, ...)`.

    From Python, threads take pieces of `range(total)`. Compiled callers run it all themselves.
    """

    @functools.wraps(function)
    def call(threads: int, total: int, *arguments: Any) -> None:
        _threads.run_ranges(function, total, threads, arguments)

    return _bind(call, function.compilations, ranged=True)
