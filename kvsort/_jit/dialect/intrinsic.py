"""Operations whose LLVM is written by hand.

Numba's own `@intrinsic` loads all of its NumPy support on first use, which kernels do without.
"""

import inspect
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


def intrinsic(define: Callable[..., Any], *, literal: bool = False, handle: Any = None) -> Any:
    """`define(typing, *types)` returns a signature and its generator, or None for wrong types."""
    whole, generators, handle = inspect.signature(define), {}, handle or define
    parameters = whole.replace(parameters=[*whole.parameters.values()][1:])

    class Template(AbstractTemplate):
        key, prefer_literal = staticmethod(handle), literal

        def generic(self, arguments: Any, keywords: Any) -> Any:
            if (found := define(self.context, *arguments, **keywords)) is None:
                return None
            signature, generators[found[0].args] = found
            return signature.replace(pysig=parameters)

    @lower_builtin(handle, types.VarArg(types.Any))
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return generators[signature.args](context, builder, signature, arguments)

    infer_global(handle, types.Function(Template))
    return handle


def literal_intrinsic(define: Callable[..., Any]) -> Any:
    """One that sees the values of constant arguments."""
    return intrinsic(define, literal=True)


def intrinsic_for(function: Callable[..., Any]) -> Callable[..., Any]:
    """One that sees constants too, and that compiled code runs in the place of a plain function."""
    return lambda define: intrinsic(define, literal=True, handle=function)
