"""How many threads a call may use, and the pool that lends them.

Numba's `parallel=True` is not an option for a library: depending on a process-wide setting, it
aborts when two Python threads call in, or kills forked children.
"""

import abc
import functools
import os
import queue
import sys
import threading
from collections.abc import Callable
from typing import Any

from kvsort._host import limits

# More pieces than threads, so that a thread that starts late or is descheduled delays little.
# Each piece of a driver costs a few microseconds under the GIL.
PIECES_PER_THREAD = 8


def usable_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _in_dask_worker() -> bool:
    worker = sys.modules.get("distributed.worker")
    return hasattr(getattr(worker, "thread_state", None), "execution_state")


def default_threads() -> int:
    """The most threads that a call uses unless it says otherwise."""
    if _in_dask_worker():
        return 1  # Dask already runs a task on every core that it was given.
    # joblib sets this in its worker processes, to their share of the cores.
    setting = os.environ.get("NUMBA_NUM_THREADS", "")
    share = max(int(setting), 1) if setting.isdecimal() else sys.maxsize
    return min(share, limits.cpu_quota(), usable_cpus())


class _Job:
    """Tasks that threads take one at a time, until none is left or one has failed."""

    def __init__(self, task: Callable[[int], object], count: int) -> None:
        self.task: Callable[[int], object] | None = task
        self.numbers = iter(range(count))
        self.failure: BaseException | None = None
        self.lock = threading.Lock()

    def work(self) -> None:
        try:
            while (task := self.task) is not None:
                with self.lock:
                    number = next(self.numbers, None)
                if number is None:
                    break
                task(number)
        except BaseException as error:
            self.failure = self.failure or error
            self.task = None

    def help(self, working: threading.Lock) -> None:
        with working:
            self.work()


class Team(abc.ABC):
    """Helpers that stay with a caller from one step to the next, outside the interpreter."""

    def __init__(self) -> None:
        self.size = 0
        # A helper that is leaving as a step begins still counts for it, so it must look again.
        self.looks_owed = 0
        self.lock = threading.Lock()

    @abc.abstractmethod
    def offer(self, openings: int, pieces: int) -> int:
        """Prepare a step, and return what its kernel takes in place of a start."""

    @abc.abstractmethod
    def await_work(self) -> None:
        """Take part in steps, until none has come for a while."""

    def help(self) -> None:
        while True:
            self.await_work()
            with self.lock:
                if not self.looks_owed:
                    self.size -= 1
                    return
                self.looks_owed -= 1


class _Pool:
    """Daemon threads that help callers. A caller never waits for one that has not begun.

    So a call finishes even if no helper ever comes: when all are busy, or at interpreter exit.
    """

    def __init__(self) -> None:
        self.requests: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self.size = 0
        self.growing = threading.Lock()
        self.callers: set[_Job | Team] = set()
        self.idle_teams: list[Any] = []

    def helpers_for(self, caller: _Job | Team, threads: int) -> int:
        self.callers.add(caller)
        if len(self.callers) == 1 and threads - 1 <= self.size:
            return threads - 1
        # Other callers occupy cores too, and helpers beside them would only oversubscribe.
        wanted = max(min(threads - 1, usable_cpus() - len(self.callers)), 0)
        self.grow(wanted)
        return min(wanted, self.size)

    def grow(self, size: int) -> None:
        with self.growing:
            if self.size < size:
                size = min(size, limits.affordable_helpers(self.size))
            while self.size < size and not sys.is_finalizing():
                try:
                    threading.Thread(target=self.serve, name="kvsort", daemon=True).start()
                except RuntimeError:  # The interpreter is exiting, or the system is out of threads.
                    return
                self.size += 1

    def serve(self) -> None:
        while True:
            self.requests.get()()


_pool = _Pool()


def _forget_pool() -> None:
    global _pool
    _pool = _Pool()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_pool)


def run_tasks(task: Callable[[int], object], count: int, threads: int) -> None:
    """Call `task(0)` to `task(count - 1)` on up to `threads` threads, the caller's among them.

    Whether this returns or raises, no task is still running.
    """
    pool, job = _pool, _Job(task, count)
    helpers: list[threading.Lock] = []
    try:
        for _ in range(pool.helpers_for(job, min(threads, count))):
            helpers.append(threading.Lock())
            pool.requests.put(functools.partial(job.help, helpers[-1]))
        job.work()
    finally:
        job.task = None
        while True:
            try:
                pool.callers.discard(job)
                for working in helpers:
                    with working:
                        pass
                break
            except BaseException as interruption:  # Ctrl-C must wait for the helpers as well.
                job.failure = job.failure or interruption
    if job.failure is not None:
        try:
            raise job.failure
        finally:
            job.failure = None  # The traceback holds the job: a cycle would keep big arrays alive.


def run_with_team(
    kind: type[Team], entry: Callable[..., None], total: int, threads: int, rest: tuple[Any, ...]
) -> None:
    """As `run_ranges`, for a kernel's entry, which waits for the helpers that join it."""
    if total <= 1:
        entry(0, total, *rest)
        return
    pool = _pool
    try:
        team = pool.idle_teams.pop()
    except IndexError:
        team = None
    team = team or kind()
    try:
        helpers = pool.helpers_for(team, threads if threads < total else total)
        with team.lock:
            team.looks_owed = helpers
            while team.size < helpers:
                team.size += 1
                pool.requests.put(team.help)
        entry(team.offer(helpers, threads * PIECES_PER_THREAD), total, *rest)
    finally:
        team.looks_owed = 0
        pool.callers.discard(team)
    pool.idle_teams.append(team)  # After Ctrl-C its size may be wrong, so it is then dropped.


def run_ranges(
    function: Callable[..., object], total: int, threads: int, arguments: tuple[Any, ...]
) -> None:
    """Call `function(start, stop, *arguments)` on ranges that together make up `range(total)`."""
    if total <= 1:
        function(0, total, *arguments)
        return
    pieces = min(total, threads * PIECES_PER_THREAD)

    def run_piece(piece: int) -> None:
        function(total * piece // pieces, total * (piece + 1) // pieces, *arguments)

    run_tasks(run_piece, pieces, threads)
