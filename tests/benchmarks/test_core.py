"""The stable argsort and the key-value sort, on ordinary keys."""

import numpy as np
import pytest

import kvsort
from tests import patterns
from tests.benchmarks import peers

TABLE = "Sorting: argsort and sort_by_key"
N = 4_000_000


def race_argsort(race, table, case, keys, target, axis=-1, *, with_others=True, rounds=5):
    rivals = peers.stable_argsorts(keys, axis)
    expected = rivals["NumPy"]()
    np.testing.assert_array_equal(kvsort.argsort(keys, axis, ordering="numpy"), expected)
    np.testing.assert_array_equal(
        np.take_along_axis(keys, kvsort.argsort(keys, axis), axis),
        np.take_along_axis(keys, expected, axis),
    )
    for name, job in rivals.items():
        if job and name != "NumPy":
            np.testing.assert_array_equal(np.asarray(job()), expected, err_msg=name)
    shown = peers.other_argsorts(keys, axis) if with_others else None
    options = {"target": target, "shown": shown, "rounds": rounds}
    race(table, case, lambda: kvsort.argsort(keys, axis), rivals, **options)


@pytest.mark.parametrize(
    ("dtype", "target"),
    [
        ("float32", 8),
        ("float64", 5),
        ("int32", 3),
        ("int64", 2.2),
        ("float16", 20),
        ("int16", 1.5),
        ("uint8", 1.5),
    ],
)
def test_long_row(race, rng, dtype, target):
    race_argsort(race, TABLE, f"{dtype}, 4M", patterns.random(rng, N, dtype), target)


@pytest.mark.parametrize(("size", "case"), [(N, "4M"), (None, "all 11.7M")])
def test_model_weights(race, size, case):
    keys = peers.model_weights()[:size].copy()
    race_argsort(race, TABLE, f"float32 model weights, {case}", keys, 6, rounds=3)


def test_100k(race, rng):
    rows = patterns.random(rng, 2_000_000, "float32").reshape(20, -1)
    for row in rows:
        np.testing.assert_array_equal(kvsort.argsort(row), np.argsort(row, kind="stable"))

    race(
        TABLE,
        "float32, 100K",
        lambda: [kvsort.argsort(row) for row in rows],
        peers.in_turn(list(map(peers.stable_argsorts, rows))),
        target=4,
        shown=peers.in_turn(list(map(peers.other_argsorts, rows))),
        calls=len(rows),
    )


@pytest.mark.parametrize(
    ("key_dtype", "value_dtype", "target"), [("float32", "int32", 6), ("float64", "int64", 4)]
)
def test_sort_by_key(race, rng, key_dtype, value_dtype, target):
    keys, values = patterns.random(rng, N, key_dtype), patterns.random(rng, N, value_dtype)

    def with_numpy():
        order = np.argsort(keys, kind="stable")
        return keys[order], values[order]

    def with_polars(polars):
        frame = polars.DataFrame({"key": keys, "value": values})
        return lambda: frame.sort("key", maintain_order=True).get_columns()

    def with_torch(torch):
        tensors = torch.from_numpy(keys), torch.from_numpy(values)

        def job():
            result = torch.sort(tensors[0], stable=True)
            return result.values, tensors[1][result.indices]

        return job

    rivals = {
        "NumPy": with_numpy,
        "torch": peers.prepared("torch", with_torch),
        "Polars": peers.prepared("polars", with_polars),
    }
    ours = kvsort.sort_by_key(keys, values)
    for job in filter(None, rivals.values()):
        for mine, theirs in zip(ours, job(), strict=True):
            np.testing.assert_array_equal(mine, np.asarray(theirs))
    case = f"`sort_by_key`, 4M {key_dtype} with {value_dtype}"
    race(TABLE, case, lambda: kvsort.sort_by_key(keys, values), rivals, target=target, rounds=5)


@pytest.mark.parametrize(("length", "target"), [(16, 4), (256, 3), (384, 3), (512, 3), (32768, 7)])
def test_rows(race, rng, length, target):
    keys = patterns.random(rng, 2**20 // length * length, "float32").reshape(-1, length)
    race_argsort(race, TABLE, f"float32, 1M in rows of {length:,}", keys, target, rounds=9)


def test_first_axis(race, rng):
    keys = patterns.random(rng, 2**20, "float64").reshape(1024, 1024)
    race_argsort(race, TABLE, "float64, 1024 x 1024, axis 0", keys, 5, axis=0, rounds=9)
