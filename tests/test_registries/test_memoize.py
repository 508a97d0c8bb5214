import collections
import dataclasses
import datetime
import functools
import itertools
import os
import pickle
import weakref
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from registries import memoize
from registries._cache import memoize as _memoize

from .support import PATIENCE, QUICK, passes_in_child, paused_in, peak_memory, start
from .test_compound_keys import DIFFERENT
from .test_contention import ROUNDS, THREADS, in_rounds

SIZES = pytest.mark.parametrize("size", [4, 10_000])


def counting(**options):
    """Return a memoized function that gives the number of the call that computed it."""
    calls = itertools.count()
    return memoize(**options)(lambda *arguments, **keywords: next(calls))


def is_hit(function, *arguments):
    before = function.cache_info().hits
    function(*arguments)
    return function.cache_info().hits == before + 1


@memoize
def doubled(array):
    """Twice as much."""
    return 2 * array


@QUICK
@given(
    st.sampled_from([None, -1, 0, 1, 3]), st.lists(st.integers(-1, 5)), st.sampled_from([1, 999])
)
def test_it_keeps_what_lru_cache_keeps(maxsize, calls, size):
    ours, numbers = counting(maxsize=maxsize), itertools.count()
    theirs = functools.lru_cache(maxsize)(lambda number: next(numbers))
    for number in calls:
        if number < 0:
            ours.cache_clear(), theirs.cache_clear()
        else:
            assert ours(np.full(size, number)) == theirs(number)
        assert ours.cache_info() == theirs.cache_info()


def test_other_arguments_are_keyed_as_a_typed_lru_cache_keys_them():
    ours, numbers = counting(), itertools.count()
    theirs = functools.lru_cache(typed=True)(lambda *arguments, **keywords: next(numbers))
    scalars = [1, 1.0, True, "1", None, (1, 2), np.ndarray, np.dtype("f4"), frozenset()]
    calls = [((each,), {}) for each in scalars] + [((each, 2), {}) for each in scalars]
    calls += [
        ((), {"a": 1, "b": 2}),
        ((), {"b": 2, "a": 1}),
        (("a", 1), {}),
        ((), {"a": 1}),
        ((), {}),
    ]
    for arguments, keywords in calls * 2:
        assert ours(*arguments, **keywords) == theirs(*arguments, **keywords)
    with pytest.raises(TypeError, match="unhashable"):
        ours(set())


@pytest.mark.parametrize(
    "wrap", [lambda x: x, lambda x: (x, 2), lambda x: [(x,)], lambda x: frozenset([x])]
)
def test_scalars_that_are_equal_are_told_apart(wrap):
    noon = datetime.datetime(2020, 1, 1, 12, tzinfo=datetime.UTC)
    east = noon.astimezone(datetime.timezone(datetime.timedelta(hours=9)))
    scalars = [1, 1.0, True, 1 + 0j, np.int8(1), Decimal(1), Decimal("1.0"), 0.0, -0.0, b"N", None]
    scalars += [noon, east, noon.replace(fold=1), noon.timetz(), east.timetz()]
    scalars += [pd.Timestamp(noon), pd.Timestamp(east), range(0), range(2, 2)]
    function, numbers = counting(), list(range(len(scalars)))
    assert [function(wrap(each)) for each in scalars * 2] == numbers * 2
    assert [function(k=wrap(each)) - len(scalars) for each in scalars * 2] == numbers * 2


def test_a_scalars_type_reaches_the_result():
    function = memoize(lambda x, k: x * k)
    assert [function(np.uint8([200]), k).item() for k in (2, 2.0)] == [144, 400]


@SIZES
def test_a_call_that_fills_its_out_is_not_stored(size):
    function = memoize(np.cumsum)
    for out in np.zeros((2, size)):
        assert function(np.ones(size), out=out) is out
        assert out[-1] == size
    assert function.cache_info().currsize == 0


Pair = collections.namedtuple("Pair", ["first", "second"])
Box = dataclasses.make_dataclass("Box", ["held"], frozen=True, slots=True, eq=False)


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (lambda x: x, lambda r: r),
        (lambda x: Pair(1, [x]), lambda r: r.second[0]),
        (lambda x: collections.defaultdict(list, a=x), lambda r: r["a"]),
        (lambda x: (1, x), lambda r: r[1]),
        (lambda x: {"a": x, "b": 1}, lambda r: r["a"]),
        (Box, lambda r: r.held),
        (lambda x: np.fromiter([x], object), lambda r: r[0]),
        (lambda x: pd.DataFrame({"a": np.fromiter([x], object)}), lambda r: r.iloc[0, 0]),
    ],
)
@pytest.mark.parametrize("make", [np.array, list, bytearray, pd.Series, np.ma.array])
def test_each_call_gets_its_own_result(make, wrap, unwrap):
    function = memoize(lambda: wrap(make([1, 2])))
    for _ in range(3):
        inner = unwrap(function())
        assert list(inner) == [1, 2]
        inner[0] = 9
    assert function.cache_info().hits == 2


def test_a_part_that_occurs_twice_is_copied_once():
    function = memoize(lambda: [np.ones(2)] * 2)
    for first, second in function(), function():
        assert first is second


def test_a_mapped_file_is_not_copied(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros(10**6))
    function = memoize(lambda mode: np.load(tmp_path / "a.npy", mode))
    assert peak_memory(lambda: (function("r"), function("r"))) < 1e6
    for number in 1, 2:
        function("r+")[0] = number
        assert function("r")[0] == number


@pytest.mark.parametrize(
    "wrap",
    [lambda x: x, np.transpose, lambda x: x.view(">f8"), lambda x: [x], list],
)
def test_what_can_never_be_stored_is_not_copied(wrap):
    large = wrap(np.zeros((100, 10_000)))
    for function, argument in (len, large), (lambda _: large, 0):
        call = functools.partial(memoize(max_bytes=100_000)(function), argument)
        assert peak_memory(call) < 1e6


@SIZES
def test_layout_does_not_matter(size):
    function, array = counting(), np.arange(size, dtype="f4").reshape(2, -1)
    for same in array, np.asfortranarray(array), array.astype(">f4"), array.repeat(2, 1)[:, ::2]:
        assert (function(same), function(1, (same, "a"), key=[same])) == (0, 1)


def test_different_inputs_are_different_calls():
    function, array = counting(maxsize=None), np.array([1, 2])
    inputs = [*DIFFERENT, array, (array,), [array], [1, 2], (1, 2), [1, 2.0], [1.0, 2.0], [[1, 2]]]
    inputs += [pd.Series(array, name=name) for name in (None, "a")]
    inputs += [pd.Series(array, dtype="category"), ("int64", (2,), array.tobytes()), [(1, 2)]]
    assert [function(each) for each in inputs * 2] == list(range(len(inputs))) * 2


@SIZES
def test_changing_an_argument_changes_nothing_stored(size):
    @memoize
    def spoils(array):
        total = array.sum()
        array[:] = 0
        return total

    array = np.ones(size)
    assert [spoils(array), spoils(array), spoils(np.ones(size))] == [size, 0, size]


@pytest.mark.parametrize("make", [np.ones, lambda size: [1] * size, lambda n: pd.Series([1] * n)])
def test_a_result_that_holds_its_argument_is_copied(make):
    function, argument = memoize(lambda x: {"whole": x, "part": (x[:2],)}), make(4)
    function(argument)
    argument[0] = 9
    result = function(make(4))
    assert function.cache_info().hits == 1
    assert (result["whole"][0], result["part"][0][0]) == (1, 1)


def test_tensors():
    torch = pytest.importorskip("torch")
    function, tensor = memoize(lambda x: x[:1]), torch.ones(2)
    function(tensor)
    tensor[0] = 9
    function(torch.ones(2))[0] = 8
    assert function(torch.ones(2)).item() == 1
    assert function.cache_info().hits == 2
    assert isinstance(function(np.ones(2, np.float32)), np.ndarray)


def test_max_bytes_counts_arguments_and_results():
    class Watched:
        """Comes back as it is, so it lives as long as its entry."""

    function = memoize(None, 50_000)(lambda array, size: [Watched(), np.zeros(size, np.uint8)])
    results = [weakref.ref(function(np.full(10_000, n, np.uint8), 5_000)[0]) for n in range(5)]
    assert [result() is not None for result in results] == [False, False, True, True, True]
    function(np.zeros(1), 60_000), function(np.zeros(60_000, np.uint8), 1)
    assert function.cache_info() == (0, 7, None, 3)
    function.cache_clear()
    assert not any(result() is not None for result in results)


def test_errors_are_not_stored_and_a_call_may_repeat_itself():
    attempts = []

    @memoize
    def flaky(array):
        attempts.append(1)
        if len(attempts) == 1:
            raise OSError
        return flaky(array) if len(attempts) == 2 else "done"

    with pytest.raises(OSError):
        flaky([1])
    assert start(lambda: flaky([1])).result(PATIENCE) == flaky([1]) == "done"
    assert flaky.cache_info() == (1, 3, 128, 1)


def test_it_passes_for_the_function():
    class Model:
        @memoize()
        def predict(self, array):
            return object()

    one, other = Model(), Model()
    assert one.predict([1]) is one.predict([1]) is not other.predict([1])
    assert (doubled.__doc__, doubled.__wrapped__(2)) == ("Twice as much.", 4)
    assert pickle.loads(pickle.dumps(doubled)) is doubled


def test_each_call_is_computed_once_under_contention():
    function = counting()
    results = in_rounds(lambda thread, turn: function(np.array([turn])))
    assert all(len(set(values)) == 1 for values in results)
    assert function.cache_info() == ((THREADS - 1) * ROUNDS, ROUNDS, 128, ROUNDS)


def test_the_bound_holds_under_contention():
    function = memoize(maxsize=2)(np.sum)
    results = in_rounds(lambda thread, turn: function(np.array([thread, turn % 2])))
    assert results == [tuple(range(turn % 2, turn % 2 + THREADS)) for turn in range(ROUNDS)]
    hits, misses, _, stored = function.cache_info()
    assert (hits + misses, stored) == (THREADS * ROUNDS, 2)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_an_eviction_can_call():
    def check():
        assert [function([number]) for number in (1, 2, 3, 2)] == [1, 2, 3, 2]

    for line in itertools.count():
        function = memoize(maxsize=1)(sum)
        function([1])
        with paused_in(_memoize._Cache.store, line, functools.partial(function, [2])) as paused:
            if not paused:
                break
            assert passes_in_child(check), f"forked at line {line}"
    assert line > 5


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"maxsize": "9"}, TypeError),
        ({"max_bytes": 1.5}, TypeError),
        ({"max_bytes": -1}, ValueError),
        ({"key": "name"}, TypeError),
    ],
)
def test_refused_bounds(options, error):
    with pytest.raises(error, match=next(iter(options))):
        memoize(**options)
