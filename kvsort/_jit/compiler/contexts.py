"""The little of Numba that kernels are written in: numbers, tuples, ranges and our own types.

Numba's usual contexts first load all of its support for NumPy and Python, and then try each `+` as
an operation on arrays. That would be a quarter of a first call's time.
"""

import importlib
from typing import Any

from llvmlite import ir
from numba.core import cpu, typing
from numba.core.callwrapper import PyCallWrapper
from numba.core.registry import cpu_target
from numba.core.typing import templates

from kvsort._jit.compiler.cleanup import free_on_failure
from kvsort._jit.compiler.entry import EntryAPI, shareable

_DECLARING = (
    *("core.typing.builtins", "core.typing.collections", "cpython.builtins", "cpython.iterators"),
    *("cpython.numbers", "cpython.rangeobj", "cpython.tupleobj"),
)
# Templates of these kinds compile Python functions, in the usual contexts.
_COMPILING = {
    templates._OverloadFunctionTemplate,
    templates._OverloadAttributeTemplate,
    templates._IntrinsicTemplate,
}


def _is_plain(template: type) -> bool:
    return _COMPILING.isdisjoint(template.__mro__)  # Their `issubclass` is a hundred times slower.


class _Typing(typing.BaseContext):
    def init(self) -> None:
        self.declared = templates.RegistryLoader(templates.builtin_registry)
        self.signatures: dict[Any, Any] = {}

    def refresh(self) -> None:
        for module in _DECLARING:
            importlib.import_module(f"numba.{module}")
        kept, new = templates.Registry(), self.declared.new_registrations
        kept.functions += filter(_is_plain, new("functions"))
        kept.attributes += filter(_is_plain, new("attributes"))
        for value, kind in new("globals"):
            if all(map(_is_plain, getattr(kind, "templates", ()))):
                kept.globals.append((value, kind))
        self.install_registry(kept)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        """Inference asks the same few questions again and again."""
        if keywords:
            return super().resolve_function_type(function, arguments, keywords)
        # Types are interned, and slow to hash. Each answer keeps its question's alive.
        question = id(function), *map(id, arguments)
        if question not in self.signatures:
            signature = super().resolve_function_type(function, arguments, keywords)
            self.signatures[question] = signature, function, tuple(arguments)
        return self.signatures[question][0]


class _Target(cpu.CPUContext):
    def init(self) -> None:
        self.is32bit, self._internal_codegen = False, cpu_target.target_context.codegen()

    def load_additional_registries(self) -> None:
        self.typing_context.refresh()

    def post_lowering(self, module: Any, library: Any) -> None:
        """Kernels count no references, so they need no copy of Numba's runtime."""
        for function in list(module.functions):
            free_on_failure(function)

    def get_python_api(self, builder: Any) -> Any:
        return EntryAPI(self, builder)

    def create_cpython_wrapper(
        self, library: Any, fndesc: Any, env: Any, call_helper: Any, release_gil: bool = False
    ) -> None:
        module = self.create_module("entry")
        kind = self.call_conv.get_function_type(fndesc.restype, fndesc.argtypes)
        callee = ir.Function(module, kind, fndesc.llvm_func_name)
        callee = shareable(callee) if library.is_ranged else callee
        PyCallWrapper(self, module, callee, fndesc, env, call_helper, release_gil).build()
        library.add_ir_module(module)


TYPING = _Typing()
TARGET = _Target(TYPING)
