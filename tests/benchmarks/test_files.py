"""8 GB of pairs from files to files: through memory maps, through Dask, and only copied.

It needs 30 GB of disk, with what Dask spills.
"""

import shutil
import time

import dask.array as da
import numpy as np
import pytest
from numpy.lib.format import open_memmap

import kvsort
from tests.cluster import local_client

PAIRS, PIECE = 500_000_000, 5_000_000
TABLE = "8 GB of pairs, from files to files"
TARGET = 3
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("pairs"), np.random.default_rng(0)
    keys, values = (open_memmap(folder / f"{t}.npy", "w+", t, (PAIRS,)) for t in ("f8", "i8"))
    for start in range(0, PAIRS, PIECE):
        rng.standard_normal(out=keys[start : start + PIECE])
        values[start : start + PIECE] = np.arange(start, start + PIECE)
    keys.flush(), values.flush()
    kvsort.sort_by_key(keys[:PIECE], values[:PIECE])
    yield keys.filename, values.filename
    shutil.rmtree(folder)


def check_sorted(keys, sorted_keys, moved):
    """In order throughout, with no value lost, and each key of a sample beside its own value."""
    for start in range(0, PAIRS, PIECE):
        piece = sorted_keys[start : start + PIECE + 1]
        assert (piece[1:] >= piece[:-1]).all()
    assert moved.sum() == PAIRS * (PAIRS - 1) // 2
    assert np.array_equal(keys[moved[::50_000]], sorted_keys[::50_000])


def timed(job, inputs, check=None):
    """The seconds until `job` has returned, and until its results are on the disk."""
    sources = [np.load(path, "r") for path in inputs]
    targets = [open_memmap(a.filename.with_suffix(".out"), "w+", a.dtype, a.shape) for a in sources]
    start = time.perf_counter()
    job(sources, targets)
    returned = time.perf_counter() - start
    for target in targets:
        target.flush()
    flushed = time.perf_counter() - start
    if check:
        check(sources[0], *targets)
    for target in targets:
        target.filename.unlink()
    return np.array([returned, flushed])


@pytest.fixture(scope="module")
def copying(inputs):
    """The better of two runs, since the first may pay for memory that was never used before."""
    return np.minimum(*(timed(lambda s, t: [*map(np.copyto, t, s)], inputs) for _ in range(2)))


def columns(seconds, copying, target=None):
    returned, flushed = (
        f"{mine:.1f} s, {mine / copy:.2f}x the copy's"
        for mine, copy in zip(seconds, copying, strict=True)
    )
    row = {"Until it returns": returned, "Until it is on disk": flushed}
    if target:
        row["Target"] = f"{target}x" + (", **missed**" if any(seconds > target * copying) else "")
    return row


def test_mapped_copy(measure, copying):
    measure(TABLE, "a mapped copy", lambda: columns(copying, copying))


def test_memory_maps(measure, inputs, copying):
    def job(sources, targets):
        kvsort.sort_by_key(*sources, out=tuple(targets))

    case = "`sort_by_key` with `out`, 500M float64 with int64"
    measure(TABLE, case, lambda: columns(timed(job, inputs, check_sorted), copying, TARGET))


def read_block(path, block_info=None):
    return np.array(np.load(path, "r")[slice(*block_info[None]["array-location"][0])])


class Store:
    """A file that each worker maps for itself: a pickled memory map would be a copy."""

    def __init__(self, path):
        self.path = path

    def __setitem__(self, index, block):
        np.load(self.path, "r+")[index] = block


def test_dask(measure, inputs, copying, tmp_path):
    def job(sources, targets):
        chunks = ((PIECE,) * (PAIRS // PIECE),)
        lazy = [
            da.map_blocks(read_block, a.filename, chunks=chunks, dtype=a.dtype) for a in sources
        ]
        da.store([*kvsort.sort_by_key(*lazy)], [Store(a.filename) for a in targets], lock=False)

    with local_client(tmp_path, memory_limit="3GB"):
        case = "`sort_by_key` on Dask arrays, two workers of 3 GB"
        measure(TABLE, case, lambda: columns(timed(job, inputs, check_sorted), copying))
