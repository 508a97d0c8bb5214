"""The one way to declare compiled code. Nothing compiles until it is first called.

- `@kernel`: called from Python or compiled code. Releases the GIL. Takes arrays as spans.
- `@routine`, `@inline`: parts of kernels, called from compiled code only.
- `@driver`: allocates arrays and calls kernels. Python interprets it, so that only the kernels an
  input needs get compiled; for `@njit` callers it is compiled whole.
- `@parallel`, above `@kernel` or `@driver`: shares a range of work between threads.

A kernel's annotations are its signature: `Span`, `int`, `float`, `bool`, or a named tuple of ints.
"""

import functools
import os
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import numba
import xxhash
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from kvsort import _threads
from kvsort._kernels import cache
from kvsort._kernels.span import INT64, Span, SpanType, make_span

Function = Callable[..., Any]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

if hasattr(os, "register_at_fork"):
    # A child forked in the middle of another thread's compilation would wait for it for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock._lock._at_fork_reinit,
    )


class _Compilations:
    """One function's machine code, for each signature met so far."""

    def __init__(self, function: Any, *, takes_arrays: bool = False, **options: bool) -> None:
        self.function = function
        self.takes_arrays = takes_arrays
        self.options = options
        self.known: dict[tuple[Any, ...], Any] = {}

    @global_compiler_lock
    def get(self, parameters: tuple[Any, ...]) -> Any:
        if parameters not in self.known:
            # The name is also the linker's symbol, so it must differ wherever the code does.
            identity = f"{cache.build_id()} {self.function.__module__} {parameters}"
            name = f"{self.function.__name__}_{xxhash.xxh3_64_hexdigest(identity.encode())}"
            self.known[parameters] = cache.load(name) or self._compile(name, parameters)
        return self.known[parameters]

    def _compile(self, name: str, parameters: tuple[Any, ...]) -> Any:
        if numba.config.DISABLE_JIT:
            raise RuntimeError("kvsort's kernels must be compiled: unset NUMBA_DISABLE_JIT")
        original = self.function
        renamed = FunctionType(original.__code__, original.__globals__, name)
        renamed.__qualname__ = name
        dispatcher = numba.njit(**_OPTIONS, **self.options)(renamed)
        dispatcher.compile(parameters)
        compiled = dispatcher.overloads[parameters]
        cache.save(name, compiled)
        return compiled

    def parameters_for(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(self._parameter_for(types.unliteral(argument)) for argument in arguments)

    def _parameter_for(self, argument: Any) -> Any:
        if isinstance(argument, types.Integer):
            return types.int64
        if isinstance(argument, types.Array) and not self.takes_arrays:
            if argument.layout != "C":
                raise numba.TypingError(f"a kernel needs a C-contiguous array, not {argument}")
            return SpanType(8 * numba.np.numpy_support.as_dtype(argument.dtype).itemsize)
        return argument

    def call(self, context: Any, builder: Any, kinds: Sequence[Any], values: Sequence[Any]) -> Any:
        parameters = self.parameters_for(kinds)
        arguments = []
        for value, kind, parameter in zip(values, kinds, parameters, strict=True):
            if isinstance(kind, types.Array) and isinstance(parameter, SpanType):
                array = context.make_array(kind)(context, builder, value)
                arguments.append(make_span(context, builder, parameter, array.data, array.nitems))
            else:
                arguments.append(context.cast(builder, value, kind, parameter))
        compiled = self.get(parameters)
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, compiled.signature, arguments)


def _bind(handle: Any, compilations: _Compilations, *, ranged: bool = False) -> Any:
    """Make compiled code's calls of `handle` call `compilations`."""

    def callee_types(arguments: Sequence[Any]) -> Sequence[Any]:
        return (types.int64, *arguments[1:]) if ranged else arguments

    class Template(AbstractTemplate):
        key = staticmethod(handle)

        def generic(self, arguments: Any, keywords: Any) -> Any:
            compiled = compilations.get(compilations.parameters_for(callee_types(arguments)))
            return compiled.signature.return_type(*map(types.unliteral, arguments))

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
    compilations = _Compilations(function, _nrt=False)
    annotations = [kind for name, kind in function.__annotations__.items() if name != "return"]
    spans = [place for place, kind in enumerate(annotations) if kind is Span]

    @functools.cache
    def entry(*item_sizes: int) -> Function:
        sizes = iter(item_sizes)
        parameters = tuple(
            SpanType(8 * next(sizes)) if kind is Span else _declared_type(kind)
            for kind in annotations
        )
        return compilations.get(parameters).entry_point

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return entry(*[arguments[place].itemsize for place in spans])(*arguments)

    call.__dict__["entry"] = entry
    return _bind(call, compilations)


def routine(function: Function) -> Any:
    return _bind(function, _Compilations(function, _nrt=False, no_cpython_wrapper=True))


def inline(function: Function) -> Any:
    options = {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}
    return _bind(function, _Compilations(function, **options))


def driver(function: Function) -> Any:
    options = {"_nrt": True, "no_cpython_wrapper": True}
    return _bind(function, _Compilations(function, takes_arrays=True, **options))


def parallel(function: Any) -> Any:
    """Turn `function(start, stop, ...)` into `function(threads, total, ...)`.

    From Python, threads take pieces of `range(total)`. Compiled callers run it all themselves.
    """

    @functools.wraps(function)
    def call(threads: int, total: int, *arguments: Any) -> None:
        _threads.run_ranges(function, total, threads, arguments)

    return _bind(call, function.compilations, ranged=True)
