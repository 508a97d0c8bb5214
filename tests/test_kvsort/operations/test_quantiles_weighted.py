"""Quantiles with `weights`, against NumPy's."""

import numpy as np
import pytest

import kvsort
from tests import patterns
from tests.test_kvsort.operations.test_quantiles import Q, assert_same, numpys_quantile
from tests.test_kvsort.support import LONG


@pytest.mark.parametrize("name", ["quantile", "nanquantile"])
@pytest.mark.parametrize(("shape", "axis"), [((LONG,), None), ((30, 4), 0), ((4, 5, 6), (2, 0))])
def test_weights(rng, name, shape, axis):
    keys = rng.integers(0, 999, shape).astype("f8")
    keys.flat[7] = np.nan if axis is not None or name == "nanquantile" else 0
    for weights in rng.integers(0, 4, shape), np.full(shape, 0.1):
        options = {"method": "inverted_cdf", "weights": weights}
        rows = [np.moveaxis(each, axis or 0, range(np.size(axis))) for each in (keys, weights)]
        rows = [each.reshape(-1, *each.shape[np.size(axis) :]) for each in rows]
        expected = getattr(np, name)(rows[0], Q, 0, method="inverted_cdf", weights=rows[1])
        assert_same(getattr(kvsort, name)(keys, Q, axis, **options), expected)


@pytest.mark.parametrize("pattern", [patterns.random, patterns.few_values, patterns.half_zeros])
def test_weights_in_a_long_row(rng, pattern, threads):
    keys = pattern(rng, LONG + 1, "f4")
    for weights in rng.random(keys.size), np.full(keys.size, 0.1), rng.pareto(0.7, keys.size):
        for q in 0, 0.5, [0.001, 0.3, 0.99], 1:
            options = {"method": "inverted_cdf", "weights": weights}
            found = kvsort.quantile(keys, q, threads=threads, **options)
            assert_same(found, numpys_quantile(keys, q, **options)[()])


def test_weights_on_a_key_of_zero():
    keys = np.arange(100_000) % 21 - 9
    for _ in range(20):
        assert kvsort.quantile(keys, 0.5, weights=np.ones(keys.size), method="inverted_cdf") == 1


def test_a_group_with_no_weight_is_named():
    options = {"method": "inverted_cdf", "weights": [1, 0, 2]}
    with pytest.raises(ValueError, match="the group Lima had"):
        kvsort.quantile([1, 2, 3], 0.5, by=["Oslo", "Lima", "Oslo"], **options)
    with pytest.raises(ValueError, match="segment 1 had"):
        kvsort.quantile([1, 2, 3], 0.5, offsets=[0, 1, 2, 3], **options)
