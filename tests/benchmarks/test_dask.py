"""On a cluster of two worker processes: speed, growth with chunks, spilling and a lost worker."""

import os
import signal
import time

import dask
import dask.array as da
import distributed
import numpy as np
import pytest

import kvsort
from tests.benchmarks import peers
from tests.benchmarks.conftest import seconds
from tests.cluster import local_client

PAIRS = 50_000_000
pytestmark = pytest.mark.filterwarnings("ignore")


def pairs(count, chunks, dtype="float64"):
    keys = da.random.default_rng(0).standard_normal(count, chunks=count // chunks, dtype=dtype)
    return keys, da.arange(count, chunks=keys.chunks, dtype=f"i{keys.itemsize}")


def settled(*collections):
    """Computed, and left on the workers."""
    results = dask.persist(*collections)
    distributed.wait(results)
    return results


def compute_and_forget(*collections):
    """Results left on the workers would make the next round free."""
    distributed.get_client().cancel(distributed.futures_of(settled(*collections)))


def assert_sorted_pairs(keys, results):
    keys, sorted_keys, moved = dask.compute(keys, *results)
    np.testing.assert_array_equal(moved, kvsort.argsort(keys))
    np.testing.assert_array_equal(sorted_keys, keys[moved])


@pytest.mark.parametrize(
    ("dtype", "chunks", "target"),
    [("float32", 10, 3), ("float64", 10, 3), ("float64", 25, 3), ("float64", 200, None)],
)
def test_beside_data_frames(race, tmp_path, dtype, chunks, target):
    def with_frames(frames):
        columns = [
            frames.from_dask_array(a, name) for a, name in [(keys, "key"), (values, "value")]
        ]
        (frame,) = settled(frames.concat(columns, axis=1))
        sorted_keys = frame.sort_values("key")["key"].compute()
        np.testing.assert_array_equal(sorted_keys, np.sort(keys.compute()))
        return lambda: compute_and_forget(frame.sort_values("key"))

    with local_client(tmp_path):
        keys, values = settled(*pairs(PAIRS, chunks, dtype))
        assert_sorted_pairs(keys, kvsort.sort_by_key(keys, values))
        race(
            "Dask",
            f"`sort_by_key`, 50M {dtype} with {values.dtype}, {chunks} chunks",
            lambda: compute_and_forget(*kvsort.sort_by_key(keys, values)),
            {"dask.dataframe sort_values": peers.prepared("dask.dataframe", with_frames)},
            target=target,
            rounds=3,
        )


@pytest.mark.parametrize("chunks", [10, 50])
def test_quantile(race, tmp_path, chunks):
    with local_client(tmp_path):
        (keys,) = settled(pairs(PAIRS, chunks)[0])
        assert kvsort.quantile(keys, 0.3).compute() == kvsort.quantile(keys.compute(), 0.3)
        race(
            "Dask: quantiles",
            f"exact `quantile`, 50M float64, {chunks} chunks",
            lambda: kvsort.quantile(keys, 0.3).compute(),
            {"our own `sort`": lambda: compute_and_forget(kvsort.sort(keys))},
            target=3,
            rounds=3,
        )


@pytest.mark.parametrize("chunks", [10, 50, 200, 1000])
def test_growth_with_chunks(measure, tmp_path, chunks):
    def sent(dask_worker):
        return dask_worker.transfer_outgoing_bytes_total

    def columns():
        results = kvsort.sort_by_key(keys, values)
        before = sum(client.run(sent).values())
        elapsed = seconds(lambda: compute_and_forget(*kvsort.sort_by_key(keys, values)))
        moved = sum(client.run(sent).values()) - before
        return {
            "Tasks": f"{len(results[0].dask) - chunks:,}",
            "Sent between workers, over the data's size": f"{moved / (2 * keys.nbytes):.2f}",
            "Time": f"{elapsed:.1f} s",
        }

    with local_client(tmp_path) as client:
        keys, values = settled(*pairs(PAIRS, chunks))
        compute_and_forget(
            *kvsort.sort_by_key(keys[: 2 * keys.chunksize[0]], values[: 2 * keys.chunksize[0]])
        )
        measure("Dask: growth with chunks", f"50M float64 pairs, {chunks:,} chunks", columns)


def test_beyond_memory(measure, tmp_path):
    zarr = pytest.importorskip("zarr")
    limit, keys = 10**9, pairs(768_000_000, 384)[0]
    assert keys.nbytes >= 3 * 2 * limit

    def columns():
        stored = zarr.create_array(
            tmp_path / "sorted",
            shape=keys.shape,
            chunks=keys.chunksize,
            dtype="f8",
            compressors=None,
        )
        elapsed = seconds(lambda: da.store(kvsort.sort(keys), stored, lock=False))
        result = da.from_zarr(stored)
        falls = (result[1:] < result[:-1]).sum()
        sums = [array.view(np.uint64).sum() for array in (keys, result)]
        falls, before, after = dask.compute(falls, *sums)
        assert (falls, before) == (0, after)
        return {"Time": f"{elapsed:.0f} s", "Checked": "in order, and the same sum of bits"}

    with local_client(tmp_path, memory_limit=limit):
        case = f"{keys.nbytes / 1e9:.1f} GB in 384 chunks into Zarr, on two workers of 1 GB"
        measure("Dask: hard conditions", case, columns)


def test_a_killed_worker(measure, tmp_path):
    def is_exchanging(dask_scheduler):
        tasks = dask_scheduler.tasks.values()
        return any(task.state == "memory" and "combine" in str(task.key) for task in tasks)

    def columns():
        victim, start = next(iter(client.run(os.getpid).values())), time.perf_counter()
        results = dask.persist(*kvsort.sort_by_key(keys, values))
        while not client.run_on_scheduler(is_exchanging):
            time.sleep(0.01)
        os.kill(victim, signal.SIGKILL)
        distributed.wait(results)
        elapsed = time.perf_counter() - start
        assert_sorted_pairs(keys, results)
        return {"Time": f"{elapsed:.0f} s", "Checked": "equal to the sort in memory"}

    with local_client(tmp_path) as client:
        keys, values = pairs(PAIRS, 50)
        measure("Dask: hard conditions", "50M pairs, a worker killed during the exchange", columns)
