"""A key costs what its input holds, however uneven, shared or finely cut that is."""

import numpy as np
import polars as pl
import pytest

from registries import TensorKey, TensorMap, memoize

from .support import peak_memory
from .unchanged_text import TEXT, uneven

# Padded, these would take 100 MB as bytes and 400 MB as text.
UNEVEN = uneven(500, 200_000)


@pytest.mark.parametrize("name", TEXT)
def test_one_long_word_does_not_widen_the_others(name):
    value, function = TEXT[name](UNEVEN), memoize(max_bytes=2**30)(lambda value: 0)

    def use():
        key = TensorKey(value)
        assert value in TensorMap([(key, key.array)])
        function(value), function(value)

    assert peak_memory(use) < 20e6
    assert function.cache_info().hits == 1


def test_stacked_keys_are_not_widened():
    table = TensorMap(zip(UNEVEN, UNEVEN, strict=True))
    assert peak_memory(table.stack_keys) < 20e6
    assert table.stack_keys().tolist() == UNEVEN
    assert TensorMap([("a", 1), ("bc", 2)]).stack_keys().dtype == "U2"


@pytest.mark.parametrize("make", [list, pl.Series])
def test_only_uneven_text_is_held_as_objects(make):
    for words in uneven(500, 64), ["a" * 500, "b" * 900], ["", "b" * 900], UNEVEN:
        array = TensorKey(make(words)).array
        assert array.dtype == (object if words is UNEVEN else np.array(words).dtype)
        assert (array.tolist(), array.dtype.metadata) == (words, None)
