import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from registries import TensorKey, TensorMap
from registries._cache import content as _content

from .support import PATIENCE, QUICK, round_trip, start, together

keys = st.builds(
    lambda items, dtype: np.array(items, dtype),
    st.lists(st.integers(0, 1), max_size=2),
    st.sampled_from(["<i2", ">i2", "u2"]),
)
values = st.none() | st.integers(0, 9)


def plain(array):
    return array.dtype.name, tuple(array.tolist())


class AgainstDict(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.table, self.model = TensorMap(), {}

    @rule(key=keys, value=values)
    def store(self, key, value):
        self.table[key] = self.model[plain(key)] = value

    @rule(key=keys, value=values)
    def insert(self, key, value):
        assert self.table.insert(TensorKey(key), value) == (plain(key) not in self.model)
        self.model.setdefault(plain(key), value)

    @rule(key=keys, value=values)
    def compute(self, key, value):
        expected = self.model.setdefault(plain(key), value)
        assert self.table.get_or_compute(key, lambda: value) == expected

    @rule(key=keys, value=values, method=st.sampled_from(["get", "pop", "setdefault"]))
    def with_default(self, key, value, method):
        expected = getattr(self.model, method)(plain(key), value)
        assert getattr(self.table, method)(key, value) == expected

    @rule(key=keys)
    def delete(self, key):
        assert (key in self.table) == (plain(key) in self.model)
        if plain(key) in self.model:
            assert self.table[key] == self.model.pop(plain(key))
            del self.table[key]
        for method in (self.table.__getitem__, self.table.__delitem__):
            with pytest.raises(KeyError):
                method(key)

    @rule(pairs=st.lists(st.tuples(keys, values), max_size=3), clear=st.booleans())
    def update(self, pairs, clear):
        if clear:
            self.table.clear()
            self.model.clear()
        self.table.update(pairs)
        self.model.update((plain(key), value) for key, value in pairs)

    @rule()
    def popitem(self):
        if self.model:
            key, value = self.table.popitem()
            assert (plain(key.array), value) == self.model.popitem()

    @rule()
    def pickle(self):
        copy = round_trip(self.table)
        assert copy == self.table
        self.table = copy

    @invariant()
    def agrees(self):
        assert [plain(key.array) for key in self.table] == list(self.model)
        assert list(self.table.values()) == list(self.model.values())
        assert len(self.table) == len(self.model)


TestAgainstDict = AgainstDict.TestCase
TestAgainstDict.settings = QUICK


def test_colliding_fingerprints_keep_their_values(monkeypatch):
    class Constant:
        def __init__(self, data): ...
        def update(self, data): ...
        def intdigest(self):
            return 7

    monkeypatch.setattr(_content.xxhash, "xxh3_64", Constant)
    arrays = [[1], [2], [[1]], np.uint64([1]), ["ab"], ["a"]]
    table = TensorMap((array, number) for number, array in enumerate(arrays))
    assert {key.fingerprint for key in table} == {7}
    assert [table[array] for array in arrays] == list(range(len(arrays)))
    assert [3] not in table


@pytest.mark.parametrize("dtype", ["f4", "?", "M8[s]"])
def test_a_lookup_makes_no_copy(dtype):
    array = np.ones((1000, 1000), dtype)
    table = TensorMap([(array, "found")])
    tracemalloc.start()
    try:
        assert table[array] == table.get_or_compute(array, list) == "found"
        assert tracemalloc.get_traced_memory()[1] < array.nbytes / 10
    finally:
        tracemalloc.stop()


def test_iteration_sees_a_snapshot():
    table = TensorMap(([number], number) for number in range(3))
    assert repr(table) == "<TensorMap: 3 keys, first <TensorKey int64 (1,) [0]>>"
    passes = zip(table, table.values(), table.items(), strict=True)
    table.clear()
    assert [(key, value) == item for key, value, item in passes] == [True] * 3


def test_a_refused_update_stores_nothing():
    table = TensorMap()
    with pytest.raises(TypeError):
        table.update([([1], 1), ([object()], 2)])
    assert not table


def test_stack_keys():
    table = TensorMap([([3, 4], 0), (np.array([1, 2], ">i8"), 0)])
    assert table.stack_keys().tolist() == [[3, 4], [1, 2]]
    assert TensorMap([("a", 0), ("bc", 0)]).stack_keys().tolist() == ["a", "bc"]
    for odd in ([1], [1.0, 2.0]):
        with pytest.raises(ValueError, match="one dtype and shape"):
            TensorMap([*table.items(), (odd, 0)]).stack_keys()
    with pytest.raises(ValueError, match="empty"):
        TensorMap().stack_keys()


def test_a_computation_blocks_no_other_key_and_yields_to_a_stored_value():
    table = TensorMap()

    def function():
        assert start(lambda: table.get_or_compute([2], lambda: "two")).result(PATIENCE) == "two"
        table[[1]] = "stored"
        return "computed"

    assert table.get_or_compute([1], function) == "stored"


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failure_reaches_one_caller_and_a_waiter_takes_over(error):
    table, calls = TensorMap(), []

    def function():
        calls.append(1)
        if len(calls) == 1:
            raise error
        return "value"

    def ask():
        try:
            return table.get_or_compute([1], function)
        except error:
            return "failed"

    assert sorted(together(*[ask] * 4)) == ["failed", "value", "value", "value"]
    assert len(calls) == 2


def test_asking_for_its_own_key_raises():
    table = TensorMap()
    asking = start(lambda: table.get_or_compute([1], lambda: table.get_or_compute([1], list)))
    with pytest.raises(RuntimeError, match="its own key"):
        asking.result(PATIENCE)
    assert table.get_or_compute([1], lambda: "later") == "later"


def test_two_threads_that_need_each_others_keys_do_not_hang():
    a, b, both_computing = TensorMap(), TensorMap(), threading.Barrier(2)

    def ask(mine, theirs):
        def function():
            both_computing.wait(PATIENCE)
            return theirs.get_or_compute([1], lambda: "taken over")

        try:
            return mine.get_or_compute([1], function)
        except RuntimeError:
            return "refused"

    assert sorted(together(lambda: ask(a, b), lambda: ask(b, a))) == ["refused", "taken over"]
