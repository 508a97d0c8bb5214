"""Arrow columns of many chunks, with dictionaries and runs that Arrow cannot merge or decode."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from registries import TensorKey, memoize

from .support import peak_memory
from .test_memoize import counting
from .test_tensor_key import assert_one_key

WORDS = [f"a word that no view can hold {number}" for number in range(10_000)]
CODES = np.random.default_rng(0).integers(len(WORDS), size=(200, 5), dtype="i4")


def encoded(entries, codes=None, ordered=False):
    codes = pa.array(range(len(entries)) if codes is None else codes, pa.int8())
    return pa.DictionaryArray.from_arrays(codes, entries, ordered=ordered)


def sharing(codes, entries):
    """Each chunk has its own object for the dictionary, as after an import or a slice."""
    return pa.chunked_array(pa.DictionaryArray.from_arrays(row, entries[:]) for row in codes)


def in_structs(column):
    return pa.chunked_array(pa.StructArray.from_arrays([chunk], ["a"]) for chunk in column.chunks)


def in_polars(column, dtype):
    chunks = [pl.Series(chunk.to_pylist(), dtype=dtype) for chunk in column.chunks]
    return pl.concat(chunks, rechunk=False)


def memory_of(function):
    """Return the peak in Python and NumPy, and all that Arrow allocated."""
    before = pa.default_memory_pool().total_bytes_allocated()
    return peak_memory(function) + pa.default_memory_pool().total_bytes_allocated() - before


@pytest.mark.parametrize(
    "wrap",
    [
        lambda column: column,
        lambda column: pa.table({"a": column}),
        lambda column: pd.DataFrame({"a": pd.arrays.ArrowExtensionArray(column)}),
        in_structs,
    ],
)
@pytest.mark.parametrize(
    "entries",
    [pa.array(WORDS), pa.array(WORDS, pa.string_view()), pa.array(np.full(10**5, np.nan))],
)
def test_a_shared_dictionary_is_paid_for_once(entries, wrap):
    many, function = wrap(sharing(CODES, entries)), memoize(max_bytes=2**23)(lambda value: value)
    assert TensorKey(many) == TensorKey(wrap(sharing([CODES.ravel()], entries)))
    # A copy for each chunk would take at least 60 MB.
    assert memory_of(lambda: (TensorKey(many), function(many), function(many))) < 15e6
    assert function.cache_info().hits == 1


@pytest.mark.parametrize("dtype", [pl.Enum(WORDS), pl.Categorical], ids=["enum", "categorical"])
def test_chunks_of_polars_categories(dtype):
    many, function = in_polars(sharing(CODES, pa.array(WORDS)), dtype), counting()
    words = [WORDS[code] for code in CODES.flat]
    assert TensorKey(many).fingerprint == TensorKey(words).fingerprint
    assert_one_key(many, pl.Series(words, dtype=dtype) if dtype == pl.Enum else words)
    assert memory_of(lambda: (TensorKey(many), function(many))) < 15e6
    assert function(many.rechunk()) == 0


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    "parts",
    [
        [np.float16([1.5, 2.5]), np.float16([3.5, 1.5])],
        [["a", None], [None, "b"]],
        [range(100), range(100, 200)],
        [[0.0], [-0.0]],
    ],
)
def test_dictionaries_that_arrow_cannot_merge(parts, ordered):
    parts = list(map(pa.array, parts))
    column = pa.chunked_array(encoded(part, ordered=ordered) for part in parts)
    plain, key = TensorKey(pa.concat_arrays(parts)), TensorKey(column)
    assert_one_key(column, column[:])
    assert (key.fingerprint, key == plain) == (plain.fingerprint, not ordered)
    returned = memoize(lambda series: series)(pd.Series(pd.arrays.ArrowExtensionArray(column)))
    assert_one_key(column, returned)
    first_twice = pa.chunked_array([column.chunk(0)] * 2)
    for wrap in lambda column: pa.table({"a": column}), in_structs:
        function = counting()
        assert TensorKey(wrap(column)) != TensorKey(wrap(first_twice))
        assert [function(wrap(each)) for each in (column, first_twice, column)] == [0, 1, 0]


@pytest.mark.parametrize("dtype", ["f2", "f8"])
def test_ordered_categories_count_where_they_first_occur(dtype):
    def table(*parts):
        chunks = (encoded(np.array(entries, dtype), codes, True) for entries, codes in parts)
        return pa.table({"a": pa.chunked_array(chunks)})

    assert_one_key(table(([2, 1], [1]), ([3, 1], [0])), table(([2, 1, 3], [1, 2])))


@pytest.mark.parametrize(
    "values", [pa.array(["a", None, "b"], pa.string_view()), encoded(["b", None, "a"], [2, 1, 0])]
)
def test_runs_of_views_and_dictionaries(values):
    runs, function = pa.RunEndEncodedArray.from_arrays([2, 3, 5], values), counting()
    column = pa.chunked_array([runs[1:], runs[:0], runs[:1]])
    assert_one_key(["a", None, "b", "b", "a"], column)
    assert [function(each) for each in (column, runs[:2], runs[3:], column)] == [0, 1, 2, 0]


def test_a_sliced_map_of_runs():
    def of_runs(offsets, keys, ends, values):
        runs = pa.RunEndEncodedArray.from_arrays(ends, values)
        return pa.MapArray.from_arrays(offsets, keys, runs)

    whole = of_runs([0, 2, 5], [0, 1, 2, 3, 4], [2, 4, 5], [7, 8, 9])
    assert_one_key(whole[1:], of_runs([0, 3], [2, 3, 4], [2, 3], [8, 9]))


def test_a_result_whose_inner_dictionary_is_an_argument_is_copied():
    function = memoize(lambda array: pa.StructArray.from_arrays([encoded(array)], ["a"]))
    function(argument := np.array([1, 2]))
    argument[0] = 9
    assert function(np.array([1, 2])).field("a").to_pylist() == [1, 2]
