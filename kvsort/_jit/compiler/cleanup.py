"""Freeing a kernel's scratch when it fails.

Numba raises an exception by returning an error status at once, which skips any later `release`.
So a function remembers what each of its `allocate`s last returned, forgets that on `release`, and
frees the rest wherever it returns an error: its own, or one passed on from a callee.
"""

from typing import Any

from llvmlite import ir
from numba import TypingError
from numba.core import callconv, cgutils

from kvsort._jit.dialect.span import call_llvm

_NULL = cgutils.voidptr_t(None)


def _calls(function: Any, name: str) -> list[Any]:
    instructions = (each for block in function.blocks for each in block.instructions)
    return [i for i in instructions if isinstance(i, ir.CallInstr) and i.callee.name == name]


def free_on_failure(function: Any) -> None:
    """Add that bookkeeping to a lowered LLVM function. The optimiser keeps it in registers."""
    allocations, releases = _calls(function, "malloc"), _calls(function, "free")
    if not allocations:
        if releases:  # The owner would not know, and could free it again.
            raise TypingError("a span must be released by the function that allocated it")
        return
    builder = ir.IRBuilder()
    builder.position_at_start(function.entry_basic_block)
    slots = [builder.alloca(_NULL.type) for _ in allocations]
    for slot in slots:
        builder.store(_NULL, slot)

    for allocation, slot in zip(allocations, slots, strict=True):
        builder.position_after(allocation)
        # A buffer that fails to grow in a loop still holds its previous allocation.
        failed = cgutils.is_null(builder, allocation)
        builder.store(builder.select(failed, builder.load(slot), allocation), slot)

    for release in releases:
        builder.position_before(release)
        for slot in slots:
            held = builder.load(slot)
            is_released = builder.icmp_unsigned("==", held, release.args[0])
            builder.store(builder.select(is_released, _NULL, held), slot)

    for block in function.blocks:
        end = block.terminator
        if isinstance(end, ir.Ret) and not _is_success(end.return_value):
            builder.position_before(end)
            for slot in slots:
                call_llvm(builder, "free", ir.VoidType(), builder.load(slot))


def _is_success(status: Any) -> bool:
    """A `return` statement gives a constant. A callee's status is returned only if it failed."""
    return isinstance(status, ir.Constant) and status in (
        callconv.RETCODE_OK,
        callconv.RETCODE_NONE,
    )
