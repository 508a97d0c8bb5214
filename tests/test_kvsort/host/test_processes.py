"""Living in other people's processes: their threads, forks, exits, signals and memory limits."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest

import kvsort
from kvsort._host import threads as _threads
from kvsort._keys.options import thread_limit
from tests.test_kvsort.support import LONG, THREADED, run_script

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals or /proc")

# Scripts get helpers even on a machine with one CPU.
PRELUDE = f"""
    import os, signal, threading, time
    from kvsort._host import threads as _threads
    _threads.usable_cpus = lambda: 4
    keys = np.random.default_rng(0).standard_normal({THREADED}, np.float32)
    expected = np.argsort(keys, kind="stable")

    def sorts_well():
        return np.array_equal(kvsort.argsort(keys), expected)
"""


def run_with_keys(script):
    return run_script(PRELUDE + script.replace("\n        ", "\n    "), NUMBA_NUM_THREADS=None)


def test_sixteen_calling_threads_from_the_first_call_on():
    assert run_with_keys("""
        from concurrent.futures import ThreadPoolExecutor
        barrier = threading.Barrier(16)

        def work(number):
            barrier.wait()
            mine = keys[: keys.size >> number % 8 * 2]
            order = np.argsort(mine, kind="stable")
            return all(np.array_equal(kvsort.argsort(mine), order) for _ in range(10))

        with ThreadPoolExecutor(16) as pool:
            print(all(pool.map(work, range(16))))
        print(sum(thread.name == "kvsort" for thread in threading.enumerate()) <= 3)
    """) == ["True", "True"]


@linux_only
def test_fork_while_another_thread_loads_kernels_and_sorts():
    assert (
        run_with_keys("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)  # About forking beside threads.
        kvsort.argsort([2, 1])
        done = threading.Event()

        def keep_sorting():
            while not done.is_set():
                sorts_well()

        threading.Thread(target=keep_sorting).start()
        for _ in range(4):
            if not (child := os.fork()):
                right = sorts_well()
                os._exit(not (right and any(t.name == "kvsort" for t in threading.enumerate())))
            print(os.waitpid(child, 0)[1], flush=True)
        done.set()
    """)
        == ["0"] * 4
    )


@pytest.mark.parametrize("before", ["", "sorts_well()"])
def test_calls_during_interpreter_exit(before):
    assert run_with_keys(f"""
        import atexit
        atexit.register(lambda: print(sorts_well()))
        {before}
    """) == ["True"]


def test_exit_while_a_daemon_thread_sorts():
    assert run_with_keys("""
        print(sorts_well())
        threading.Thread(target=lambda: all(iter(sorts_well, None)), daemon=True).start()
        time.sleep(0.05)
    """) == ["True"]


@linux_only
def test_ctrl_c_at_any_moment_leaves_every_pair():
    assert run_with_keys("""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
        kvsort.sort([2, 1])  # Imports are done, but most kernels have yet to load.
        whole = True
        for delay in np.geomspace(1e-5, 0.05, 80):
            mine, values = keys.copy(), np.arange(keys.size, dtype=np.int32)
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                while True:
                    kvsort.sort_by_key(mine, values, inplace=True)
            except KeyboardInterrupt:
                whole &= np.array_equal(keys[values], mine)
                whole &= bool((np.bincount(values) == 1).all())
        print(whole, sorts_well(), len(_threads._pool.callers))
    """) == ["True True 0"]


@linux_only
def test_no_helper_works_on_after_ctrl_c():
    assert run_with_keys("""
        began, running = threading.Event(), set()

        def task(number):
            if threading.current_thread() is threading.main_thread():
                began.wait()
                raise KeyboardInterrupt
            running.add(number)
            began.set()
            time.sleep(0.2)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)  # A second press.
            time.sleep(0.2)
            running.remove(number)

        try:
            _threads.run_tasks(task, 100, 2)
        except KeyboardInterrupt:
            print(running)
    """) == ["set()"]


@linux_only
def test_running_out_of_memory_at_any_step_leaves_every_pair():
    assert run_with_keys("""
        import resource
        keys = np.tile(keys, 4)
        kvsort.sort_by_key(keys, keys)
        outcomes, unlimited = set(), resource.getrlimit(resource.RLIMIT_AS)
        # The system allocator's spare memory would hide the limit from the first attempts.
        for megabytes in range(0, 100, 2):
            mine, values = keys.copy(), np.arange(keys.size, dtype=np.int32)
            with open("/proc/self/statm") as sizes:
                used = int(sizes.read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + (megabytes << 20), unlimited[1]))
            try:
                kvsort.sort_by_key(mine, values, inplace=True)
                outcome = "sorted"
            except MemoryError:
                outcome = "refused"
            resource.setrlimit(resource.RLIMIT_AS, unlimited)
            assert np.array_equal(keys[values], mine) and (np.bincount(values) == 1).all()
            outcomes.add(outcome)
        print(*sorted(outcomes))
    """) == ["refused sorted"]


def test_a_helpers_failure_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(_threads, "usable_cpus", lambda: 2)
    caller, failed = threading.current_thread(), threading.Event()

    def task(number):
        if threading.current_thread() is caller:
            assert failed.wait(60)
        else:
            failed.set()
            raise MemoryError

    with pytest.raises(MemoryError):
        _threads.run_tasks(task, 2, 2)


def test_which_calls_start_threads():
    assert run_with_keys("""
        kvsort.argsort(keys[:50_000].reshape(100, -1))
        kvsort.argsort(keys, threads=1)
        os.environ["NUMBA_NUM_THREADS"] = "1"
        kvsort.argsort(keys)
        print(threading.active_count())
        kvsort.argsort(keys, threads=2)
        print(threading.active_count())
    """) == ["1", "2"]


def test_joblib_workers_share_the_cpus(monkeypatch):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    cpus = _threads.usable_cpus()
    limits = joblib.Parallel(2)(joblib.delayed(thread_limit)(None) for _ in range(2))
    assert max(limits) <= max(cpus // 2, 1)


def test_busy_callers_get_no_helpers(monkeypatch):
    monkeypatch.setattr(_threads, "usable_cpus", lambda: 2)
    entered, leave, workers = threading.Event(), threading.Event(), set()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(_threads.run_tasks, lambda _: (entered.set(), leave.wait(60)), 1, 1)
        assert entered.wait(60)
        _threads.run_tasks(lambda _: (workers.add(threading.get_ident()), leave.wait(0.01)), 9, 2)
        leave.set()
    assert workers == {threading.get_ident()}


@pytest.mark.parametrize("size", [LONG, THREADED])
@pytest.mark.parametrize("dtype", ["u1", "f4", "i8"])
def test_keys_that_change_during_the_call_do_not_crash(rng, dtype, size):
    versions = rng.integers(0, 256, (2, size * np.dtype(dtype).itemsize), np.uint8).view(dtype)
    versions[1].sort()
    keys, places, stop = versions[0].copy(), np.arange(size), threading.Event()

    def scribble():
        while not stop.is_set():
            keys[:] = versions[0]
            keys[:] = versions[1]

    with ThreadPoolExecutor(1) as pool:
        pool.submit(scribble)
        try:
            # Ranks and payloads are addressed by these positions, so each must be a real one.
            wrong = sum((np.sort(kvsort.argsort(keys)) != places).any() for _ in range(30))
        finally:
            stop.set()
    assert not wrong


@linux_only
@pytest.mark.parametrize(
    "call",
    ["kvsort.sort([2, 1])[0]", "Calibrator().observe('x', [1.0]) or 1"],
    ids=["sort", "observe"],
)
def test_fork_while_another_thread_imports_numba(call):
    assert run_script(f"""
        import os, signal, sys, threading, time, warnings
        from registries import Calibrator
        warnings.simplefilter("ignore", DeprecationWarning)  # About forking beside threads.
        threading.Thread(target=lambda: {call}).start()
        while "numba" not in sys.modules:
            time.sleep(0.001)
        if not (child := os.fork()):
            signal.alarm(300)
            os._exit({call})
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """) == ["1"]


def test_threads_with_small_stacks_from_the_first_call_on(tmp_path):
    script = """
        import threading
        threading.stack_size(64 * 1024)
        keys = np.random.default_rng(0).standard_normal(600_000)

        def work():
            for each in keys, keys.reshape(-1, 100), keys.reshape(-1, 1000).astype("f4"):
                order = np.argsort(each, kind="stable")
                print(np.array_equal(kvsort.argsort(each), order), end=" ")
                print(np.array_equal(kvsort.sort(each), np.sort(each)))

        threading.Thread(target=work).start()
    """
    assert run_script(script, NUMBA_CACHE_DIR=tmp_path) == ["True True"] * 3
