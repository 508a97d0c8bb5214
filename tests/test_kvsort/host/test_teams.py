"""Threads that share a kernel's pieces in compiled code."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from kvsort._host import threads as host
from kvsort._jit.declare import kernel
from kvsort._jit.dialect.atomics import atomic_load, fetch_add
from kvsort._jit.dialect.foreign import address_of
from kvsort._jit.dialect.span import Span64, allocate, release
from kvsort._jit.parallel import parallel


@parallel
@kernel
def visit(start: int, stop: int, visits: Span64) -> None:
    for i in range(start, stop):
        fetch_add(visits, i, 1)


@parallel
@kernel
def meet_and_allocate(start: int, stop: int, arrived: Span64, sizes: Span64) -> None:
    """Every piece waits for the others, so each has a thread of its own."""
    turn = fetch_add(arrived, 0, 1)
    while atomic_load(arrived, 0) < sizes.size:
        pass
    scratch = allocate(sizes[turn], 8)
    fetch_add(arrived, 1, 1)
    arrived[2] = address_of(scratch)  # Or the allocation would be optimized away.
    release(scratch)


@pytest.mark.parametrize("total", [0, 1, 2, 7, 100, 100_003])
def test_each_number_is_visited_once_by_the_time_a_call_returns(threads, total):
    visits = np.zeros(total, np.int64)
    for count in range(1, 200):
        visit.in_parallel(threads, total, visits)
        assert (visits == count).all()


def test_callers_at_once_keep_their_steps_apart(monkeypatch):
    monkeypatch.setattr(host, "usable_cpus", lambda: 8)

    def call(total):
        visits = np.zeros(total, np.int64)
        for _ in range(300):
            visit.in_parallel(3, total, visits)
        return set(visits)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(20_000, 20_008))) == [{300}] * 8


@pytest.mark.parametrize("sizes", [[1 << 60, 1], [1, 1 << 60]])
def test_either_threads_failure_is_the_calls(monkeypatch, sizes):
    monkeypatch.setattr(host, "usable_cpus", lambda: 2)
    # With so many items, the call releases the GIL.
    arrived = np.zeros(1 << 20, np.int64)
    with pytest.raises(MemoryError):
        meet_and_allocate.in_parallel(2, 2, arrived, np.int64(sizes))
    assert arrived[:2].tolist() == [2, 1]


def test_helpers_go_back_to_sleep(monkeypatch):
    monkeypatch.setattr(host, "usable_cpus", lambda: 4)
    visit.in_parallel(4, 99, np.zeros(99, np.int64))
    deadline = time.monotonic() + 60  # This only turns a hang into a failure.
    while any(team.size for team in host._pool.idle_teams):
        assert time.monotonic() < deadline
        time.sleep(0.001)
    assert host._pool.idle_teams
