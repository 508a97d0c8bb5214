"""What the tests share: chiefly, ways to put the registries under contention."""

import contextlib
import io
import os
import pickle
import random
import signal
import subprocess
import sys
import threading
import time
import traceback
import tracemalloc
import warnings
from concurrent.futures import Future
from pathlib import Path

from hypothesis import HealthCheck, settings

# Only ever reached by a test that has failed by hanging.
PATIENCE = 60
QUICK = settings(
    max_examples=40,
    stateful_step_count=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def state_of(registry):
    """Equal for equal states."""
    return registry.__getstate__()


def round_trip(thing, protocol=pickle.DEFAULT_PROTOCOL):
    return pickle.loads(pickle.dumps(thing, protocol))


def peak_memory(function):
    """Return the most bytes that Python and NumPy held for `function` at once."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def start(function):
    """Run `function` on a thread that cannot keep a failed test run alive."""
    future = Future()

    def run():
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def together(*functions):
    """Run each on its own thread, handing over at random lines of the registries' code.

    The GIL seldom changes hands inside a short method, which would hide a missing lock.
    """
    barrier = threading.Barrier(len(functions))

    def run(seed, function):
        coin = random.Random(seed)

        def trace(frame, event, argument):
            if not frame.f_globals.get("__name__", "").startswith("registries"):
                return None
            if coin.random() < 0.3:
                time.sleep(1e-6)
            return trace

        barrier.wait(PATIENCE)
        sys.settrace(trace)
        return function()

    futures = [start(lambda job=job: run(*job)) for job in enumerate(functions)]
    return [future.result(PATIENCE) for future in futures]


@contextlib.contextmanager
def paused_in(method, line, call):
    """Hold a thread that runs `call` at its `line`-th line in `method`; yield if it got there."""
    stopped, resume = Future(), threading.Event()
    lines = iter(range(sys.maxsize))

    def trace(frame, event, argument):
        if frame.f_code is not method.__code__:
            return None
        if event == "line" and next(lines) == line:
            stopped.set_result(True)
            resume.wait(PATIENCE)
        return trace

    def run():
        sys.settrace(trace)
        try:
            call()
        finally:
            if not stopped.done():
                stopped.set_result(False)

    thread = start(run)
    try:
        yield stopped.result(PATIENCE)
    finally:
        resume.set()
        thread.result(PATIENCE)


def passes_in_child(check):
    """Fork, and say whether `check` returned there without raising or hanging."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Forking with threads alive is the point.
        child = os.fork()
    if child == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(PATIENCE // 4)
            check()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


class Terminal(io.StringIO):
    def isatty(self):
        return True


def error_without(library, expression):
    """Return the last line that a program prints to standard error if `library` is absent."""
    script = f"import sys; sys.modules[{library!r}] = None; import registries; {expression}"
    command, root = [sys.executable, "-c", script], Path(__file__).parents[2]
    return subprocess.run(command, cwd=root, capture_output=True, text=True).stderr.splitlines()[-1]
