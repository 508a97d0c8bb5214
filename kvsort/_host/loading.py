"""Importing and compiling on first use, safely beside forks and on threads with little stack."""

import contextlib
import functools
import importlib
import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")

# What a main thread has on Linux. Imports nest deeply, and LLVM recurses.
ROOMY_STACK_BYTES = 8 << 20
_ROOMY_NAME = "kvsort loader"
_FORK_RETRY_SECONDS = 0.01

# A child forked in the middle of another thread's import or compilation would wait for it for ever.
_importing = threading.RLock()
_compiler_locks: list[Any] = []
_resizing = threading.Lock()


def _hold_for_fork() -> None:
    # A thread that is compiling may need to import, so never wait for it with both locks.
    while _importing.acquire() and not all(
        lock.acquire(timeout=_FORK_RETRY_SECONDS) for lock in _compiler_locks
    ):
        _importing.release()
    _resizing.acquire()


def _release_after_fork() -> None:
    for lock in _resizing, *_compiler_locks, _importing:
        lock.release()


# Numba's import needs this module and `logging`. The first refuses to load once the interpreter is
# exiting, which would stop a first sort in an `atexit` function. And both take locks before a fork,
# which must come after our wait: handlers run in the reverse of the order that they were added in.
with contextlib.suppress(RuntimeError):
    importlib.import_module("concurrent.futures.thread")

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_hold_for_fork,
        after_in_parent=_release_after_fork,
        after_in_child=_release_after_fork,
    )


def guard_compiler(lock: Any) -> None:
    """Make forks wait for Numba's reentrant lock. It is only known once Numba is imported."""
    with _importing:
        _compiler_locks[:] = [lock]


def with_room(function: Callable[[], Result]) -> Result:
    """Call `function` on a large stack: that of any thread but the main one may be tiny."""
    current = threading.current_thread()
    compiling = any(lock._is_owned() for lock in _compiler_locks)
    if compiling or current is threading.main_thread() or current.name == _ROOMY_NAME:
        return function()
    results, failures = [], []

    def work() -> None:
        try:
            results.append(function())
        except BaseException as error:
            failures.append(error)

    thread = threading.Thread(target=work, name=_ROOMY_NAME)
    with _resizing:
        usual = threading.stack_size(ROOMY_STACK_BYTES)
        try:
            thread.start()
        except RuntimeError:  # The interpreter is exiting, or the system is out of threads.
            pass
        finally:
            threading.stack_size(usual)
    if thread.ident is None:
        return function()
    thread.join()
    if failures:
        raise failures.pop()
    return results[0]


@functools.cache
def load(module: str) -> Any:
    """Import a module that was left until it is needed."""

    def guarded() -> Any:
        with _importing:
            return importlib.import_module(module)

    return with_room(guarded)
