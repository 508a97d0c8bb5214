"""Compiling, loading and calling declared functions.

Numba copies a callee into each caller and optimises it again, so a deep call graph compiles its
leaves many times over. Our functions are called by symbol instead, and each compiles once.
"""

import contextlib
import pickle
import signal
import threading
import uuid
from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any, ClassVar, NamedTuple

import xxhash
from llvmlite import binding
from numba import types
from numba.core import compiler, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from kvsort._host.loading import guard_compiler, with_room
from kvsort._jit.compiler import cache, linking
from kvsort._jit.compiler.parameters import converted, parameter_type
from kvsort._jit.compiler.pipeline import compile_function

Parameters = tuple[Any, ...]
Reference = tuple[str, Parameters]

guard_compiler(global_compiler_lock._lock)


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
    symbol: str
    result: Any  # Numba's CompileResult.
    needs: list[
        Reference
    ]  # What it calls by symbol. Their own callees would double a wheel's size.
    machine_code: bytes


class Compilations:
    """One function's machine code, for each signature met so far."""

    _by_name: ClassVar[dict[str, "Compilations"]] = {}
    # Numba's compiler lock guards both. The symbols being compiled, innermost last:
    _in_progress: ClassVar[list[str]] = []
    # And what each name stands for, of those that have been called by symbol:
    _called: ClassVar[dict[str, Reference]] = {}

    def __init__(self, function: Any, **options: bool) -> None:
        self.function, self.options = function, options
        self.unrolls = self.is_ranged = False
        self.name = f"{function.__module__}.{function.__name__}"
        self.annotations = [kind for at, kind in function.__annotations__.items() if at != "return"]
        # Read now, while the files are still those that were imported.
        self.digest = cache.source_digest(function.__module__)
        self.units: dict[Parameters, Unit] = {}
        self._by_name[self.name] = self

    @classmethod
    def unit_for(cls, reference: Reference) -> Unit:
        name, parameters = reference
        return cls._by_name[name].get(parameters)

    @classmethod
    def declared(cls) -> list["Compilations"]:
        """Those of every function in the modules imported so far."""
        return list(cls._by_name.values())

    def get(self, parameters: Parameters) -> Unit:
        if parameters not in self.units:
            with_room(lambda: self._add(parameters))
        return self.units[parameters]

    def if_stored(self, parameters: Parameters) -> Unit | None:
        """As `get`, but None where that would have to compile."""
        return self.get(parameters) if cache.load(self._symbol(parameters)) else None

    def _symbol(self, parameters: Parameters) -> str:
        identity = cache.abi_id(), self.digest or uuid.uuid4(), self.name, parameters
        return f"{self.function.__name__}_{xxhash.xxh3_64_hexdigest(repr(identity).encode())}"

    def _add(self, parameters: Parameters) -> None:
        with _ctrl_c_postponed(), global_compiler_lock:
            if parameters not in self.units:
                symbol = self._symbol(parameters)
                self.units[parameters] = self._load(symbol) or self._compile(symbol, parameters)
                linking.note_linked(symbol)

    def _units(self, references: list[Reference]) -> list[Unit]:
        return list(map(self.unit_for, references))

    def _load(self, symbol: str) -> Unit | None:
        """Its callees are only linked, in a tenth of the time that Numba takes to rebuild them."""
        if (record := cache.load(symbol)) is None:
            return None
        rtsys.initialize(cpu_target.target_context)
        machine_code, needed, details = record
        (name, kind, bitcode), rest, needs = pickle.loads(details)
        if (objects := _unlinked_code(needed)) is not None:
            linking.link(objects)
        else:
            self._units(needs)
        library = name, kind, (machine_code, bitcode)
        result = compiler.CompileResult._rebuild(cpu_target.target_context, library, *rest)
        return Unit(symbol, result, needs, machine_code)

    def _needs_of(self, library: Any) -> list[Reference]:
        """Read off the code, which may have an overload that Numba compiled for another caller."""
        names = [each.name for each in library._final_module.functions if each.is_declaration]
        return [self._called[name] for name in names if name in self._called]

    @classmethod
    def code_of(cls, unit: Unit) -> dict[str, bytes]:
        """Its machine code and that of all that it calls, directly or not, by symbol."""
        objects, pending = {}, [unit]
        while pending:
            if (unit := pending.pop()).symbol not in objects:
                objects[unit.symbol] = unit.machine_code
                pending += map(cls.unit_for, unit.needs)
        return objects

    def _compile(self, symbol: str, parameters: Parameters) -> Unit:
        renamed = FunctionType(self.function.__code__, self.function.__globals__, symbol)
        # Numba's caches name the module of each function that they call.
        renamed.__qualname__, renamed.__module__ = symbol, "kvsort"
        depth = len(self._in_progress)
        try:
            self._in_progress.append(symbol)
            result = compile_function(
                renamed, parameters, self.options, self.unrolls, self.is_ranged
            )
        finally:
            del self._in_progress[depth:]
        needs = self._needs_of(result.library)
        if self.options.get("forceinline"):
            return Unit(symbol, result, needs, b"")
        machine_code, library, rest = _picklable(result)
        if self.digest:
            needed = [unit.symbol for unit in self._units(needs)]
            cache.save(symbol, (machine_code, needed, serialize.dumps((library, rest, needs))))
        return Unit(symbol, result, needs, machine_code)

    def parameters_for(self, kinds: Sequence[Any]) -> Parameters:
        as_spans = not self.options["_nrt"]
        return tuple(
            parameter_type(types.unliteral(kind), annotation, as_spans)
            for kind, annotation in zip(kinds, self.annotations, strict=True)
        )

    def return_type(self, kinds: Sequence[Any]) -> Any:
        return self.get(self.parameters_for(kinds)).result.signature.return_type

    def call(self, context: Any, builder: Any, kinds: Sequence[Any], values: Sequence[Any]) -> Any:
        """Generate a call from the function that `builder` is writing."""
        parameters = self.parameters_for(kinds)
        each = zip(values, kinds, parameters, strict=True)
        arguments = [converted(context, builder, *argument) for argument in each]
        unit = self.get(parameters)
        if not self._in_progress:
            linking.attach(context, builder, unit.symbol, self.code_of(unit))
        elif unit.machine_code:
            self._called[unit.result.fndesc.llvm_func_name] = self.name, parameters
        else:
            context.add_linking_libs([unit.result.library])
        return context.call_internal(builder, unit.result.fndesc, unit.result.signature, arguments)


def _unlinked_code(symbols: list[str]) -> dict[str, bytes] | None:
    """The stored code that these and their callees still need, or None if some is not stored."""
    objects, pending = {}, list(symbols)
    while pending:
        symbol = pending.pop()
        if symbol not in objects and not linking.is_linked(symbol):
            if (record := cache.load(symbol)) is None:
                return None
            objects[symbol], callees, _ = record
            pending += callees
    return objects


def _picklable(result: Any) -> tuple[bytes, Any, Any]:
    """Numba's own form in parts, less its bitcode and annotated source, two thirds of the bytes.

    The bitcode is for inlining, which these functions never undergo. Loading reads only the names
    that it defines, so a module of empty functions stands in for it.
    """
    library, fndesc, environment, signature, mode, lifted, _annotated, *rest = result._reduce()
    name, kind, (machine_code, _bitcode) = library
    entries = fndesc.llvm_func_name, fndesc.llvm_cpython_wrapper_name
    defined = [each.name for each in result.library.get_defined_functions() if each.name in entries]
    stand_in = "".join(f'define void @"{each}"() {{ ret void }}\n' for each in defined)
    library = name, kind, binding.parse_assembly(stand_in).as_bitcode()
    return machine_code, library, (fndesc, environment, signature, mode, lifted, "", *rest)
