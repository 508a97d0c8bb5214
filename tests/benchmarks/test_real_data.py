"""Keys that repeat, on one thread, beside NumPy's default calls, which are not stable."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import kvsort
from tests import patterns
from tests.benchmarks import real_data
from tests.benchmarks.avx2_numpy import avx2_numpy
from tests.test_kvsort.support import run_script

SIZES = [20_000, 200_000, 4_000_000]
# A round goes through different arrays with this many keys in all, to hide the clock.
KEYS_IN_ROUND = 1_000_000
ROUNDS = 5
FLOAT64 = [(each, "float64") for each in (*real_data.ALL, real_data.weights)]
FLOAT32 = [(real_data.delays, "float32"), (real_data.photograph, "float32")]
INTEGERS = [
    (real_data.delays, "int64"),
    (real_data.distances, "int32"),
    (real_data.prices, "int64"),
    (real_data.timestamps, "M8[s]"),
    (patterns.zipf, "int32"),
]
SOME = [FLOAT64[0], FLOAT64[4], FLOAT64[6], FLOAT32[1], *INTEGERS[:2]]


def cases(columns, sizes=SIZES):
    each = [(*column, size) for column in columns for size in sizes]
    names = [f"{pattern.__name__}-{dtype}-{size}" for pattern, dtype, size in each]
    return pytest.mark.parametrize("case", each, ids=names)


def drawn(rng, case):
    pattern, dtype, size = case
    return [pattern(rng, size, dtype) for _ in range(max(KEYS_IN_ROUND // size, 1))]


def on_each(function, arrays):
    def job():
        for array in arrays:
            function(array)

    return job


@pytest.fixture(scope="module")
def without_avx512():
    with avx2_numpy() as prepare:
        yield prepare


@pytest.fixture
def race_grid(race):
    def run(table, case, arrays, ours, peers, target, mean_target=None, call=""):
        pattern, dtype, size = case
        race(
            f"Real data: {table}",
            f"{call}{pattern.__name__.replace('_', ' ')}, {dtype}",
            on_each(ours, arrays),
            peers,
            target=target,
            rounds=ROUNDS,
            calls=len(arrays),
            column=f"{size:,}",
            mean_target=mean_target,
        )

    return run


@pytest.fixture
def race_numpy(race_grid, rng, without_avx512):
    """`same` picks what two results must share. The quicker of NumPy's two forms counts."""

    def run(name, case, targets, same=None, table=None, call="", **options):
        arrays, theirs = drawn(rng, case), functools.partial(getattr(np, name), **options)
        ordering = {"ordering": "numpy"} if name == "sort" else {}
        ours = functools.partial(getattr(kvsort, name), threads=1, **options, **ordering)
        same = same or (lambda keys, result: result)
        assert_equal(*(same(arrays[0], each(arrays[0])) for each in (ours, theirs)))
        peers = {"NumPy": on_each(theirs, arrays), "NumPy on AVX2": without_avx512(theirs, arrays)}
        race_grid(table or f"`{name}`", case, arrays, ours, peers, *targets, call=call)

    return run


@cases(FLOAT64 + FLOAT32 + INTEGERS)
def test_sort(race_numpy, case):
    race_numpy("sort", case, (1.2, 2))


@cases([*SOME[:4], FLOAT32[0], (patterns.random, "float64")])
@pytest.mark.parametrize("counts", [False, True])
def test_unique(race_numpy, case, counts):
    race_numpy("unique", case, (1.2, 2), call="with counts: " * counts, return_counts=counts)


@cases(SOME, [1000, *SIZES])
@pytest.mark.parametrize("name", ["partition", "argpartition"])
def test_partition(race_numpy, case, name):
    kth = case[2] // 2

    def same(keys, result):
        return result[kth] if name == "partition" else keys[result[kth]]

    race_numpy(name, case, (0.9, 1.3), same, "partitions", f"`{name}`: ", kth=kth)


@cases(SOME)
def test_median(race_grid, rng, case):
    arrays, ours = drawn(rng, case), functools.partial(kvsort.nanmedian, threads=1)
    assert_allclose(ours(arrays[0]), np.nanmedian(arrays[0]))
    theirs = np.nanmedian if np.isnan(arrays[0]).any() else np.median
    race_grid("`nanmedian`", case, arrays, ours, {"NumPy": on_each(theirs, arrays)}, None)


@cases(SOME)
def test_argsort(race_grid, rng, case):
    arrays, ours = drawn(rng, case), functools.partial(kvsort.argsort, ordering="numpy", threads=1)
    assert_array_equal(ours(arrays[0]), np.argsort(arrays[0], kind="stable"))
    peers = {"random keys": on_each(ours, drawn(rng, (patterns.random, *case[1:])))}
    race_grid("`argsort`, beside our own of random keys", case, arrays, ours, peers, 0.9)


@cases(SOME[1:])  # `argmax` stops at the first NaN.
def test_the_largest(race_grid, rng, case):
    def ours(keys):
        return kvsort.top_k(keys, 1, threads=1)

    arrays = drawn(rng, case)
    assert ours(arrays[0]).indices[0] == arrays[0].argmax()
    peers = {"NumPy": on_each(np.argmax, arrays)}
    race_grid("`top_k` of one, beside `argmax`", case, arrays, ours, peers, 0.8)


SELECTIONS = {
    "`median`": (kvsort.median, [patterns.few_swaps, patterns.rotated]),
    "`partition`": (functools.partial(kvsort.partition, kth=9999), [patterns.few_swaps]),
    "100 quantiles": (
        functools.partial(kvsort.nanquantile, q=np.linspace(0, 1, 100)),
        [real_data.delays, real_data.weights],
    ),
}


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    ("name", "pattern"), [(name, each) for name, (_, some) in SELECTIONS.items() for each in some]
)
def test_selection_beside_our_sort(race_grid, rng, name, pattern, size):
    case, ours = (pattern, "float64", size), functools.partial(SELECTIONS[name][0], threads=1)
    arrays, sort = drawn(rng, case), functools.partial(kvsort.sort, threads=1)
    ours(arrays[0]), sort(arrays[0])
    peers, table = {"our sort": on_each(sort, arrays)}, "selection, beside our own sort"
    race_grid(table, case, arrays, ours, peers, 0.8, call=f"{name}: ")


@pytest.mark.parametrize("size", [400_000, 4_000_000])
def test_a_second_thread(race, rng, size):
    arrays = drawn(rng, (real_data.delays, "float64", size))
    ours, alone = (on_each(functools.partial(kvsort.sort, threads=n), arrays) for n in (2, 1))
    ours()
    case = f"`sort`, {size:,} delays"
    race("Real data: a second thread", case, ours, {"one thread": alone}, calls=len(arrays))


@pytest.mark.parametrize("size", [100_000, 300_000, 1_000_000])
@pytest.mark.parametrize("name", ["argsort", "unique"])
def test_a_fresh_process(measure, name, size):
    """The same calls again, once the allocator has seen a larger array."""
    script = f"""
        import timeit, numpy as np, kvsort
        keys = np.random.default_rng(0).standard_normal({size})
        def usual():
            call = lambda: kvsort.{name}(keys, threads=1)
            return np.median(timeit.repeat(call, number=1, repeat=25))
        fresh = usual()
        np.ones(4_000_000).sum()
        print(usual() / fresh)
    """

    def columns():
        ratio = np.median([float(run_script(script)[0]) for _ in range(3)])
        missed = ", **missed**" if ratio < 0.9 else ""
        return {"Warm over fresh": f"{ratio:.2f}x", "Target": f"0.9x{missed}"}

    measure("Repeated calls in a fresh process", f"`{name}`, {size:,} float64", columns)
