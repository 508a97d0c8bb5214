"""Memory maps sorted into memory maps: the same bits as in memory, within bounded memory."""

import errno
import os
import sys
import tempfile
from unittest import mock

import numpy as np
import pytest
from numpy.lib.format import open_memmap

import kvsort
from kvsort._files import files, sort_into
from tests import patterns
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import DTYPES, OPTIONS, assert_same_bits
from tests.test_kvsort.support import run_script

SIZE = 20_011


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    monkeypatch.setattr(files, "WORKING_BYTES", 100_000)


@pytest.fixture
def mapped(tmp_path):
    def make(array):
        with tempfile.TemporaryFile(dir=tmp_path) as file:
            order = "F" if array.flags.fnc else "C"
            copy = np.memmap(file, array.dtype, "w+", shape=array.shape, order=order)
        copy[...] = array
        return np.asarray(copy)

    return make


def check_files(mapped, given, axis=-1, threads=None, **options):
    expected = oracle.argsort(given, axis, **options)
    keys, in_order = mapped(given), oracle.take(given, expected, axis)
    values = mapped(np.arange(keys.size, dtype="i4").reshape(keys.shape))
    options.update(axis=axis, threads=threads)

    def blank(dtype):
        return mapped(np.zeros(expected.shape, dtype))

    assert_same_bits(kvsort.sort(keys, out=blank(keys.dtype), **options), in_order)
    for dtype in "i4", "i8":
        positions = kvsort.argsort(keys, index_dtype=dtype, out=blank(dtype), **options)
        assert_same_bits(positions, expected.astype(dtype))
    out = kvsort.sort_by_key(keys, values, out=(blank(keys.dtype), blank("i4")), **options)
    assert_same_bits(out[0], in_order)
    assert_same_bits(out[1], np.take_along_axis(values, expected, axis))
    assert_same_bits(keys, given)


@pytest.mark.parametrize("dtype", [*DTYPES, np.dtype(">f8")], ids=str)
def test_every_dtype(rng, mapped, dtype):
    for options in OPTIONS:
        check_files(mapped, oracle.awkward(rng, SIZE, dtype), **options)


@pytest.mark.parametrize("pattern", patterns.ALL, ids=lambda pattern: pattern.__name__)
def test_every_pattern(rng, mapped, pattern):
    for dtype in "f4", "i8":
        check_files(mapped, pattern(rng, SIZE, dtype))


def test_threads(rng, mapped, monkeypatch, threads):
    monkeypatch.setattr(files, "WORKING_BYTES", 8 << 20)
    check_files(mapped, patterns.half_zeros(rng, 700_001, "f4"), threads=threads)


def test_buckets_that_do_not_fit_are_spread_again(rng, mapped, monkeypatch):
    monkeypatch.setattr("kvsort._files.spread.MAX_SAMPLED_BUCKETS", 2)
    check_files(mapped, oracle.awkward(rng, SIZE, "f8"))


@pytest.mark.parametrize("shape", [(1, SIZE), (SIZE, 2), (150, 140), (3, 5000, 2)])
@pytest.mark.parametrize("order", "CF")
def test_any_axis(rng, mapped, shape, order):
    for axis in None, *range(len(shape)):
        check_files(mapped, np.array(oracle.awkward(rng, shape, "f4"), order=order), axis)


@pytest.mark.parametrize("dtype", ["u1", "S3", "3f4", "0f4", "c16", "u1,f8", "700i8"])
def test_values_of_any_width_in_columns_of_tables(rng, mapped, dtype):
    keys, values = rng.integers(0, 999, (5003, 2)), rng.integers(0, 99, 5003)
    values = values.astype(dtype) if np.dtype(dtype).itemsize else np.zeros(5003, dtype)
    out = mapped(np.zeros_like(keys))[:, 1], np.zeros_like(values)[::-1]
    kvsort.sort_by_key(mapped(keys)[:, 0], values, out=out)
    expected = np.argsort(keys[:, 0], kind="stable")
    assert_same_bits(out[0], keys[expected, 0])
    assert_same_bits(out[1], values[expected])


def test_compound_keys_whose_first_columns_tie(rng, mapped):
    zeros = rng.choice(np.float32([0.0, -0.0, 1.0]), SIZE, p=[0.5, 0.49, 0.01])
    keys = zeros, rng.integers(0, 2, SIZE), patterns.some_duplicates(rng, SIZE, "f4")
    options = {"descending": [False, True, False], "ordering": "numpy"}
    expected, inputs = np.lexsort((keys[2], -keys[1], keys[0])), tuple(map(mapped, keys))
    assert_same_bits(kvsort.argsort(inputs, out=mapped(0 * expected), **options), expected)
    out = kvsort.sort(inputs, out=tuple(map(np.zeros_like, keys)), **options)
    for column, result in zip(keys, out, strict=True):
        assert_same_bits(result, column[expected])


def test_only_positions_need_a_temporary_file(rng, mapped, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(files, "reserve", full)
    keys, out = mapped(rng.permutation(SIZE)), np.zeros(SIZE, int)
    with pytest.raises(OSError, match="No space"):
        kvsort.argsort(keys, out=out)
    assert not out.any()
    assert_same_bits(kvsort.sort(keys, out=out), np.arange(SIZE))


claims_space = pytest.mark.skipif(not hasattr(os, "posix_fallocate"), reason="it has no fallocate")
WRITERS = {
    "sort": lambda keys, a, b: kvsort.sort(keys, out=b),
    "argsort": lambda keys, a, b: kvsort.argsort(keys, out=b),
    "pairs": lambda keys, a, b: kvsort.sort_by_key(keys, keys, out=(a, b)),
    "views": lambda keys, a, b: kvsort.sort(keys[:9], out=np.asarray(b)[17::-2]),
    "offsets": lambda keys, a, b: kvsort.sort_by_key(keys, keys, offsets=[0, SIZE], out=(a, b)),
}


@claims_space
@pytest.mark.parametrize("writer", [*WRITERS, "inplace"])
def test_a_full_disk_is_an_error_before_any_target_is_written(tmp_path, monkeypatch, writer):
    def no_room_for_b(descriptor, *_):
        if os.path.samestat(os.fstat(descriptor), os.stat(b.filename)):
            raise OSError(errno.ENOSPC, "No space left on device")

    a, b = (open_memmap(tmp_path / name, "w+", "i8", (SIZE,)) for name in "ab")
    a[:] = keys = np.arange(SIZE, 0, -1)
    monkeypatch.setattr(os, "posix_fallocate", no_room_for_b)
    write = WRITERS.get(writer, lambda keys, a, b: kvsort.sort_by_key(a, b, inplace=True))
    with pytest.raises(OSError, match="No space"):
        write(keys, a, b)
    assert np.array_equal(a, keys)
    assert not b.any()


@claims_space
@pytest.mark.parametrize("code", [None, errno.EOPNOTSUPP, errno.EINVAL])
def test_only_the_targets_stretch_is_claimed_where_it_can_be(tmp_path, monkeypatch, code):
    claim = mock.Mock(wraps=os.posix_fallocate, side_effect=code and OSError(code, "unsupported"))
    monkeypatch.setattr(os, "posix_fallocate", claim)
    whole = np.memmap(tmp_path / "out", "i8", "w+", offset=16, shape=5)
    kvsort.sort(np.int64([3, 1, 2]), out=whole[1:4])
    assert [call.args[1:] for call in claim.call_args_list] == [(24, 24)]
    assert np.fromfile(tmp_path / "out", "i8").tolist() == [0, 0, 0, 1, 2, 3, 0]


@claims_space
def test_a_target_whose_name_is_gone_or_is_another_files(tmp_path):
    out = np.memmap(path := tmp_path / "out", "i8", "w+", shape=2)
    path.unlink()
    assert kvsort.sort(np.int64([2, 1]), out=out).tolist() == [1, 2]
    path.write_bytes(b"new")
    assert kvsort.sort(np.int64([4, 3]), out=out).tolist() == [3, 4]
    assert path.read_bytes() == b"new"


@pytest.mark.skipif(sys.platform == "win32", reason="few of its users may make symbolic links")
@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_out_never_overwrites_its_input_or_changes_a_mode(tmp_path, writer, link):
    given = np.arange(SIZE, 0, -1)
    np.save(source := tmp_path / "keys.npy", given)
    link(source, tmp_path / "link.npy")
    keys, linked = open_memmap(source, "r"), open_memmap(tmp_path / "link.npy")
    a, b = (open_memmap(tmp_path / name, "w+", "i8", (SIZE,)) for name in "ab")
    with pytest.raises(ValueError, match="overlaps"):
        WRITERS[writer](keys, a, linked)
    (tmp_path / "b").chmod(0o600)
    WRITERS[writer](keys, a, b)
    assert (tmp_path / "b").stat().st_mode & 0o777 == 0o600
    assert np.array_equal(np.load(source), given)


@pytest.mark.parametrize("shape", [(9,), (SIZE,), (2, SIZE), (SIZE, 2)])
def test_progress_adds_up(rng, mapped, shape):
    keys, steps = mapped(rng.random(shape)), []
    options = {"axis": -1, "descending": False, "ordering": "total", "offsets": None, "threads": 1}
    sort_into(np.empty(shape), kvsort.sort, (keys,), steps.append, **options)
    assert sum(steps) == files.PASSES * keys.size


def test_keys_that_change_between_the_passes(rng, mapped):
    keys, counted = mapped(rng.random(SIZE)), []

    def meddle(count):
        counted.append(count)
        if sum(counted) == SIZE:
            keys[:] = 0.5

    options = {"axis": -1, "descending": False, "ordering": "total", "offsets": None, "threads": 1}
    with pytest.raises(RuntimeError, match="keys changed"):
        sort_into(np.empty(SIZE), kvsort.sort, (keys,), meddle, **options)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the limit counts other things")
def test_a_long_row_takes_at_most_256_mb(tmp_path):
    script = r"""
        import pathlib, re, resource, tempfile
        from tests import patterns

        size, piece, rng = 48 << 20, 1 << 20, np.random.default_rng(0)
        files = [tempfile.TemporaryFile() for _ in range(4)]
        keys, positions, *out = (np.memmap(file, "i4", shape=size) for file in files)
        warm = patterns.random(rng, piece, "i4")
        kvsort.sort_by_key(warm, warm), kvsort.sort(warm), kvsort.sort(warm.astype("i8"))
        used = re.search(r"VmData:\s*(\d+)", pathlib.Path("/proc/self/status").read_text())
        resource.setrlimit(resource.RLIMIT_DATA, (1024 * int(used[1]) + 256 * 10**6,) * 2)
        try:
            kvsort.sort_by_key(keys, keys)
        except MemoryError:
            print("limited")
        for name in "random", "dominant_value", "few_values", "tight_clusters":
            keys.reshape(-1, piece)[:] = tile = getattr(patterns, name)(rng, piece, "i4")
            kvsort.argsort(keys, index_dtype="i4", out=positions)
            kvsort.sort_by_key(keys, keys, out=tuple(out))
            for start in range(0, size, piece):
                at, mine, moved = (a[start : start + piece + 1] for a in (positions, *out))
                assert (tile[at & (piece - 1)] == mine).all() and (moved == mine).all()
                assert np.where(mine[1:] == mine[:-1], at[1:] > at[:-1], mine[1:] > mine[:-1]).all()
        print("sorted")
    """
    assert run_script(script, TMPDIR=tmp_path) == ["limited", "sorted"]
    assert not any(tmp_path.iterdir())
