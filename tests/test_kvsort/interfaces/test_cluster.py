"""On real worker processes."""

import functools

import dask
import dask.array as da
import pytest

import kvsort
from kvsort._keys.options import thread_limit
from registries import Calibrator
from tests.cluster import local_client
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import assert_same_bits


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with local_client(tmp_path_factory.mktemp("workers")) as client:
        yield client


pytestmark = [
    pytest.mark.usefixtures("client"),
    pytest.mark.filterwarnings("ignore::ResourceWarning"),
]


@pytest.mark.parametrize(("dtype", "count"), [("f4", 20), ("bfloat16", 3), ("M8[s]", 3)])
def test_the_same_bits_as_in_memory(rng, dtype, count):
    keys = oracle.awkward(rng, count * 5000, dtype)
    lazy, order = da.from_array(keys, 5000), oracle.argsort(keys, descending=True)
    pairs = kvsort.sort_by_key(lazy, da.arange(keys.size, chunks=7000), descending=True)
    (in_order, moved), best = dask.compute(pairs, kvsort.top_k(lazy, 9, ordering="total"))
    assert_same_bits(in_order, oracle.take(keys, order))
    assert_same_bits(moved, order)
    assert_same_bits(best.indices, order[:9])


def test_a_chunked_axis_of_a_matrix(rng):
    keys = oracle.awkward(rng, (3000, 4), "f8")
    assert_same_bits(
        kvsort.argsort(da.from_array(keys, (200, 3)), 0).compute(), oracle.argsort(keys, 0)
    )


def test_tasks_use_one_thread_each(client):
    assert client.submit(thread_limit, None).result() == 1


def test_calibrators_filled_on_workers_merge_exactly(rng, tmp_path):
    def observed(block):
        calibrator = Calibrator()
        calibrator.observe("x", block)
        return calibrator

    def merged(first, second):
        first.merge(second)
        return first

    values = rng.standard_t(2, 500_000)
    parts = dask.compute(*map(dask.delayed(observed), da.from_array(values, 70_000).to_delayed()))
    functools.reduce(merged, parts[::-1]).save(tmp_path / "merged")
    observed(values).save(tmp_path / "single")
    assert (tmp_path / "merged").read_bytes() == (tmp_path / "single").read_bytes()


def test_quantiles_of_chunks_that_are_computed_or_already_held(rng):
    made = da.random.default_rng(0).standard_normal(400_000, chunks=20_000)
    for lazy in made, made.persist(), da.zeros_like(made), made.reshape(-1, 4):
        found = kvsort.quantile(lazy, [0.1, 0.5], 0).compute()
        assert_same_bits(found, kvsort.quantile(lazy.compute(), [0.1, 0.5], 0))
