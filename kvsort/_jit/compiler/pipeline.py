"""Numba's compiler, less the steps that kernels have no use for, which are half of its time."""

import gc
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding
from numba.core import codegen, compiler, typed_passes, untyped_passes
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target

from kvsort._jit.compiler import contexts

_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Left unset, these would be inherited from whichever function happened to call first.
_OPTIONS |= {"forceinline": False, "fastmath": False}
# Kernels have no arrays, closures, overloads to inline, branches on types or references to drop.
_KERNEL_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class _Compiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        # Symbols include this serial number, and files written by different processes must link.
        self.state.func_id.unique_id = 0
        if self.state.flags.nrt:
            return super().define_pipelines()
        passes = PassManager("kernel")
        for each in _KERNEL_PASSES:
            passes.add_pass(each)
        passes.finalize()
        return [passes]


class _KernelLibrary(codegen.JITCodeLibrary):
    """Optimised once. Numba's two earlier rounds are for pruning reference counts."""

    unrolls = is_ranged = False

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        # Loops that gain from vectors have them already, and LLVM's own guesses are slow gathers.
        # So most kernels are as quick at its first level, which takes a third less time.
        tuning = binding.create_pipeline_tuning_options(speed_level=2 if self.unrolls else 1)
        tuning.loop_vectorization = tuning.slp_vectorization = False
        tuning.loop_unrolling = self.unrolls
        builder = binding.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _InlineLibrary(_KernelLibrary):
    """Only ever copied into callers, and optimised there, so it needs no machine code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def compile_function(
    function: Callable[..., Any],
    parameters: Any,
    options: dict[str, bool],
    unrolls: bool,
    is_ranged: bool,
) -> Any:
    """Return Numba's `CompileResult`. The caller holds the compiler lock."""
    if numba.config.DISABLE_JIT:
        raise RuntimeError("kvsort's kernels must be compiled: unset NUMBA_DISABLE_JIT")
    flags = cpu_target.options.parse_as_flags(compiler.Flags(), _OPTIONS | options)
    flags.no_compile = flags.forceinline
    usual = cpu_target.typing_context, cpu_target.target_context
    typing, target = usual if flags.nrt else (contexts.TYPING, contexts.TARGET)
    kind = _InlineLibrary if flags.forceinline else _KernelLibrary
    library = (codegen.JITCodeLibrary if flags.nrt else kind)(target.codegen(), function.__name__)
    library.enable_object_caching()
    library.unrolls, library.is_ranged = unrolls, is_ranged
    # The compiler makes millions of objects, and collecting meanwhile takes a fifth of its time.
    collecting = gc.isenabled()
    try:
        gc.disable()
        return compiler.compile_extra(
            typing, target, function, parameters, None, flags, {}, library, _Compiler
        )
    finally:
        if collecting:
            gc.enable()
