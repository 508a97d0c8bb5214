"""Operations whose LLVM is written by hand.

Numba's own `@intrinsic` loads all of its NumPy support on first use, which kernels do without.
"""

import inspect
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


def intrinsic(define: Callable[..., Any], *, literal: bool = False) -> Any:
    """`define(typing, *types)` returns a signature and its generator, or None for wrong types."""
    whole, generators = inspect.signature(define), {}
    parameters = whole.replace(parameters=[*whole.parameters.values()][1:])

    class Template(AbstractTemplate):
        key, prefer_literal = staticmethod(define), literal

        def generic(self, arguments: Any, keywords: Any) -> Any:
            if (found := define(self.context, *arguments, **keywords)) is None:
                return None
            signature, generators[found[0].args] = found
            return signature.replace(pysig=parameters)

    @lower_builtin(define, types.VarArg(types.Any))
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return generators[signature.args](context, builder, signature, arguments)

    infer_global(define, types.Function(Template))
    return define


def literal_intrinsic(define: Callable[..., Any]) -> Any:
    """One that sees the values of constant arguments."""
    return intrinsic(define, literal=True)
