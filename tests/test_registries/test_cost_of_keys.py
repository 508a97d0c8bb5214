"""A key costs what its input holds, however uneven, shared or finely cut that is."""

import collections
import dataclasses
import functools

import numpy as np
import pandas as pd
import polars as pl
import pytest

from registries import TensorKey, TensorMap, memoize

from .support import peak_memory
from .test_memoize import counting, is_hit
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


@dataclasses.dataclass(frozen=True)
class Fork:
    left: object
    right: object


Pair = collections.namedtuple("Pair", ["left", "right"])


def object_array(*items):
    return np.fromiter(items, object)


DOUBLINGS = {
    "list": lambda x: [x, x],
    "tuple": lambda x: (x, x),
    "named tuple": lambda x: Pair(x, x),
    "deque": lambda x: collections.deque([x, x]),
    "ragged": lambda x: [x, (x,), None],
    "pandas": lambda x: pd.Series(object_array(x, x)),
    "dict": lambda x: {"a": x, "b": x},
    "dataclass": lambda x: Fork(x, x),
    "objects": lambda x: object_array(x, x),
}


def doubled(name, leaf, depth=40):
    return functools.reduce(lambda x, _: DOUBLINGS[name](x), range(depth), leaf)


@pytest.mark.parametrize("leaf", [int, lambda number: np.full(1000, number)])
@pytest.mark.parametrize("name", DOUBLINGS)
def test_memoize_keys_a_shared_part_once(name, leaf):
    function = counting(max_bytes=2**20)
    assert [function(doubled(name, leaf(number))) for number in (1, 2, 1, 2)] == [0, 1, 0, 1]


@pytest.mark.parametrize("name", ["list", "tuple", "dict", "dataclass"])
def test_a_result_may_have_shared_parts(name):
    function = memoize(max_bytes=2**20)(lambda array: doubled(name, array))
    function(np.ones(2))
    is_stored = is_hit(function, np.ones(2))
    assert is_stored


@pytest.mark.parametrize("kind", [list, tuple])
def test_sharing_does_not_count_in_a_call(kind):
    function, (a, b, also_a) = counting(), (kind([number] * 99) for number in (1, 2, 1))
    calls = (a, a, b), (a, also_a, b), (a, b, a), (a, b, b), (a, b, also_a)
    assert [function(kind(call)) for call in calls] == [0, 0, 1, 2, 1]


def test_large_tuples_compare_as_small_ones_do():
    class Named(tuple):
        __hash__ = tuple.__hash__

        def __eq__(self, other):
            return self is other

    function, ints, floats = counting(), (1,) * 99, (1.0,) * 99
    calls = (ints, 2), (floats, 2), Pair(ints, 2), Named((ints, 2)), Named((ints, 2))
    assert list(map(function, calls[:3])) == [0, 1, 2]
    assert list(map(function, calls[3:])) == [3, 4]


@pytest.mark.parametrize(
    "make",
    [
        *(functools.partial(doubled, name, 1) for name in list(DOUBLINGS)[:6]),
        lambda: doubled("list", []),
        lambda: pd.Series([1], pd.Index(object_array(doubled("tuple", 1)), tupleize_cols=False)),
        lambda: [[0] * 10**5] * 10**5,
        lambda: [np.zeros(10**5)] * 10**5,
    ],
)
def test_a_key_of_too_many_repeats_is_refused(make):
    for use in TensorKey, TensorMap().get:
        with pytest.raises(ValueError, match="holds the same objects too many times"):
            use(make())


def test_sharing_does_not_count_in_a_key():
    assert TensorKey(doubled("list", 1, 10)) == TensorKey(np.ones([2] * 10, int))
    assert TensorKey([[1, "a"]] * 2) == TensorKey([[1, "a"], [1, "a"]])
