"""`@parallel`, above `@kernel` or `@driver`: threads share a range of work.

Waking a thread and passing the GIL to and fro would cost each step as much as sorting 15,000 keys.
So a kernel's caller and its helpers meet at a *board*, and take their pieces in compiled code.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from kvsort._host.threads import Crew, run_ranges, run_with_crew
from kvsort._jit.compiler.entry import MIN_ITEMS_TO_RELEASE_THE_GIL
from kvsort._jit.declare import (
    Function,
    bind,
    compilations_of,
    inline,
    kernel,
    parameter_names,
    routine,
    written_out,
)
from kvsort._jit.dialect.atomics import add_at_once, read_at_once, swap_at_once
from kvsort._jit.dialect.foreign import bytes_at, call_address
from kvsort._jit.dialect.intrinsic import intrinsic
from kvsort._jit.dialect.scalar import chunk_range, least, most
from kvsort._jit.dialect.span import Span, Span64, as_items, call_llvm
from kvsort._jit.target import REGISTER_LANES

# A turn of waiting offers the CPU to other threads, and takes a microsecond or two. This many
# outlast the Python between two steps, or two calls, and cost a few wake-ups' worth of time.
TURNS_BEFORE_SLEEP = 100
_NAP_MICROSECONDS = 20
# Pauses leave a core to its other hardware thread, which system calls do not.
_PAUSES = 32

# A board's items. The first is where a kernel's entry finds `_lead`.
_LEAD, _HELPERS, _PIECES, _RUN, _ARGUMENTS, _TOTAL, _NEXT_PIECE, _SEATS, _BUSY, _SIZE = range(10)


@intrinsic
def _wait(typing: Any, is_long: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number = ir.IntType(32)
        for _ in range(_PAUSES if REGISTER_LANES >= 8 else 0):  # Only x86 has such registers.
            call_llvm(builder, "llvm.x86.sse2.pause", ir.VoidType())
        if sys.platform == "win32":
            call_llvm(builder, "SwitchToThread", number)
        else:
            with builder.if_else(arguments[0]) as (long, short):
                with long:
                    call_llvm(builder, "usleep", number, number(_NAP_MICROSECONDS))
                with short:
                    call_llvm(builder, "sched_yield", number)
        return context.get_dummy_value()

    return types.none(types.boolean), generate


@inline
def _take_pieces(board: Span) -> None:
    while True:
        piece = add_at_once(board, _NEXT_PIECE, 1)
        if piece >= board[_PIECES]:
            return
        start, stop = chunk_range(piece, board[_PIECES], board[_TOTAL])
        call_address(board[_RUN], board[_ARGUMENTS], start, stop)


@routine
def _lead(place: int, run: int, arguments: int, total: int) -> None:
    """Offer seats, work, and wait for those who took one: the arguments are on this stack."""
    board, turns = as_items(bytes_at(place, 8 * _SIZE), 64), 0
    board[_RUN], board[_ARGUMENTS], board[_TOTAL] = run, arguments, total
    board[_PIECES], board[_NEXT_PIECE] = least(board[_PIECES], total), 0
    board[_BUSY] = board[_HELPERS]
    swap_at_once(board, _SEATS, board[_HELPERS])
    _take_pieces(board)
    empty_seats = most(swap_at_once(board, _SEATS, 0), 0)
    while read_at_once(board, _BUSY) > empty_seats:
        turns += 1
        _wait(turns > TURNS_BEFORE_SLEEP)


@kernel
def _follow(board: Span64, patience: int) -> None:
    """Take a seat whenever one is offered, until none has been for that many turns."""
    turns = 0
    while turns < patience:
        if read_at_once(board, _SEATS) > 0 and add_at_once(board, _SEATS, -1) > 0:
            _take_pieces(board)
            add_at_once(board, _BUSY, -1)
            turns = 0
        turns += 1
        _wait(False)


class Board(Crew):
    def __init__(self) -> None:
        super().__init__()
        lead = compilations_of(_lead).get((types.int64,) * 4).result
        # An entry keeps the GIL unless it is given many items.
        self.array = np.zeros(MIN_ITEMS_TO_RELEASE_THE_GIL, np.int64)
        self.items, self.start = self.array.data, ~self.array.ctypes.data
        self.items[_LEAD] = lead.library.get_pointer_to_function(lead.fndesc.llvm_func_name)
        _follow(self.array, 0)  # Compiled here, where a failure has someone to reach.

    def offer(self, seats: int, pieces: int) -> int:
        self.items[_HELPERS], self.items[_PIECES] = seats, pieces
        return self.start

    def follow(self) -> None:
        _follow(self.array, TURNS_BEFORE_SLEEP)


def _run_kernel(entry: Callable[..., None], total: int, threads: int, rest: Any) -> None:
    run_with_crew(Board, entry, total, threads, rest)


def parallel(function: Function) -> Function:
    """Turn `function(start, stop, ...)` into `function(threads, total, ...)`.

    From Python, threads take pieces of `range(total)`. Compiled callers run it all themselves.
    """
    threads, total, *others = parameter_names(function)
    compilations_of(function).is_ranged = True
    as_driver = "", {"_callee": function, "_run": run_ranges}
    lookup, scope = getattr(function, "lookup", as_driver)
    rest = "".join(f"{name}, " for name in others)
    alone, shared = f"_callee(0, {total}, {rest})", f"_run(_callee, {total}, {threads}, ({rest}))"
    result = f"{alone} if {threads} == 1 else {shared}"
    call = written_out(function, lookup, result, {"_run": _run_kernel} | scope)
    return bind(call, compilations_of(function), ranged=True)
