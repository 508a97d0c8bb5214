import logging

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from registries import FingerprintLookup, Outcome

from .support import QUICK, round_trip, state_of

NUMBERS = [0, 1, 2, 2**64 - 1]
VALUES = ["", "a", b"a"]
numbers, values = st.sampled_from(NUMBERS), st.sampled_from(VALUES)


class AgainstDicts(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.lookup, self.keys, self.values = FingerprintLookup(), {}, {}

    @rule(key=numbers, intermediate=numbers)
    def first_half(self, key, intermediate):
        expected = "REGISTERED"
        if intermediate in self.keys:
            same = self.keys[intermediate] == key
            expected = "ALREADY_REGISTERED" if same else "INTERMEDIATE_TAKEN"
        self.keys.setdefault(intermediate, key)
        outcome = self.lookup.register_key_and_intermediate(np.uint64(key), intermediate)
        assert outcome.name == expected

    @rule(intermediate=numbers, value=values)
    def second_half(self, intermediate, value):
        key = self.keys.get(intermediate)
        reasons = {
            "UNKNOWN_INTERMEDIATE": key is None,
            "ALREADY_REGISTERED": (key, value) in self.values.items(),
            "KEY_TAKEN": key in self.values,
            "VALUE_TAKEN": value in self.values.values(),
        }
        expected = next((reason for reason in reasons if reasons[reason]), "REGISTERED")
        assert self.lookup.register_intermediate_and_value(intermediate, value).name == expected
        if expected == "REGISTERED":
            self.values[key] = value

    @rule(key=numbers)
    def discard(self, key):
        self.lookup.discard(key)
        self.values.pop(key, None)
        self.keys = {name: named for name, named in self.keys.items() if named != key}

    @rule()
    def pickle(self):
        self.lookup = round_trip(self.lookup)

    @invariant()
    def agrees(self):
        assert dict(self.lookup.items()) == self.values
        assert len(self.lookup) == len(self.values)
        assert [self.lookup.lookup(key) for key in NUMBERS] == list(map(self.values.get, NUMBERS))
        owners = {value: key for key, value in self.values.items()}
        assert list(map(self.lookup.key_for, VALUES)) == list(map(owners.get, VALUES))


TestAgainstDicts = AgainstDicts.TestCase
TestAgainstDicts.settings = QUICK


def test_only_registered_is_true():
    assert [outcome for outcome in Outcome if outcome] == [Outcome.REGISTERED]


def test_each_conflict_is_named_and_logged(caplog):
    lookup = FingerprintLookup()
    with caplog.at_level(logging.DEBUG, "registries"):
        lookup.register_key_and_intermediate(1, 10)
        lookup.register_key_and_intermediate(2, 20)
        lookup.register_intermediate_and_value(10, "a")
        assert lookup.register_intermediate_and_value(10, "a") is Outcome.ALREADY_REGISTERED
        assert not caplog.records
        assert lookup.register_key_and_intermediate(2, 10) is Outcome.INTERMEDIATE_TAKEN
        assert lookup.register_intermediate_and_value(10, "b") is Outcome.KEY_TAKEN
        assert lookup.register_intermediate_and_value(20, "a") is Outcome.VALUE_TAKEN
    assert [record.levelname for record in caplog.records] == ["DEBUG"] * 3
    assert repr(lookup) == "<FingerprintLookup: 1 complete, 1 awaiting a value>"


@pytest.mark.parametrize(
    ("method", "arguments", "error", "message"),
    [
        ("register_key_and_intermediate", (-1, 5), ValueError, "key .* not -1"),
        ("register_key_and_intermediate", (5, 2**64), ValueError, "intermediate must be from 0"),
        ("register_key_and_intermediate", (True, 5), TypeError, "key .* not True"),
        ("register_intermediate_and_value", (10, bytearray()), TypeError, "value .* bytearray"),
        ("lookup", (1.0,), TypeError, "key .* not 1"),
        ("key_for", (None,), TypeError, "value must be str or bytes"),
        ("discard", ("1",), TypeError, "key must be an integer"),
    ],
)
def test_a_refused_call_changes_nothing(method, arguments, error, message):
    lookup = FingerprintLookup()
    lookup.register_key_and_intermediate(1, 10)
    before = state_of(lookup)
    with pytest.raises(error, match=message):
        getattr(lookup, method)(*arguments)
    assert state_of(lookup) == before


def test_numpy_scalars_come_back_plain():
    lookup = FingerprintLookup()
    lookup.register_key_and_intermediate(np.int8(1), np.uint64(2))
    lookup.register_intermediate_and_value(2, np.str_("a"))
    assert [type(part) for part in lookup.items()[0]] == [int, str]
