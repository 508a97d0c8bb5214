"""`make sweep`: a program chooses the cases, and so finds losses that we would not look for.

Each case is checked, and timed beside its fastest peer and beside getting the answer from our own
sort. It breaks the rule if, give or take 10 µs, it takes over twice as long as the first or over
1.3 times as long as the second, and does so again when it is timed a second time.
"""

import argparse
import collections
import math
import time
import warnings
from typing import NamedTuple

import bottleneck
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

import kvsort
from tests import patterns
from tests.benchmarks import real_data
from tests.benchmarks.report import duration

SLACK_SECONDS, PEER_FACTOR, SORT_FACTOR = 10e-6, 2, 1.3
# A job is repeated for this long, so that short ones are timed as well as long ones.
SECONDS_A_JOB = 0.003
DTYPES = ["u1", "i2", "i4", "i8", "f4", "f8"]
# Text has the order of the numbers that it is made from, so the same oracles serve.
CONTAINERS = ["NumPy"] * 4 + ["Arrow", "Arrow with nulls", "Arrow text", "Arrow dictionary"]


class Keys(NamedTuple):
    given: object  # What kvsort gets.
    levels: np.ndarray  # Numbers in the same order, with NaN for a null.
    threads: int | None

    @property
    def is_numpy(self):
        return self.given is self.levels

    def ours(self, name, *arguments, **options):
        return lambda: getattr(kvsort, name)(
            self.given, *arguments, threads=self.threads, **options
        )

    def by_sort(self, name="sort"):
        return self.ours(name, ordering="numpy")

    def peers(self, numpy, polars=None, arrow=None):
        if self.is_numpy:
            return {"NumPy": lambda: numpy(self.levels)}
        series = pl.Series(self.given)
        is_sortable = not pa.types.is_dictionary(self.given.type)
        jobs = {
            "Polars": polars and (lambda: polars(series)),
            "Arrow": is_sortable and arrow and (lambda: arrow(self.given)),
        }
        return {name: job for name, job in jobs.items() if job}


def stable_order(levels):
    return np.argsort(levels, kind="stable")


# Each draws its options, and gives their description, our call, its check, the peers, and our sort.
def argsort(rng, keys):
    peers = keys.peers(stable_order, lambda s: s.arg_sort(nulls_last=True), pc.sort_indices)
    return (
        "",
        keys.by_sort("argsort"),
        lambda found: assert_array_equal(found, stable_order(keys.levels)),
        peers,
        None,
    )


def sort(rng, keys):
    return (
        "",
        keys.by_sort(),
        lambda found: assert_array_equal(found, np.sort(keys.levels)),
        keys.peers(np.sort),
        None,
    )


def top_k(rng, keys):
    k = int(keys.levels.shape[-1] ** rng.choice([0, rng.random()]))
    expected, has_nan = stable_order(keys.levels)[..., :k], np.isnan(keys.levels).any()

    def with_numpy(levels):
        if k == 1 and not has_nan:  # `argmin` stops at the first NaN.
            return levels.argmin(-1)
        chosen = np.argpartition(levels, k - 1)[..., :k]
        return np.argsort(np.take_along_axis(levels, chosen, -1))

    peers = keys.peers(with_numpy, lambda s: s.bottom_k(k), lambda a: pc.bottom_k_unstable(a, k))
    return (
        f"k={k}",
        keys.ours("top_k", k, mode="smallest"),
        lambda found: assert_array_equal(found.indices, expected),
        peers,
        keys.ours("sort_by_key", keys.levels, ordering="numpy"),
    )


def partition(rng, keys):
    kth = rng.integers(0, keys.levels.shape[-1], rng.choice([1, 1, 2, 5]))
    expected = np.sort(keys.levels)[..., kth]
    return (
        f"{kth.size} places",
        keys.ours("partition", kth),
        lambda found: assert_array_equal(found[..., kth], expected),
        keys.peers(lambda a: np.partition(a, kth)),
        keys.by_sort(),
    )


def quantile(rng, keys):
    q = rng.random(rng.choice([1, 1, 5, 99, 1001]) if keys.levels.ndim == 1 else rng.choice([1, 5]))
    in_order = np.sort(keys.levels)
    present = (in_order == in_order).sum(-1, keepdims=True)
    places = np.floor(np.maximum(present - 1, 0) * q).astype(int)
    expected = np.take_along_axis(in_order, places, -1).T
    peers = keys.peers(
        lambda a: np.quantile(a, q, -1, method="lower"), lambda s: s.quantile(q.tolist(), "lower")
    )

    def check(found):
        assert_array_equal(
            np.ma.filled(found.astype(expected.dtype), np.nan if expected.dtype.kind == "f" else 0),
            expected,
        )

    def by_sort():
        in_order = np.asarray(kvsort.sort(keys.given, ordering="numpy", threads=keys.threads))
        return np.take_along_axis(in_order, np.floor((present - 1) * q).astype(int), -1)

    return f"{q.size} q", keys.ours("nanquantile", q, -1, method="lower"), check, peers, by_sort


def rank(rng, keys):
    expected = (
        scipy.stats.rankdata(keys.levels, axis=-1, nan_policy="omit")
        if keys.levels.ndim == 1
        else pd.DataFrame(keys.levels).rank(axis=1)
    )
    peers = keys.peers(lambda a: scipy.stats.rankdata(a, axis=-1), pl.Series.rank)
    return "", keys.ours("rank"), lambda found: assert_array_equal(found, expected), peers, None


def unique(rng, keys):
    distinct, counts = np.unique(keys.levels, return_counts=True)

    def check_alone(found):
        assert len(found) == len(distinct)

    if rng.random() < 0.5:
        peers = keys.peers(np.unique, pl.Series.unique, pc.unique)
        return "alone", keys.ours("unique"), check_alone, peers, None
    peers = keys.peers(
        lambda a: np.unique(a, return_counts=True), pl.Series.value_counts, pc.value_counts
    )
    return (
        "with counts",
        keys.ours("unique", return_counts=True),
        lambda found: assert_array_equal(found[1], counts),
        peers,
        None,
    )


def median(rng, keys):
    def check(found):
        with np.errstate(all="ignore"):
            expected = np.nanmedian(keys.levels.astype(float), -1)
        finite = np.isfinite(expected)
        assert_allclose(np.asarray(found)[finite], np.asarray(expected)[finite], 1e-6, 1e-37)

    with_numpy = np.nanmedian if np.isnan(keys.levels).any() else np.median
    peers = keys.peers(lambda a: with_numpy(a, -1), pl.Series.median)
    return "", keys.ours("nanmedian", -1), check, peers, keys.by_sort()


def isin(rng, keys):
    places = rng.integers(0, keys.levels.size, int(keys.levels.size ** rng.random()))
    members, expected = keys.given.take(places), np.isin(keys.levels, keys.levels.take(places))
    listed = None if keys.is_numpy else pl.Series(members).implode()
    peers = keys.peers(
        lambda a: np.isin(a, members), lambda s: s.is_in(listed), lambda a: pc.is_in(a, members)
    )
    return (
        f"among {places.size}",
        keys.ours("isin", members),
        lambda found: assert_array_equal(found, expected),
        peers,
        None,
    )


def median_by(rng, keys):
    labels = rng.integers(0, int(keys.levels.size ** rng.random()), keys.levels.size)
    series, frame = (
        pd.Series(keys.levels.astype(float)),
        pl.DataFrame({"g": labels, "v": keys.given}),
    )
    peers = {
        "pandas": lambda: series.groupby(labels).median(),
        "Polars": lambda: frame.group_by("g").median(),
    }

    def check(found):
        with np.errstate(all="ignore"):
            expected = peers["pandas"]().to_numpy()
        assert_allclose(
            found.values[np.isfinite(expected)], expected[np.isfinite(expected)], 1e-6, 1e-37
        )

    return f"{labels.max() + 1} groups", keys.ours("nanmedian", by=labels), check, peers, None


def rolling_rank(rng, keys):
    window = int(min(keys.levels.size, 3000) ** rng.random())
    levels = np.where(
        keys.levels == keys.levels, np.unique(keys.levels, return_inverse=True)[1], np.nan
    )
    rolling = pd.Series(levels).rolling(window, 1)
    peers = {"pandas": rolling.rank} | (
        {"bottleneck": lambda: bottleneck.move_rank(levels, window, 1)} if window < 300 else {}
    )
    return (
        f"window {window}",
        keys.ours("rolling_rank", window, min_count=1),
        lambda found: assert_array_equal(found, rolling.rank()),
        peers,
        None,
    )


# Each with the containers that it takes beside NumPy's, and whether it takes many rows.
NUMBERS, ANY = CONTAINERS[4:6], CONTAINERS[4:]
OPERATIONS = {
    argsort: (ANY, True),
    sort: ([], True),
    top_k: (ANY, True),
    partition: ([], True),
    quantile: (NUMBERS, True),
    median: (NUMBERS, True),
    rank: (ANY, True),
    unique: (ANY, False),
    isin: (ANY, False),
    median_by: (NUMBERS, False),
    rolling_rank: (NUMBERS, False),
}


def held_in(rng, container, numbers):
    if container == "NumPy":
        return numbers, numbers
    if container == "Arrow":
        return pa.array(numbers, from_pandas=True), numbers
    levels = np.unique(numbers, return_inverse=True)[1]
    if container == "Arrow with nulls":
        nulls = rng.random(levels.size) < 0.01
        return pa.array(levels, mask=nulls), np.where(nulls, np.nan, levels)
    text = pc.utf8_lpad(pa.array(levels).cast(pa.string()), 9, "0")
    return text if container == "Arrow text" else text.dictionary_encode(), levels


def draw(seed, number, longest):
    """A case's name, its kind, and its jobs."""
    rng = np.random.default_rng([seed, number])
    operation = rng.choice(list(OPERATIONS))
    others, takes_rows = OPERATIONS[operation]
    container = str(rng.choice([each for each in CONTAINERS if each == "NumPy" or each in others]))
    pattern, dtype, threads = (
        rng.choice([*patterns.ALL, *real_data.ALL]),
        str(rng.choice(DTYPES)),
        rng.choice([1, None]),
    )
    size = int(10 * (longest / 10) ** rng.random())
    rows = (
        int(size ** rng.random() / 4) + 1
        if takes_rows and container == "NumPy" and rng.random() < 0.5
        else 1
    )
    length = size // rows
    numbers = np.stack([pattern(rng, length, dtype) for _ in range(min(rows, 16))])
    numbers = numbers[0] if rows == 1 else np.resize(numbers, (rows, length))
    options, *jobs = operation(rng, Keys(*held_in(rng, container, numbers), threads))
    shape = f"{rows:,} x {length:,}" if rows > 1 else f"{length:,}"
    keys = f"{shape} {dtype} {pattern.__name__}, {container}"
    name = f"{operation.__name__} {options}, {keys}, threads={threads}"
    return (
        name,
        (operation.__name__, "under 10,000 keys" if size < 10_000 else "10,000 keys or more"),
        jobs,
    )


def best_time(job):
    best, spent = math.inf, 0
    while spent < SECONDS_A_JOB:
        start = time.perf_counter()
        job()
        taken = time.perf_counter() - start
        best, spent = min(best, taken), spent + taken
    return best


def excess(ours, peers, by_sort):
    """Our time over what the rule allows, whether we beat every peer, and what sets the limit."""
    taken, times = best_time(ours), {name: best_time(job) for name, job in peers.items()}
    limits = {name: PEER_FACTOR * seconds for name, seconds in times.items()}
    if by_sort:
        times["our sort"] = best_time(by_sort)
        limits["our sort"] = SORT_FACTOR * times["our sort"]
    name = min(limits, key=limits.get)
    wins = all(taken <= times[peer] for peer in peers)
    return (
        taken / (limits[name] + SLACK_SECONDS),
        wins,
        f"{duration(taken)} beside {name} {duration(times[name])}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=time.time_ns() % 10**6)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--longest", type=int, default=1_000_000)
    parser.add_argument("--shown", type=int, default=30)
    options = parser.parse_args()
    print(f"seed {options.seed}", flush=True)
    warnings.simplefilter("ignore")
    tallies, broken = collections.defaultdict(collections.Counter), []
    for number in range(options.cases):
        name, kind, (ours, check, peers, by_sort) = draw(options.seed, number, options.longest)
        try:
            check(ours())
        except AssertionError as error:
            raise AssertionError(f"case {number} is wrong: {name}") from error
        over, wins, times = excess(ours, peers, by_sort)
        if over > 1:
            over, wins, times = min((over, wins, times), excess(ours, peers, by_sort))
        tallies[kind].update(cases=1, wins=wins, breaks=over > 1)
        broken += [(over, f"{name}: {times}")] * (over > 1)
    print("| Operation | Size | Cases | Beat every peer | Break the rule |\n|---|---|---|---|---|")
    for kind, tally in [
        *sorted(tallies.items()),
        (("all", ""), sum(tallies.values(), collections.Counter())),
    ]:
        shares = (f"{tally[column] / tally['cases']:.0%}" for column in ("wins", "breaks"))
        print("| " + " | ".join([*kind, str(tally["cases"]), *shares]) + " |")
    for over, text in sorted(broken, reverse=True)[: options.shown]:
        print(f"{over:5.1f} times the limit: {text}")


if __name__ == "__main__":
    main()
