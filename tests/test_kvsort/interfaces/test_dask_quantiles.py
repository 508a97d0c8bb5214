"""Medians and quantiles of Dask arrays have the bits that they have in memory."""

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback

import kvsort
from kvsort._ops.quantile.definition import METHODS
from tests import patterns
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import DTYPES, assert_same_bits

pytestmark = pytest.mark.filterwarnings("ignore:All-NaN")
Q = [0, 0.001, 0.3, 0.5, 1]


@pytest.fixture(autouse=True)
def one_task_at_a_time():
    with dask.config.set(scheduler="synchronous"):
        yield


def check(name, keys, chunks, *arguments, **options):
    function = getattr(kvsort, name)
    lazy, expected = (
        function(da.from_array(keys, chunks), *arguments, **options),
        np.asarray(function(keys, *arguments, **options)),
    )
    assert (type(lazy), lazy.shape, lazy.dtype) == (da.Array, expected.shape, expected.dtype)
    assert_same_bits(np.asarray(lazy.compute()), expected)


@pytest.mark.parametrize("dtype", [*DTYPES, np.dtype(">f8")], ids=str)
def test_every_dtype(rng, dtype):
    keys = oracle.awkward(rng, 60_000, dtype.newbyteorder("=")).astype(dtype)
    check("nanquantile", keys, 20_000, Q)
    check("nanquantile", keys, 20_000, Q, method="lower")
    check("median", keys, 25_000)


@pytest.mark.parametrize("method", METHODS)
def test_every_method(rng, method):
    keys = rng.standard_normal(40_001, np.float32)
    check("quantile", keys, 15_000, 0.3, method=method)
    check("quantile", keys[:9], 2, np.float32([[0.1], [0.7]]), method=method)


@pytest.mark.parametrize("pattern", patterns.ALL)
def test_patterns_in_several_rounds(rng, pattern):
    check("quantile", pattern(rng, 200_000, "f4"), 16_000, Q)


def test_many_quantiles(rng):
    check("quantile", rng.integers(0, 9000, 200_000), 50_000, np.linspace(0, 1, 41))


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
@pytest.mark.parametrize(
    "chunks", [(9000, 2, 1), (-1, 2, 2), (1000, 1, -1), ((0, 20_000, 10_000), 3, 2)], ids=str
)
def test_axes(rng, axis, chunks):
    keys = rng.choice([-0.0, 0.0, *rng.standard_normal(999)], (30_000, 3, 2))
    keys[:, 0, 0], keys[5, 1, 1] = np.nan, np.nan
    check("nanquantile", keys, chunks, [[0.5], [0.9]], axis, keepdims=True)
    check("median", keys, chunks, axis)


@pytest.mark.filterwarnings("ignore:Mean of empty")
def test_little_or_nothing():
    check("median", np.zeros((2, 0)), 1, 1)
    check("quantile", np.zeros((0, 2)), 1, Q, 1)
    check("quantile", np.ones(5), 2, [])
    check("median", np.array(3), ())


class Peak(Callback):
    """The most bytes that the scheduler holds at once."""

    bytes = 0

    def _posttask(self, key, result, graph, state, worker):
        def size(held):
            return (
                sum(map(size, held))
                if isinstance(held, list | tuple)
                else getattr(held, "nbytes", 0)
            )

        self.bytes = max(self.bytes, size(list(state["cache"].values())))


@pytest.mark.parametrize("spread", [0, 3, 2**50])
def test_memory_is_a_few_chunks_whatever_the_keys(spread):
    keys = da.random.default_rng(0).integers(0, spread + 1, 3_000_000, chunks=50_000)
    lazy = kvsort.quantile(keys, [0.2, 0.5])
    with (peak := Peak()):
        found = lazy.compute()
    assert_same_bits(found, kvsort.quantile(keys.compute(), [0.2, 0.5]))
    assert 0 < peak.bytes < 5 * 8 * 50_000


def test_keys_that_change_between_rounds_are_noticed(rng):
    keys = da.zeros(90_000, chunks=30_000).map_blocks(
        lambda block: rng.random(block.size), dtype=float
    )
    with pytest.raises(ValueError, match="persist"):
        kvsort.median(keys).compute()
    assert 0.4 < kvsort.median(keys.persist()).compute() < 0.6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": np.ones(4), "method": "inverted_cdf"}, "weights has no lazy form"),
        ({"out": np.zeros(())}, "out has no lazy form"),
        ({"offsets": [0, 4]}, "offsets has no lazy form"),
        ({"by": [0, 0, 1, 1]}, "by has no lazy form"),
        ({"axis": (0,)}, "axis must be an integer"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(TypeError, match=message):
        kvsort.quantile(da.ones(4), 0.5, **options)


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        (np.ma.masked_equal([1.0, -999, -999], -999), "masked"),
        (np.arange(3), "declared as float64"),
    ],
)
@pytest.mark.parametrize("name", ["nanmedian", "sort", "argsort"])
def test_a_block_that_is_not_as_declared_is_refused(block, cause, name):
    keys = da.concatenate([da.from_delayed(dask.delayed(block), (3,), float), da.ones(3)])
    with pytest.raises(TypeError, match=cause):
        getattr(kvsort, name)(keys).compute()


def test_a_series_is_told_how_to_become_an_array():
    series = pytest.importorskip("dask.dataframe").from_pandas(pd.Series([2.0, 1, 3]), 2)
    with pytest.raises(TypeError, match=r"to_dask_array\(lengths=True\)"):
        kvsort.median(series)
    assert kvsort.median(series.to_dask_array(lengths=True)).compute() == 2
