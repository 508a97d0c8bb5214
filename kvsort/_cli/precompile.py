"""Filling the compile cache ahead of time, by running the warm-ups in several processes."""

import functools
import importlib
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from kvsort._cli.warm_ups import STEPS
from kvsort._host.threads import default_threads
from kvsort._jit.compiler import cache
from kvsort._jit.compiler.compilation import Compilations, Reference

# The functions and signatures that a process has compiled or loaded, each with its cache file.
Compiled = dict[Reference, Path]


def _writable_directory() -> Path:
    for directory in cache.directories():
        try:
            directory.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=directory).close()
        except OSError:
            continue
        return directory
    tried = ", ".join(str(directory.parent) for directory in cache.directories())
    raise OSError(f"no directory takes the compile cache ({tried}): set NUMBA_CACHE_DIR")


def _run_step(step: Callable[[], None]) -> tuple[float, Compiled]:
    start, directory = time.perf_counter(), _writable_directory()
    step()
    return time.perf_counter() - start, {
        (function.name, parameters): directory / unit.symbol
        for function in Compilations.declared()
        for parameters, unit in function.units.items()
        if unit.machine_code
    }


def _run_steps(steps: Iterable[Callable[[], None]]) -> list[Compiled]:
    """Run one step for each of `STEPS`, whose labels show the progress."""
    cpu = os.environ.get("NUMBA_CPU_NAME") or "this CPU"
    print(f"Compiling for {cpu} into {_writable_directory().parent}", flush=True)
    # Numba compiles under one lock, so only processes can share the work.
    workers, fresh = min(default_threads(), len(STEPS)), multiprocessing.get_context("spawn")
    results: list[Compiled] = []
    pool = ProcessPoolExecutor(workers, fresh)
    try:
        for label, (seconds, compiled) in zip(STEPS, pool.map(_run_step, steps), strict=True):
            results.append(compiled)
            print(f"[{len(results)}/{len(STEPS)}] {label}: {seconds:.0f} s", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def compile_everything() -> list[Compiled]:
    return _run_steps(STEPS.values())


def _compile_listed(references: list[Reference]) -> None:
    for name, parameters in references:
        importlib.import_module(name.rpartition(".")[0])
        Compilations.unit_for((name, parameters))


def compile_again(earlier: list[Compiled]) -> list[Compiled]:
    """Compile what `compile_everything` did, but run none of it: it may be for another CPU."""
    return _run_steps(functools.partial(_compile_listed, list(step)) for step in earlier)
