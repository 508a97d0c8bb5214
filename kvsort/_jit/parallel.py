"""`@parallel`, above `@kernel` or `@driver`: threads share a range of work.

Waking a thread and passing the GIL to and fro would cost each step as much as sorting 15,000 keys.
So a kernel's caller and its helpers form a *team*, as in OpenMP, which takes its pieces of work in
compiled code. The team's state is one small array that all of them share.
"""

import sys
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, cast

import numpy as np
from llvmlite import ir
from numba import types

from kvsort._host.threads import Team, run_ranges, run_with_team
from kvsort._jit.compiler.entry import MIN_ITEMS_TO_RELEASE_THE_GIL
from kvsort._jit.declare import (
    bind,
    compilations_of,
    inline,
    kernel,
    parameter_names,
    routine,
    written_out,
)
from kvsort._jit.dialect.atomics import atomic_exchange, atomic_load, fetch_add
from kvsort._jit.dialect.foreign import bytes_at, call_address
from kvsort._jit.dialect.intrinsic import intrinsic
from kvsort._jit.dialect.scalar import chunk_range, least, most
from kvsort._jit.dialect.span import Span, Span64, as_items, call_llvm
from kvsort._jit.target import REGISTER_LANES

Arguments = ParamSpec("Arguments")

# A turn of waiting offers the CPU to other threads, and takes a microsecond or two. This many
# outlast the Python between two steps, or two calls, and cost a few wake-ups' worth of time.
TURNS_BEFORE_SLEEP = 100
_NAP_MICROSECONDS = 20
# Pauses leave a core to its other hardware thread, which system calls do not.
_PAUSES = 32

# The items of a team's shared state. The first is where a kernel's entry finds `_fork_and_join`.
(
    _FORK_AND_JOIN,
    _HELPERS,
    _PIECES,
    _RUN,
    _ARGUMENTS,
    _TOTAL,
    _NEXT_PIECE,
    _OPENINGS,
    _BUSY,
    _SIZE,
) = range(10)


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
def _take_pieces(shared: Span) -> None:
    while True:
        piece = fetch_add(shared, _NEXT_PIECE, 1)
        if piece >= shared[_PIECES]:
            return
        start, stop = chunk_range(piece, shared[_PIECES], shared[_TOTAL])
        call_address(shared[_RUN], shared[_ARGUMENTS], start, stop)


@routine
def _fork_and_join(place: int, run: int, arguments: int, total: int) -> None:
    """Invite helpers, work, and wait for those who joined, since they read this stack."""
    shared, turns = as_items(bytes_at(place, 8 * _SIZE), 64), 0
    shared[_RUN], shared[_ARGUMENTS], shared[_TOTAL] = run, arguments, total
    shared[_PIECES], shared[_NEXT_PIECE] = least(shared[_PIECES], total), 0
    shared[_BUSY] = shared[_HELPERS]
    atomic_exchange(shared, _OPENINGS, shared[_HELPERS])
    _take_pieces(shared)
    untaken = most(atomic_exchange(shared, _OPENINGS, 0), 0)
    while atomic_load(shared, _BUSY) > untaken:
        turns += 1
        _wait(turns > TURNS_BEFORE_SLEEP)


@kernel
def _await_work(shared: Span64, patience: int) -> None:
    """Join each step that has an opening, until none has come for that many turns."""
    turns = 0
    while turns < patience:
        if atomic_load(shared, _OPENINGS) > 0 and fetch_add(shared, _OPENINGS, -1) > 0:
            _take_pieces(shared)
            fetch_add(shared, _BUSY, -1)
            turns = 0
        turns += 1
        _wait(False)


class CompiledTeam(Team):
    def __init__(self) -> None:
        super().__init__()
        fork_and_join = compilations_of(_fork_and_join).get((types.int64,) * 4).result
        # An entry keeps the GIL unless it is given many items.
        self.array = np.zeros(MIN_ITEMS_TO_RELEASE_THE_GIL, np.int64)
        self.items, self.start = self.array.data, ~self.array.ctypes.data
        self.items[_FORK_AND_JOIN] = fork_and_join.library.get_pointer_to_function(
            fork_and_join.fndesc.llvm_func_name
        )
        _await_work(self.array, 0)  # Compiled here, where a failure has someone to reach.

    def offer(self, openings: int, pieces: int) -> int:
        self.items[_HELPERS], self.items[_PIECES] = openings, pieces
        return self.start

    def await_work(self) -> None:
        _await_work(self.array, TURNS_BEFORE_SLEEP)


def _run_kernel(entry: Callable[..., None], total: int, threads: int, rest: Any) -> None:
    run_with_team(CompiledTeam, entry, total, threads, rest)


class Parallel(Protocol[Arguments]):
    """A function whose first two parameters are the start and the stop of a range of work."""

    def __call__(
        self, start: int, stop: int, /, *others: Arguments.args, **keywords: Arguments.kwargs
    ) -> None: ...

    def in_parallel(
        self, threads: int, total: int, /, *others: Arguments.args, **keywords: Arguments.kwargs
    ) -> None:
        """Cover `range(total)` with calls on up to `threads` threads. Compiled callers use one."""


def parallel(function: Callable[Concatenate[int, int, Arguments], None]) -> Parallel[Arguments]:
    """Add the method `in_parallel` to a kernel or a driver, which is otherwise called as before."""
    threads, total, *others = parameter_names(function)
    compilations_of(function).is_ranged = True
    as_driver = "", {"_callee": function, "_run": run_ranges}
    lookup, scope = getattr(function, "lookup", as_driver)
    rest = "".join(f"{name}, " for name in others)
    alone, shared = f"_callee(0, {total}, {rest})", f"_run(_callee, {total}, {threads}, ({rest}))"
    result = f"{alone} if {threads} == 1 else {shared}"
    call = written_out(function, lookup, result, {"_run": _run_kernel} | scope)
    vars(function)["in_parallel"] = bind(call, compilations_of(function), ranged=True)
    return cast(Parallel[Arguments], function)
