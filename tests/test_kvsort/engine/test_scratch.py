"""Scratch that kernels allocate is freed exactly once, however they end."""

import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from kvsort._jit.declare import inline, kernel, routine
from kvsort._jit.dialect.foreign import address_of
from kvsort._jit.dialect.span import Span, Span64, allocate, release

# The C library maps blocks this large one by one, so a leak shows in the address space at once.
LARGE, TOO_LARGE = 1 << 28, 1 << 60


@routine
def allocate_in_a_callee(size: int, seen: Span) -> None:
    scratch = allocate(size, 8)
    seen[0] = address_of(scratch)  # Or the allocation would be optimized away.
    release(scratch)


@inline
def allocate_inline(sizes: Span, seen: Span) -> None:
    scratch = allocate(sizes[0], 8)
    seen[1] = address_of(scratch)
    allocate_in_a_callee(sizes[1], seen)
    release(scratch)


@kernel
def allocate_in_every_way(sizes: Span64, seen: Span64) -> None:
    early, growing = allocate(sizes[2], 8), allocate(sizes[3], 8)
    seen[2], seen[3] = address_of(early), address_of(growing)
    release(early)
    for step in range(4, sizes.size):
        larger = allocate(sizes[step], 8)
        seen[step] = address_of(larger)
        release(growing)
        growing = larger
    allocate_inline(sizes, seen)
    release(growing)


@kernel
def release_a_callers_span(span: Span64) -> None:
    release(span)


def address_space():
    return int(Path("/proc/self/status").read_text().split("VmSize:")[1].split()[0]) * 1024


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("failing", range(7))
def test_whichever_allocation_fails_the_others_are_freed(failing):
    sizes, seen = np.full(7, LARGE), np.zeros(7, np.int64)
    allocate_in_every_way(sizes, seen)
    assert seen.all()
    sizes[failing], before = TOO_LARGE, address_space()
    with pytest.raises(MemoryError):
        allocate_in_every_way(sizes, seen)
    assert address_space() - before < LARGE


def test_only_the_function_that_allocated_may_release():
    with pytest.raises(numba.TypingError, match="released by the function that allocated"):
        release_a_callers_span(np.zeros(1))
