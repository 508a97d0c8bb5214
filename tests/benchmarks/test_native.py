"""Beside the best native sort, core for core."""

import functools
import operator
from concurrent.futures import ThreadPoolExecutor
from statistics import geometric_mean, median

import numpy as np
import pytest

import kvsort
from kvsort._jit import parallel
from tests import patterns
from tests.benchmarks import peers, vqsort
from tests.benchmarks.conftest import ROUNDS, seconds

KEYS_TIMED = 2_000_000
DTYPES = ["float32", "float64", "int32"]
# For each, the lengths timed and whether they come many to a call.
SHAPES = {
    "Rows of 64 to 1,000": ([64, 100, 256, 600, 1000], True),
    "One row of 2K to 130K": ([2000, 10_000, 50_000, 130_000], False),
    "One row of 1M and up": ([1_000_000, 4_000_000, 16_000_000], False),
}
NAMES = ["sort", "argsort", "sort_by_key"]
# For the geometric mean of the cells of `sort`, for that of the others, and for the worst cell.
TARGETS = {"AVX-512": (1.15, 1.5, 0.9)}.get(vqsort.INSTRUCTIONS, (1.4, 2, 1))
CELLS = {"sort": [], "others": []}

rivals = functools.cache(vqsort.sorts)
needs_vqsort = pytest.mark.skipif(not vqsort.FOLDER.exists(), reason="run `make vqsort` first")


def ratio(name, keys, length, many):
    """vqsort's time over ours, on `keys` cut into rows."""
    keys = keys[: keys.size // length * length].reshape(-1, length)
    arrays = (keys, np.arange(keys.size, dtype=f"i{keys.itemsize}").reshape(keys.shape))
    arrays = arrays[: 2 if name == "sort_by_key" else 1]
    calls = [arrays] if many else [[a[i : i + 1] for a in arrays] for i in range(len(keys))]
    ours, theirs = getattr(kvsort, name), rivals(keys.dtype.name)[name]
    np.testing.assert_equal(ours(*calls[0]), theirs(*calls[0]))

    def with_kvsort():
        for call in calls:
            ours(*call, threads=1)

    def with_vqsort():
        for call in calls:
            theirs(*call)

    rounds = ROUNDS if keys.size <= 2 * KEYS_TIMED else 3
    return median(seconds(with_vqsort) / seconds(with_kvsort) for _ in range(rounds))


def ratios(name, make_keys):
    cells = {}
    for title, (lengths, many) in SHAPES.items():
        each = [ratio(name, make_keys(max(n, KEYS_TIMED)), n, many) for n in lengths]
        CELLS.get(name, CELLS["others"]).append(geometric_mean(each))
        spread = f"{min(each):.2f}-{max(each):.2f}"
        cells[title] = f"**{geometric_mean(each):.2f}x** ({spread})"
    return cells


@needs_vqsort
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", NAMES)
def test_random_keys(measure, rng, name, dtype):
    table, case = f"Beside vqsort, with {vqsort.INSTRUCTIONS}", f"`{name}`, {dtype}"
    measure(table, case, lambda: ratios(name, lambda n: patterns.random(rng, n, dtype)))


@needs_vqsort
@pytest.mark.parametrize("kind", ["model weights", "zipf int32"])
@pytest.mark.parametrize("name", ["sort", "argsort"])
def test_real_and_skewed_keys(measure, rng, name, kind):
    def make_keys(size):
        if kind == "zipf int32":
            return patterns.zipf(rng, size, "int32")
        return np.resize(peers.model_weights(), size) + np.float32(0)

    table = f"Beside vqsort, with {vqsort.INSTRUCTIONS}"
    measure(table, f"`{name}`, {kind}", lambda: ratios(name, make_keys))


@needs_vqsort
@pytest.mark.parametrize(
    ("number", "case"), [*enumerate(["`sort`", "the others", "the worst cell"])]
)
def test_all_keys_together(measure, number, case):
    if not all(CELLS.values()):
        pytest.skip("sums up the tests above")
    means = [*map(geometric_mean, CELLS.values()), min(map(min, CELLS.values()))]
    missed = ", **missed**" if means[number] < TARGETS[number] else ""
    columns = {"Ratio": f"**{means[number]:.2f}x**", "Target": f"{TARGETS[number]}x{missed}"}
    measure(f"Beside vqsort, with {vqsort.INSTRUCTIONS}: geometric means", case, lambda: columns)


@pytest.mark.parametrize("size", [50_000, 100_000, 400_000, 1_000_000])
@pytest.mark.parametrize("name", ["sort", "argsort"])
def test_a_second_thread(race, rng, name, size):
    rows = list(patterns.random(rng, KEYS_TIMED // size * size, "float32").reshape(-1, size))

    def on(threads, rows=rows):
        function = functools.partial(getattr(kvsort, name), threads=threads)
        return lambda: sum(function(row).size for row in rows)

    np.testing.assert_array_equal(kvsort.sort(rows[0], threads=2), np.sort(rows[0]))
    on(2)()
    case = f"`{name}`, {size:,} float32"
    with ThreadPoolExecutor(2) as pool:
        halves = [on(1, rows[::2]), on(1, rows[1::2])]
        ceiling = {
            "half of the calls on each thread": lambda: list(pool.map(operator.call, halves))
        }
        options = {"target": 1.4, "calls": len(rows), "shown": ceiling, "rounds": 15}
        race("A second thread", case, on(2), {"one thread": on(1)}, **options)


@pytest.mark.parametrize("name", ["sort", "argsort"])
def test_serial_share(measure, monkeypatch, rng, name):
    """Work is split as for 16 threads and run on one, to time what is outside the shared parts."""
    keys, shared = patterns.random(rng, 40_000_000, "float32"), []

    def run_tasks(task, count, threads):
        shared.append(seconds(lambda: list(map(task, range(count)))))

    def run_with_team(kind, entry, total, threads, rest):
        shared.append(seconds(lambda: entry(0, total, *rest)) * (total > 1))

    def once():
        shared.clear()
        results = []
        total = seconds(lambda: results.append(getattr(kvsort, name)(keys, threads=16)))
        return total, 1 - sum(shared) / total

    def columns():
        monkeypatch.setattr("kvsort._host.threads.usable_cpus", lambda: 16)
        monkeypatch.setattr("kvsort._host.threads.run_tasks", run_tasks)
        monkeypatch.setattr(parallel, "run_with_team", run_with_team)
        total, share = np.median([once() for _ in range(5)], 0)
        return {
            "One thread": f"{1e3 * total:.0f} ms",
            "Serial share": f"**{share:.1%}**",
            "Bound": "2%" + (", **missed**" if share > 0.02 else ""),
            "Amdahl's law for 16 cores": f"{1 / (share + (1 - share) / 16):.1f}x",
        }

    measure("Serial share", f"`{name}`, 40M float32", columns)
