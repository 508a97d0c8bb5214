"""`python -m kvsort`: sort some pairs, check them against NumPy, and show both speeds.

With `--output` it writes the result instead.
"""

import argparse
import signal
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import kvsort
from kvsort._keys.options import thread_limit

BUILT_IN_PAIRS = 4_000_000
# Each side is repeated until it has had this long, so that small inputs are timed well too.
SECONDS_TO_REPEAT = 1.0

Pairs = tuple[np.ndarray, np.ndarray]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m kvsort",
        description="Sort key-value pairs, check the result, and compare the speed with NumPy's. "
        "With --output, write the result instead: the files may be larger than memory. "
        "The inputs are never changed.",
    )
    add = parser.add_argument
    add("keys", nargs="?", type=Path, metavar="KEYS.npy", help="default: 4 million random float32")
    add("values", nargs="?", type=Path, metavar="VALUES.npy", help="default: the keys' positions")
    add("--output", nargs="+", type=Path, metavar="SORTED.npy", help="a file for each input")
    add("--descending", action="store_true", help="with --output: the largest key first, NaNs last")
    add("--axis", type=int, default=-1, help="the axis to sort along (default: the last)")
    add("--threads", type=int, help="the most threads to use (default: all CPUs)")
    add("--compile", action="store_true", help="fill the compile cache instead, and exit")
    add("--version", action="version", version=f"kvsort {kvsort.__version__}")
    return parser


def _read(path: Path, mapped: bool = False) -> np.ndarray:
    with path.open("rb") as file:
        try:
            if mapped:
                return np.lib.format.open_memmap(path, "r")
            return np.lib.format.read_array(file, allow_pickle=False)
        except Exception as error:  # NumPy's header parser lets many kinds through.
            raise ValueError(
                f"{path} must hold one array without Python objects, as np.save writes it: {error}"
            ) from None


def _pairs(keys_path: Path | None, values_path: Path | None) -> Pairs:
    if keys_path is None:
        keys = np.random.default_rng(0).standard_normal(BUILT_IN_PAIRS, np.float32)
    else:
        keys = _read(keys_path)
    if values_path is not None:
        return keys, _read(values_path)
    dtype = np.int32 if keys.size <= np.iinfo(np.int32).max else np.int64
    return keys, np.arange(keys.size, dtype=dtype).reshape(keys.shape)


def _with_numpy(keys: np.ndarray, values: np.ndarray, axis: int) -> Pairs:
    order = np.argsort(keys, axis, kind="stable")
    if keys.ndim == 1:
        return keys.take(order), values.take(order, 0)
    widened = order.reshape(order.shape + (1,) * (values.ndim - keys.ndim))
    return (
        np.take_along_axis(keys, order, axis),
        np.take_along_axis(values, widened, axis % keys.ndim),
    )


def _same_bits(first: np.ndarray, second: np.ndarray) -> bool:
    if first.dtype.names:  # A record's padding is no part of its value.
        return all(_same_bits(first[name], second[name]) for name in first.dtype.names)
    if first.dtype == bool:  # NumPy may copy any true byte as 1.
        return np.array_equal(first.view(np.uint8) != 0, second.view(np.uint8) != 0)
    return first.tobytes() == second.tobytes()


def _timed(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def _best_seconds(function: Callable[[], Any]) -> float:
    deadline = time.perf_counter() + SECONDS_TO_REPEAT
    best = _timed(function)[0]
    while time.perf_counter() < deadline:
        best = min(best, _timed(function)[0])
    return best


def _compare(keys: np.ndarray, values: np.ndarray, axis: int, threads: int | None) -> bool:
    def ours() -> Pairs:
        return kvsort.sort_by_key(keys, values, axis, ordering="numpy", threads=threads)

    def theirs() -> Pairs:
        return _with_numpy(keys, values, axis)

    shape = f", shape {keys.shape}, axis {axis}" if keys.ndim > 1 else ""
    print(f"Stable sort of {keys.size:,} {keys.dtype} keys with {values.dtype} values{shape}")
    print(f"Threads: up to {thread_limit(threads)}. A first run may have to compile.")
    sys.stdout.flush()
    first_call, result = _timed(ours)
    if not all(map(_same_bits, result, theirs())):
        return False
    del result
    our_time, their_time = _best_seconds(ours), _best_seconds(theirs)
    print(f"\n  {'compiling or loading, once':<28}{1e3 * max(first_call - our_time, 0):12,.0f} ms")
    for name, seconds in (
        ("kvsort.sort_by_key", our_time),
        ("NumPy stable argsort + take", their_time),
    ):
        print(f"  {name:<28}{1e3 * seconds:12,.3f} ms {keys.size / seconds / 1e6:8.1f} M pairs/s")
    ratio = their_time / our_time
    verdict = f"{ratio:.1f}x faster" if ratio >= 1 else f"{1 / ratio:.1f}x slower"
    print(f"\nThe result equals NumPy's, bit for bit, and came {verdict}.")
    return True


def _write(inputs: list[Path], options: argparse.Namespace) -> None:
    from kvsort._cli.output import check_outputs, write_sorted

    arrays = [_read(path, mapped=True) for path in inputs]
    check_outputs(inputs, options.output)
    settings = {name: getattr(options, name) for name in ("axis", "descending", "threads")}
    write_sorted(arrays, options.output, ordering="numpy", **settings)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    inputs = [path for path in (options.keys, options.values) if path]
    if options.compile and (inputs or options.output):
        parser.error("--compile takes no files")
    if options.output and len(options.output) != len(inputs):
        parser.error("--output takes a file for each input: KEYS.npy [VALUES.npy] --output ...")
    if options.descending and not options.output:
        parser.error("--descending needs --output")
    try:
        if options.compile:
            from kvsort._cli.precompile import compile_everything

            compile_everything()
        elif options.output:
            _write(inputs, options)
        elif not _compare(*_pairs(options.keys, options.values), options.axis, options.threads):
            print("kvsort: the result differs from NumPy's stable sort", file=sys.stderr)
            return 1
    except (OSError, TypeError, ValueError, MemoryError) as error:
        print(f"kvsort: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("kvsort: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    return 0
