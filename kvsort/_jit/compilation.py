"""Compiling, loading and linking declared functions.

Numba copies a callee into each caller and optimises it again, so a deep call graph compiles its
leaves many times over. Our functions call each other by symbol instead, and each compiles once.
A user's function does get a copy of all it needs, so that its own cache stands alone, whatever
happens to kvsort's, and outlives upgrades.
"""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any, ClassVar, NamedTuple

import numba
import xxhash
from numba import types
from numba.core import compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.np.numpy_support import as_dtype

from kvsort._jit import cache
from kvsort._jit.pipeline import compile_function
from kvsort._jit.span import SpanType, make_span

Parameters = tuple[Any, ...]
Reference = tuple[str, Parameters]

if hasattr(os, "register_at_fork"):
    # A child forked in the middle of another thread's compilation would wait for it for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock._lock._at_fork_reinit,
    )


@contextlib.contextmanager
def _ctrl_c_postponed() -> Iterator[None]:
    """An exception could crash one of LLVM's callbacks, or leave Numba's compiler lock held."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    presses = []
    try:
        signal.signal(signal.SIGINT, lambda *press: presses.append(press))
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if presses:
            handler(*presses[0])


class Unit(NamedTuple):
    result: Any  # Numba's CompileResult.
    needs: list[Reference]  # All that it calls by symbol, directly or not. Callees come first.


class Compilations:
    """One function's machine code, for each signature met so far."""

    _by_name: ClassVar[dict[str, "Compilations"]] = {}
    # The needs of the functions being compiled, innermost last. Numba's compiler lock guards it.
    _in_progress: ClassVar[list[list[Reference]]] = []

    def __init__(self, function: Any, *, takes_arrays: bool = False, **options: bool) -> None:
        self.function = function
        self.name = f"{function.__module__}.{function.__name__}"
        self.takes_arrays = takes_arrays
        self.options = options
        self.units: dict[Parameters, Unit] = {}
        self._by_name[self.name] = self

    def get(self, parameters: Parameters) -> Unit:
        if parameters not in self.units:
            with _ctrl_c_postponed(), global_compiler_lock:
                if parameters not in self.units:
                    self.units[parameters] = self._load_or_compile(parameters)
        return self.units[parameters]

    def _load_or_compile(self, parameters: Parameters) -> Unit:
        identity = f"{cache.build_id()} {self.name} {parameters}"
        symbol = f"{self.function.__name__}_{xxhash.xxh3_64_hexdigest(identity.encode())}"
        return self._load(symbol) or self._compile(symbol, parameters)

    @classmethod
    @contextlib.contextmanager
    def calling_by_symbol(cls) -> Iterator[list[Reference]]:
        """What is compiled inside this block gets no copies. The list collects what it needs."""
        with global_compiler_lock:
            depth = len(cls._in_progress)
            try:
                cls._in_progress.append([])
                yield cls._in_progress[depth]
            finally:
                del cls._in_progress[depth:]

    def _units(self, references: list[Reference]) -> list[Unit]:
        return [self._by_name[name].get(parameters) for name, parameters in references]

    def _load(self, symbol: str) -> Unit | None:
        record = cache.load(symbol)
        if record is None:
            return None
        reduced, needs = record
        self._units(needs)
        context = cpu_target.target_context
        rtsys.initialize(context)
        return Unit(compiler.CompileResult._rebuild(context, *reduced), needs)

    def _compile(self, symbol: str, parameters: Parameters) -> Unit:
        renamed = FunctionType(self.function.__code__, self.function.__globals__, symbol)
        renamed.__qualname__ = symbol
        with self.calling_by_symbol() as needs:
            result = compile_function(renamed, parameters, self.options)
        unit = Unit(result, list(dict.fromkeys(needs)))
        if not self.options.get("forceinline"):
            cache.save(symbol, (result._reduce(), unit.needs))
        return unit

    def parameters_for(self, arguments: Sequence[Any]) -> Parameters:
        return tuple(self._parameter_for(types.unliteral(argument)) for argument in arguments)

    def _parameter_for(self, argument: Any) -> Any:
        if isinstance(argument, types.Integer):
            return types.int64
        if isinstance(argument, types.Array) and not self.takes_arrays:
            if argument.layout != "C":
                raise numba.TypingError(f"a kernel needs a C-contiguous array, not {argument}")
            return SpanType(8 * as_dtype(argument.dtype).itemsize)
        return argument

    def call(self, context: Any, builder: Any, kinds: Sequence[Any], values: Sequence[Any]) -> Any:
        """Generate a call from the function that `builder` is writing."""
        parameters = self.parameters_for(kinds)
        arguments = []
        for value, kind, parameter in zip(values, kinds, parameters, strict=True):
            if isinstance(kind, types.Array) and isinstance(parameter, SpanType):
                array = context.make_array(kind)(context, builder, value)
                arguments.append(make_span(context, builder, parameter, array.data, array.nitems))
            else:
                arguments.append(context.cast(builder, value, kind, parameter))
        unit = self.get(parameters)
        if not self._in_progress:
            # Callers first: the linker drops a function that nothing refers to yet.
            copied = [unit, *reversed(self._units(unit.needs))]
        else:
            copied = [unit] if self.options.get("forceinline") else []
            self._in_progress[-1] += (
                unit.needs if copied else [*unit.needs, (self.name, parameters)]
            )
        context.add_linking_libs([each.result.library for each in copied])
        return context.call_internal(builder, unit.result.fndesc, unit.result.signature, arguments)
