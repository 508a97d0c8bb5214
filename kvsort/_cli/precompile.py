"""Filling the compile cache ahead of time, by running the warm-ups in several processes."""

import functools
import importlib
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from kvsort._cli.warm_ups import STEPS
from kvsort._cli.worker import Compiled, writable_directory
from kvsort._host.threads import default_threads
from kvsort._jit.compiler.compilation import Compilations, Reference
from kvsort._jit.target import TARGET, Target


def _run_step(step: Callable[[], None], target: Target) -> tuple[float, Compiled]:
    """In a new process, since Numba compiles under one lock, and for one target."""
    start, path = time.perf_counter(), os.pathsep.join(map(os.path.abspath, sys.path))
    settings = {"NUMBA_CPU_NAME": target[0], "NUMBA_CPU_FEATURES": target[1], "PYTHONPATH": path}
    worker = subprocess.run(
        [sys.executable, "-P", "-m", "kvsort._cli.worker"],
        input=pickle.dumps(step),
        capture_output=True,
        env=os.environ | settings,
    )
    if worker.returncode:
        errors = worker.stderr.decode(errors="replace")
        raise ChildProcessError(f"compiling ended with status {worker.returncode}\n{errors}")
    return time.perf_counter() - start, pickle.loads(worker.stdout)


def _run_steps(steps: Iterable[Callable[[], None]], target: Target) -> list[Compiled]:
    """Run one step for each of `STEPS`, whose labels show the progress."""
    print(f"Compiling for {target[0]} into {writable_directory().parent}", flush=True)
    results: list[Compiled] = []
    pool = ThreadPoolExecutor(default_threads())
    try:
        outcomes = pool.map(functools.partial(_run_step, target=target), steps)
        for label, (seconds, compiled) in zip(STEPS, outcomes, strict=True):
            results.append(compiled)
            print(f"[{len(results)}/{len(STEPS)}] {label}: {seconds:.0f} s", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def compile_everything(target: Target = TARGET) -> list[Compiled]:
    """Run the warm-ups. This CPU must be able to run the target's code."""
    return _run_steps(STEPS.values(), target)


def _compile_listed(references: list[Reference]) -> None:
    for name, parameters in references:
        importlib.import_module(name.rpartition(".")[0])
        Compilations.unit_for((name, parameters))


def compile_again(earlier: list[Compiled], target: Target) -> list[Compiled]:
    """Compile what `compile_everything` did, but run none of it, so any target will do."""
    steps = [functools.partial(_compile_listed, list(step)) for step in earlier]
    return _run_steps(steps, target)
