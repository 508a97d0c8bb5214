"""Time per key against size, to show any cliff where one strategy hands over to the next."""

import numpy as np
import pytest

import kvsort
from tests import patterns
from tests.benchmarks import peers
from tests.test_kvsort.support import LENGTHS

KEYS_IN_ROWS = 2**21


def sizes_from(low, high):
    """Three in every factor of ten, and both sides of each cut-over."""
    even = np.geomspace(low, high, round(3 * np.log10(high / low)) + 1).round().astype(int)
    sides = [size for size in LENGTHS if size + 1 not in LENGTHS or size.bit_count() == 1]
    return sorted({*even.tolist(), *(size for size in sides if low <= size <= high)})


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_one_row(sweep, rng, dtype):
    def jobs_at(size):
        rows = patterns.random(rng, size * max(1, min(300, 300_000 // size)), dtype).reshape(
            -1, size
        )
        order = kvsort.argsort(rows[0])
        assert (rows[0][order[:-1]] <= rows[0][order[1:]]).all()
        each = [
            {"kvsort": lambda row=row: kvsort.argsort(row), "plain copy": row.copy}
            | peers.stable_argsorts(row)
            for row in rows
        ]
        return rows.size, peers.in_turn(each)

    sweep("Sizes", f"argsort of one {dtype} array", sizes_from(1, 10**8), jobs_at)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_row_lengths(sweep, rng, axis, dtype):
    def jobs_at(length):
        shape = [4, max(KEYS_IN_ROWS // length // 4, 1)]
        shape.insert(axis, length)
        keys = patterns.random(rng, np.prod(shape), dtype).reshape(shape)
        rivals = peers.stable_argsorts(keys, axis)
        np.testing.assert_array_equal(kvsort.argsort(keys, axis), rivals["NumPy"]())
        ours = {"kvsort": lambda: kvsort.argsort(keys, axis), "plain copy": keys.copy}
        return keys.size, ours | rivals

    panel = f"2M {dtype}, {('first', 'middle', 'last')[axis]} axis"
    sweep("Row lengths", panel, sizes_from(2, 10**5), jobs_at)
