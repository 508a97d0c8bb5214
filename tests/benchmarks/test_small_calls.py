"""Calls of a few keys, as most are: beside NumPy's default calls, and then its stable ones."""

import bottleneck
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.ndimage
import scipy.stats
from numpy.testing import assert_allclose, assert_equal

import kvsort
import kvsort.numpy
from tests.benchmarks.conftest import seconds
from tests.benchmarks.test_close_cases import pairs_by_numpy

SWAP = "Small calls: swapping the import"
STABLE = "Sorting: other small calls"
SIZES = {10: (2, 5), 100: (10, 10), 1000: (25, 40), 10_000: (100, 100)}  # And a matrix of each.
# A round of the slower side takes about this long: enough to hide the clock, and caches that a
# pause has emptied, while several hundred cases still take only a minute or two.
ROUND_SECONDS = 0.01
MAX_CALLS = 4000
ROUNDS = 5


def draw(rng, size, dtype):
    return rng.standard_normal(size) if dtype == "float64" else rng.integers(0, size, size)


def with_nans(rng, size, dtype):
    keys = draw(rng, size, dtype)
    if dtype == "float64":
        keys[rng.integers(0, size, size // 10)] = np.nan
    return keys


# What the names in a call stand for.
ARGUMENTS = {
    "a": draw,
    "b": draw,
    "gappy": with_nans,
    "rising": lambda *given: np.sort(draw(*given)),
    "matrix": lambda rng, size, dtype: draw(rng, size, dtype).reshape(SIZES[size]),
    "table": lambda *given: np.rec.fromarrays([draw(*given)] * 2, names="x,y").view(np.ndarray),
    "labels": lambda rng, size, _: rng.permutation(size) % 5,
    "x": lambda *given: draw(*given)[0].item(),
    "few": lambda *given: draw(*given)[:5],
    "k": lambda _, size, __: size // 2,
}

# Calls that NumPy and `kvsort.numpy` spell alike. Where ties may leave their results `r` different,
# what must be the same follows.
SHARED_CALLS = {
    "sort(a)": "r",
    "sort(matrix, 0)": "r",
    "argsort(a)": "a[r]",
    "lexsort((a, b))": "r",
    "partition(a, k)": "r[k]",
    "argpartition(a, k)": "a[r[k]]",
    "searchsorted(rising, x)": "r",
    "searchsorted(rising, 1)": "r",
    "searchsorted(rising, few, 'right')": "r",
    "searchsorted(rising, a)": "r",
    "median(a)": "r",
    "median(matrix, 0)": "r",
    "nanmedian(gappy)": "r",
    "quantile(a, 0.9)": "r",
    "nanquantile(gappy, [0.25, 0.75])": "r",
    "unique(a)": "r",
    "unique(a, return_inverse=True, return_counts=True)": "np.concatenate(r)",
    "isin(a, few)": "r",
    "isin(a, b)": "r",
}
NUMPYS_CALLS = SHARED_CALLS | {
    "argsort(a, kind='stable')": "r",
    "argsort(matrix)": "np.take_along_axis(matrix, r, 1)",
    "percentile(a, 95)": "r",
    "percentile(matrix, [2.5, 97.5], axis=0)": "r",
    "nanpercentile(gappy, 95)": "r",
    "unique_values(a)": "np.sort(r)",
    "unique_counts(a)": "np.concatenate(r)",
    "unique_inverse(a)": "np.concatenate(r)",
    "unique_all(a)": "np.concatenate(r)",
    "intersect1d(a, b)": "r",
    "union1d(a, b)": "r",
    "setdiff1d(a, b)": "r",
    "setxor1d(a, b)": "r",
}
# Calls that NumPy does not have, each with its peer's and with what must be the same.
OWN_CALLS = {
    "sort_by_key(a, b)": ("a[(i := np.argsort(a))], b[i]", "r[0]"),
    "top_k(a, 5)": ("a[(i := np.argsort(a)[:-6:-1])], i", "r[0]"),
    "rank(a)": ("scipy.stats.rankdata(a)", "r"),
    "factorize(a)": ("np.unique(a, return_inverse=True)[::-1]", "np.concatenate(r)"),
    "group(labels)": ("*np.unique(labels, return_counts=True), np.argsort(labels)", "r[0]"),
    "median(a, by=labels)": (
        "(i := np.unique(labels)), scipy.ndimage.median(a, labels, i)",
        "r[1]",
    ),
    "argsort_table(table, 'x')": ("np.argsort(table['x'])", "table['x'][r]"),
    "sort_table(table, 'x')": ("table[np.argsort(table['x'])]", "r['y']"),
    "rolling_median(a, 5)": ("bottleneck.move_median(a, 5)", "r"),
    "rolling_quantile(a, 5, 0.25)": ("scipy.ndimage.rank_filter(a, 1, 5, origin=2)", "r[4:]"),
    "rolling_rank(a, 5)": ("bottleneck.move_rank(a, 5)", "scipy.stats.rankdata(r[4:])"),
}


def names_with(library):
    """The library's functions under their bare names, as well as the peers' modules."""
    functions = {name: getattr(library, name) for name in library.__all__ if name[0] != "_"}
    return functions | {"np": np, "scipy": scipy, "bottleneck": bottleneck}


def loop(call, names, inputs):
    """A job that makes the call on each dict of arguments. A lambda would add a tenth to some."""
    rows = [tuple(each.values()) for each in inputs]
    scope = names | {"rows": rows}
    exec(f"def job():\n for {', '.join(inputs[0])}, in rows:\n  {call}", scope)
    return scope["job"]


def race_call(race, rng, library, size, dtype, call, peer, same):
    used = [name for name in compile(call, "", "eval").co_names if name in ARGUMENTS]

    def inputs(count):
        return [{name: ARGUMENTS[name](rng, size, dtype) for name in used} for _ in range(count)]

    sides, few = [(call, names_with(library)), (peer, names_with(np))], inputs(3)
    results = [eval(f"[{text}]", names | few[0]) for text, names in sides]
    results = [each[0] if len(each) == 1 else each for each in results]
    assert_allclose(*(eval(same, sides[1][1] | few[0] | {"r": r}) for r in results), atol=1e-12)
    slowest = max(min(seconds(job) for job in [loop(*side, few)] * 2) for side in sides) / len(few)
    count = np.clip(int(ROUND_SECONDS / slowest), 5, min(MAX_CALLS, 1_000_000 // size)).item()
    each = inputs(count)
    ours, theirs = (loop(*side, each) for side in sides)
    target = 0.6 if size < 1000 else 1
    race(
        f"Small calls: `{library.__name__}`",
        f"`{call}`",
        ours,
        {"NumPy" if call == peer else "its peer": theirs},
        target=None if "partition" in call and size > 100 else target,
        rounds=ROUNDS,
        calls=count,
        column=f"{size:,} {dtype}",
        mean_target=2.5,
    )


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dtype", ["float64", "int64"])
class TestPlainNumbers:
    @pytest.mark.parametrize("call", NUMPYS_CALLS)
    def test_kvsort_numpy(self, race, rng, size, dtype, call):
        race_call(race, rng, kvsort.numpy, size, dtype, call, call, NUMPYS_CALLS[call])

    @pytest.mark.parametrize("call", [*SHARED_CALLS, *OWN_CALLS])
    def test_kvsort(self, race, rng, size, dtype, call):
        peer, same = OWN_CALLS.get(call) or (call, SHARED_CALLS[call])
        race_call(race, rng, kvsort, size, dtype, call, peer, same)


def race_swap(race, case, text, inputs, target, calls=1):
    ours, theirs = (loop(text, {"np": each}, inputs) for each in (kvsort.numpy, np))
    ours(), theirs()
    race(SWAP, case, ours, {"NumPy": theirs}, target=target, rounds=15, calls=len(inputs) * calls)


@pytest.mark.parametrize("name", ["zeros", "random", "ma"])
def test_looking_up_a_name(race, name):
    assert getattr(kvsort.numpy, name) is getattr(np, name)
    race_swap(race, f"`np.{name}`", f"np.{name};" * 100, [{"_": None}] * 2000, 0.95, calls=100)


@pytest.mark.parametrize("size", [10, 100, 1000])
def test_sort_of_a_series(race, rng, size):
    inputs = [{"series": pd.Series(each)} for each in rng.standard_normal((1000, size))]
    assert_equal(kvsort.numpy.sort(inputs[0]["series"]), np.sort(inputs[0]["series"]))
    race_swap(race, f"`np.sort` of a Series of {size:,}", "np.sort(series)", inputs, 1)


def bootstrap(np, values, clusters):
    """Resample whole clusters, for intervals of a median, a trimmed mean and a share."""
    rng, estimates = np.random.default_rng(0), []
    for _ in range(200):
        names = np.unique(clusters)
        drawn, times = np.unique(rng.choice(names, names.size), return_counts=True)
        is_drawn = np.isin(clusters, drawn)
        sample = np.repeat(values[is_drawn], times[np.searchsorted(drawn, clusters[is_drawn])])
        low, high = np.percentile(sample, [10, 90])
        share = np.searchsorted(np.sort(sample), 1.0) / sample.size
        trimmed = np.mean(np.clip(sample, low, high))
        estimates.append([np.median(sample), trimmed, share, np.std(np.log(sample))])
    return np.percentile(np.array(estimates), [2.5, 97.5], axis=0)


def test_a_whole_program(race, rng):
    given = rng.lognormal(size=120), rng.integers(0, 25, 120)
    assert_allclose(bootstrap(kvsort.numpy, *given), bootstrap(np, *given))
    case, peers = "a cluster bootstrap of 120 values", {"NumPy": lambda: bootstrap(np, *given)}
    race(SWAP, case, lambda: bootstrap(kvsort.numpy, *given), peers, target=1)


LIBRARIES = {"pandas": lambda array: array.to_pandas(), "Polars": pl.Series, "Arrow": lambda a: a}
WORDS = np.array([f"word {number}" for number in range(10)])
COLUMNS = {
    "numbers": lambda rng: pa.array(rng.random(100), mask=rng.random(100) < 0.1),
    "text": lambda rng: pa.array(rng.choice(WORDS, 100), mask=rng.random(100) < 0.1),
    "categories": lambda rng: COLUMNS["text"](rng).dictionary_encode(),
}
COLUMN_CALLS = [
    *(f"{name}({kind})" for name in ("sort", "argsort", "unique", "rank") for kind in COLUMNS),
    "median(numbers)",
    "isin(text, ['word 1', 'word 2'])",
    "median(numbers, by=text)",
    "median(numbers, by=categories)",
    "rank(numbers, by=text)",
    "top_k(numbers, 2, by=categories)",
]


@pytest.mark.parametrize("call", COLUMN_CALLS)
def test_one_column(measure, rng, call):
    """Of 100 keys with nulls. The unit is `np.sort` of 24 keys, which carries across machines."""
    used = [kind for kind in COLUMNS if kind in call]
    arrays = [{kind: COLUMNS[kind](rng) for kind in used} for _ in range(100)]
    unit = loop("sort(a)", names_with(np), [{"a": row} for row in rng.random((2000, 24))])
    bound = 50 if "by=" in call else 25

    def cost(convert):
        inputs = [{kind: convert(array) for kind, array in each.items()} for each in arrays]
        job = loop(call, names_with(kvsort), inputs)
        job()
        return np.median([seconds(job) / 100 / (seconds(unit) / 2000) for _ in range(ROUNDS)])

    def columns():
        costs = {library: cost(convert) for library, convert in LIBRARIES.items()}
        missed = ", **missed**" if max(costs.values()) > bound else ""
        return {name: f"{each:.0f}" for name, each in costs.items()} | {"Bound": f"{bound}{missed}"}

    measure("Small calls: a column of 100, in sorts of 24 keys", f"`{call}`", columns)


@pytest.mark.parametrize(("size", "target"), [(10, 0.5), (100, 1), (1000, 4), (10_000, 6)])
def test_float32_beside_the_stable_argsort(race, rng, size, target):
    rows = list(rng.standard_normal((min(10_000, 2_000_000 // size), size), np.float32))
    np.testing.assert_array_equal(kvsort.argsort(rows[0]), np.argsort(rows[0], kind="stable"))

    def ours():
        for row in rows:
            kvsort.argsort(row)

    def with_numpy():
        for row in rows:
            np.argsort(row, kind="stable")

    table, case = "Sorting: small calls from Python", f"`argsort`, {size:,} float32"
    race(table, case, ours, {"NumPy": with_numpy}, target=target, calls=len(rows))


def top_by_numpy(keys, k):
    order = np.argsort(-keys, kind="stable")[:k]
    return keys[order], order


def argsort_by_numpy(keys, axis=-1):
    return np.argsort(keys, axis, kind="stable")


# For each: its arguments, our function, NumPy's equivalent and the target.
STABLE_CALLS = {
    "`sort_by_key`, 100 keys": (lambda r: (*r.random((2, 100)),), "sort_by_key", pairs_by_numpy, 1),
    "`lexsort`, 100 pairs of small integers": (
        lambda r: ((*r.integers(0, 50, (2, 100)),),),
        "lexsort",
        np.lexsort,
        1,
    ),
    "`lexsort`, 100 pairs of floats": (
        lambda r: ((*r.random((2, 100)),),),
        "lexsort",
        np.lexsort,
        1,
    ),
    "`top_k`, 5 of 100": (lambda r: (r.random(100), 5), "top_k", top_by_numpy, 1),
    "`argsort`, 10 x 10": (lambda r: (r.random((10, 10)),), "argsort", argsort_by_numpy, 0.7),
    "`argsort`, 20 x 5, axis 0": (
        lambda r: (r.random((20, 5)), 0),
        "argsort",
        argsort_by_numpy,
        0.7,
    ),
    "`argsort`, a strided row of 100": (
        lambda r: (r.random(300)[::3],),
        "argsort",
        argsort_by_numpy,
        0.7,
    ),
    "`argsort`, a list of 1,000 pairs": (
        lambda r: (r.random((1000, 2)).tolist(),),
        "argsort",
        argsort_by_numpy,
        0.8,
    ),
    "`argsort`, a tuple of 1,000 floats": (
        lambda r: (tuple(r.random(1000).tolist()),),
        "argsort",
        argsort_by_numpy,
        0.8,
    ),
}


@pytest.mark.parametrize("case", STABLE_CALLS)
def test_beside_stable_sorts(race, rng, case):
    arguments, name, theirs, target = STABLE_CALLS[case]
    each, ours = (
        [arguments(rng) for _ in range(200 if "1,000" in case else 3000)],
        getattr(kvsort, name),
    )
    assert_equal(ours(*each[0]), theirs(*each[0]))

    def with_each(function):
        def job():
            for given in each:
                function(*given)

        return job

    rivals = {"NumPy": with_each(theirs)}
    race(STABLE, case, with_each(ours), rivals, target=target, calls=len(each), rounds=15)
