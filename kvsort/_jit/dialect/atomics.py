"""Aligned 64-bit items that threads share. Each access also orders those before and after it."""

from typing import Any

from numba import types

from kvsort._jit.dialect.intrinsic import intrinsic
from kvsort._jit.dialect.span import INT64, address


def _change(name: str) -> Any:
    @intrinsic
    def change(typing: Any, span: Any, index: Any, number: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = address(context, builder, arguments[0], arguments[1], INT64(1))
            return builder.atomic_rmw(name, pointer, arguments[2], "seq_cst")

        return types.int64(span, types.int64, types.int64), generate

    return change


# Both return what the item was.
fetch_add = _change("add")
atomic_exchange = _change("xchg")


@intrinsic
def atomic_load(typing: Any, span: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(
            address(context, builder, arguments[0], arguments[1], INT64(1)), "seq_cst", 8
        )

    return types.int64(span, types.int64), generate
