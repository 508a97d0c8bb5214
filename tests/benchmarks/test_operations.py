"""What is built on the sort."""

import numba
import numpy as np
import pytest

import kvsort
from tests import patterns
from tests.benchmarks import peers

TABLE = "Sorting: operations"
N = 4_000_000
assert_equal = np.testing.assert_array_equal


@pytest.mark.parametrize(
    ("shape", "k", "target"), [((256, 32768), 50, 3), ((4096, 4096), 10, 2.5), ((65536, 64), 8, 2)]
)
def test_top_k(race, rng, shape, k, target):
    keys = rng.standard_normal(shape, np.float32)

    def with_torch(torch):
        tensor = torch.from_numpy(keys)
        return lambda: torch.topk(tensor, k)

    rival, ours = peers.prepared("torch", with_torch), kvsort.top_k(keys, k)
    assert_equal(ours.indices, np.argsort(-keys, kind="stable")[:, :k])
    if rival:
        assert_equal(ours.values, rival().values)
    case = f"`top_k`, {shape[0]:,} x {shape[1]:,}, k={k}"
    race(TABLE, case, lambda: kvsort.top_k(keys, k), {"torch.topk": rival}, target=target)


def test_top_k_of_rising_keys(race, rng):
    keys = patterns.ascending(rng, N, "float32")
    assert_equal(kvsort.top_k(keys, 100).values, keys[:-101:-1])
    rivals = {"np.argpartition": lambda: np.argpartition(keys, -100)}
    race(TABLE, "`top_k`, 4M rising, k=100", lambda: kvsort.top_k(keys, 100), rivals, target=1)


def test_lexsort(race, rng):
    minor, major = rng.integers(0, 1_000_000, (2, N), np.int32)

    def with_polars(polars):
        frame = polars.DataFrame({"major": major, "minor": minor})
        by = polars.arg_sort_by("major", "minor", maintain_order=True)
        return lambda: frame.select(by).to_series()

    rivals = {
        "np.lexsort": lambda: np.lexsort((minor, major)),
        "Polars": peers.prepared("polars", with_polars),
    }
    for job in filter(None, rivals.values()):
        assert_equal(kvsort.lexsort((minor, major)), np.asarray(job()))
    case = "`lexsort`, 4M pairs of int32 below 1M"
    race(TABLE, case, lambda: kvsort.lexsort((minor, major)), rivals, target=6, rounds=5)


def test_rank(race, rng):
    keys = rng.standard_normal((200, 20_000)).round(2)
    rival = peers.prepared("scipy.stats", lambda stats: lambda: stats.rankdata(keys, axis=-1))
    ours = kvsort.rank(keys)
    assert_equal(ours, rival() if rival else ours)
    case = "`rank`, 200 x 20K float64, many ties"
    race(TABLE, case, lambda: kvsort.rank(keys), {"scipy rankdata": rival}, target=6)


@numba.njit
def sort_each_segment(keys, offsets):
    result = keys.copy()
    for i in range(offsets.size - 1):
        result[offsets[i] : offsets[i + 1]].sort()
    return result


def race_segments(race, rng, case, sizes, target, *, with_lists=True):
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    keys = patterns.random(rng, offsets[-1], "float32")

    def with_polars(polars):
        lists = polars.Series(peers.library("pyarrow").LargeListArray.from_arrays(offsets, keys))
        return lists.list.sort

    ours = kvsort.sort(keys, offsets=offsets)
    assert_equal(ours, keys[np.lexsort((keys, np.repeat(np.arange(len(sizes)), sizes)))])
    assert_equal(ours, sort_each_segment(keys, offsets))
    rivals = {"Numba loop": lambda: sort_each_segment(keys, offsets)}
    if with_lists:
        rival = peers.library("pyarrow") and peers.prepared("polars", with_polars)
        assert_equal(ours, rival().to_arrow().flatten() if rival else ours)
        rivals["Polars list.sort"] = rival
    race(TABLE, case, lambda: kvsort.sort(keys, offsets=offsets), rivals, target=target, rounds=5)


def test_segments(race, rng):
    race_segments(race, rng, "`offsets`, 100K segments of about 40", rng.poisson(40, 100_000), 10)


def test_tiny_segments(race, rng):
    case, sizes = "`offsets`, 1M segments of about 3", rng.poisson(3, 1_000_000)
    race_segments(race, rng, case, sizes, None, with_lists=False)  # Polars takes 18 s a round.


def test_mixed_segments(race, rng):
    sizes = rng.permutation(np.append(rng.zipf(1.7, 50_000) % 100_000, 2_000_000))
    race_segments(race, rng, "`offsets`, 50K Zipf segments and one of 2M", sizes, None)


def test_group(race, rng):
    keys = rng.integers(0, 4000, N, np.int32)

    def with_torch(torch):
        tensor = torch.from_numpy(keys)

        def job():
            result = torch.sort(tensor, stable=True)
            return (*torch.unique_consecutive(result.values, return_counts=True), result.indices)

        return job

    rival, ours = peers.prepared("torch", with_torch), kvsort.group(keys)
    assert_equal(ours.indices, np.argsort(keys, kind="stable"))
    if rival:
        for mine, theirs in zip(ours._replace(offsets=np.diff(ours.offsets)), rival(), strict=True):
            assert_equal(mine, theirs)
    case = "`group`, 4M int32 in 4,000 groups"
    race(TABLE, case, lambda: kvsort.group(keys), {"torch sort and count": rival}, target=2)


def test_searchsorted(race, rng):
    keys, queries = patterns.ascending(rng, N, "float64"), rng.standard_normal(1_000_000)
    rivals = {"np.searchsorted": lambda: np.searchsorted(keys, queries)}
    assert_equal(kvsort.searchsorted(keys, queries), np.searchsorted(keys, queries))
    case = "`searchsorted`, 1M queries in 4M float64"
    race(TABLE, case, lambda: kvsort.searchsorted(keys, queries), rivals)


def test_from_compiled_code(race, rng):
    rows = patterns.random(rng, 2_000_000, "float32").reshape(20, -1)
    ours = numba.njit(lambda keys: kvsort.argsort(keys))
    theirs = numba.njit(lambda keys: np.argsort(keys, kind="mergesort"))
    assert_equal(ours(rows[0]), theirs(rows[0]))
    rivals = {"Numba mergesort": lambda: list(map(theirs, rows))}
    case = "`argsort` inside `@njit`, 100K float32"
    race(TABLE, case, lambda: list(map(ours, rows)), rivals, target=5, calls=len(rows))
