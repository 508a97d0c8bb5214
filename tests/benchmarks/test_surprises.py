"""Inputs on which a general method would be slow, beside the peer that suits each best."""

import datetime
import decimal

import numba
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import kvsort
from tests import patterns

TABLE = "Awkward inputs"
# The sweep's rule: at most twice a peer's time, and 1.3 times that of our own sort.
BESIDE_PEER, BESIDE_SORT = 1 / 2, 1 / 1.3


@pytest.mark.parametrize("count", [1001, 10_001])
def test_many_quantiles(race, rng, count):
    keys, q = rng.integers(0, 2000, 4_000_000).astype(float), np.linspace(0, 1, count)
    peers = {"our sort": lambda: kvsort.sort(keys), "NumPy": lambda: np.quantile(keys, q)}
    assert_array_equal(kvsort.quantile(keys, q), peers["NumPy"]())
    case = f"{count:,} quantiles of 4M keys with 2,000 values"
    race(TABLE, case, lambda: kvsort.quantile(keys, q), peers, target=BESIDE_SORT, rounds=5)


@pytest.mark.parametrize("kth", [[500, 1500], [1, 400, 800, 1200, 1600]], ids=len)
def test_partition_at_several_places(race, rng, kth):
    keys = patterns.random(rng, 2_000_000, "float32").reshape(-1, 2000)
    assert_array_equal(kvsort.partition(keys, kth)[:, kth], np.sort(keys)[:, kth])
    case, peers = f"`partition`, rows of 2,000 at {len(kth)} places", lambda: kvsort.sort(keys)
    race(TABLE, case, lambda: kvsort.partition(keys, kth), {"our sort": peers}, target=BESIDE_SORT)


def test_four_weighted_quantiles(race, rng):
    keys, weights = patterns.random(rng, 4_000_000, "float32"), rng.random(4_000_000)
    q = np.array([0.2, 0.4, 0.6, 0.8])

    def by_sort():
        in_order, moved = kvsort.sort_by_key(keys, weights)
        return in_order[np.searchsorted(np.cumsum(moved, out=moved), q * moved[-1])]

    def ours():
        return kvsort.quantile(keys, q, weights=weights, method="inverted_cdf")

    assert_array_equal(ours(), by_sort())
    race(TABLE, "four weighted quantiles of 4M", ours, {"our sort": by_sort}, target=BESIDE_SORT)


@pytest.mark.parametrize("length", [10, 1000])
def test_the_best_of_each_row(race, rng, length):
    keys = patterns.random(rng, 2_000_000, "float32").reshape(-1, length)
    assert_array_equal(kvsort.top_k(keys, 1).indices[:, 0], keys.argmax(1))
    case, peers = f"`top_k`, k=1 in rows of {length:,}", {"NumPy": lambda: keys.argmax(1)}
    race(TABLE, case, lambda: kvsort.top_k(keys, 1), peers, target=BESIDE_PEER)


@numba.njit(parallel=True)
def our_medians(rows, out):
    for i in numba.prange(len(rows)):
        out[i] = kvsort.median(rows[i])
    return out


@numba.njit(parallel=True)
def numbas_medians(rows, out):
    for i in numba.prange(len(rows)):
        out[i] = np.median(rows[i])
    return out


def test_short_medians_in_a_compiled_loop(race, rng):
    rows, outs = rng.random((200_000, 9)), np.empty((2, 200_000))
    assert_array_equal(our_medians(rows, outs[0]), numbas_medians(rows, outs[1]))
    case, peers = "`median` of each row of 9, in `prange`", lambda: numbas_medians(rows, outs[1])
    race(TABLE, case, lambda: our_medians(rows, outs[0]), {"Numba": peers}, target=BESIDE_PEER)


@pytest.mark.parametrize("name", ["unique", "lexsort", "sort"])
def test_very_wide_keys(race, rng, name):
    matrix = rng.integers(0, 3, (20, 60_000))[rng.integers(0, 20, 30)]
    case, keys, options = {
        "unique": ("`unique(axis=0)`", matrix, {"axis": 0}),
        "lexsort": ("`lexsort`", matrix.T.copy(), {}),
        "sort": ("`sort` of records", matrix.view([("", "i8")] * 60_000).ravel(), {}),
    }[name]
    ours, theirs = (lambda m=m: getattr(m, name)(keys, **options) for m in (kvsort, np))
    assert ours().tobytes() == theirs().tobytes()
    case += ", 30 keys of 60,000 columns"
    race(TABLE, case, ours, {"NumPy": theirs}, target=BESIDE_PEER, rounds=3)


@pytest.mark.parametrize("kind", ["dates", "decimals"])
def test_a_table_by_objects(race, rng, kind):
    make = datetime.date.fromordinal if kind == "dates" else lambda n: decimal.Decimal(n) / 100
    frame = pd.DataFrame({"key": list(map(make, rng.integers(700_000, 740_000, 300_000).tolist()))})
    peers = {"pandas": lambda: frame.sort_values("key", kind="stable")}
    assert kvsort.sort_table(frame, "key").index.equals(peers["pandas"]().index)
    case = f"`sort_table` of 300,000 Python {kind}"
    race(TABLE, case, lambda: kvsort.sort_table(frame, "key"), peers, target=BESIDE_PEER, rounds=3)


def test_a_partition_on_many_threads(race, rng, monkeypatch):
    """The pool keeps this machine's size, so the time is that of all the work."""
    keys = patterns.random(rng, 250 * 17_000, "float32").reshape(250, -1)
    monkeypatch.setattr("kvsort._keys.keys.thread_limit", lambda threads: threads)
    many, fewer = (lambda n=n: kvsort.partition(keys, 99, threads=n) for n in (128, 32))
    assert_array_equal(many(), fewer())
    case = "`partition`, 250 x 17,000, divided for 128 threads"
    race(TABLE, case, many, {"divided for 32": fewer}, target=BESIDE_PEER)
