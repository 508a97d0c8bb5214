"""Facts about the CPU that are read at run time, since one build serves several models."""

from typing import Any

from llvmlite import ir
from numba import types

from kvsort._jit.dialect.intrinsic import intrinsic
from kvsort._jit.target import COUNTS_QUICKLY_SYMBOL


@intrinsic
def counts_quickly(typing: Any) -> Any:
    """The value of `target.COUNTS_QUICKLY` in the process that runs the kernel."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        byte, module = ir.IntType(8), builder.module
        flag = module.globals.get(COUNTS_QUICKLY_SYMBOL)
        flag = flag or ir.GlobalVariable(module, byte, COUNTS_QUICKLY_SYMBOL)
        return builder.icmp_unsigned("!=", builder.load(flag), byte(0))

    return types.boolean(), generate
