"""Inputs that another thread edits while they are read, and arrays that have unset objects."""

import itertools
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from registries import Calibrator, TensorKey, TensorMap, memoize, quantization_of

from .support import round_trip, state_of
from .test_memoize import is_hit


def with_an_edit_at_each_line(make, read, place, item):
    """Yield `read(make())`, with `item` assigned at each of the registries' lines in turn."""
    for line in itertools.count():
        value, lines = make(), itertools.count()

        def trace(frame, event, argument, value=value, lines=lines, line=line):
            if not frame.f_globals.get("__name__", "").startswith("registries"):
                return None
            if event == "line" and next(lines) == line:
                value[place] = item
            return trace

        earlier = sys.gettrace()
        sys.settrace(trace)
        try:
            result = read(value)
        finally:
            sys.settrace(earlier)
        yield result
        if next(lines) <= line:
            return


@pytest.mark.parametrize(
    ("make", "item"),
    [
        (lambda: np.array(["a", "b"]), "c"),
        (lambda: np.array(["a", "b"], object), "c"),
        (lambda: np.zeros(2, "u1,f4"), (1, 2)),
        (lambda: [1, 0.5], 2**60 + 1),
        (lambda: ["a", "b"], 1),
        (lambda: [1, None], None),
        (lambda: pl.Series([1, None, 3]), None),
    ],
)
def test_a_key_is_that_of_its_input_before_or_after_an_edit(make, item):
    edited = make()
    edited[0] = item
    for key in with_an_edit_at_each_line(make, TensorKey, 0, item):
        assert key == round_trip(key)
        assert key in (TensorKey(make()), TensorKey(edited))


def test_a_key_never_holds_another_byte_for_true():
    def read(raw):
        return TensorKey(raw.view(bool))

    keys = with_an_edit_at_each_line(lambda: np.uint8([1, 0]), read, 0, 2)
    assert set(keys) == {TensorKey([True, False])}


@pytest.mark.parametrize("item", [0, 9, np.nan])
def test_an_edited_batch_leaves_a_calibrator_that_can_be_stored(item):
    def read(array):
        (calibrator := Calibrator()).observe("x", array)
        return calibrator

    read(np.ones(1))  # Loads the kernels.
    for calibrator in with_an_edit_at_each_line(lambda: np.array([1.0, 2, 3]), read, 0, item):
        assert state_of(round_trip(calibrator)) == state_of(calibrator)


def test_an_edited_mask_is_counted_as_it_was_applied():
    def read(mask):
        (calibrator := Calibrator()).observe("x", np.ones(2), 0, where=mask)
        return calibrator.counts("x")

    read(np.ones(2, bool))
    counts = with_an_edit_at_each_line(lambda: np.ones(2, bool), read, 0, False)
    assert set(counts) == {(1, 0, 0), (2, 0, 0)}


def test_an_unset_object_is_none():
    unset = np.add(np.array(["b", "a", "c"], object), "!", where=[True, False, True], out=None)
    filled = np.array(["b!", None, "c!"])
    function = memoize(max_bytes=2**20)(lambda value: value)
    assert function(unset).tolist() == filled.tolist()
    assert is_hit(function, filled)
    for wrap in pd.Series, pd.Index, pd.DataFrame:
        one, other = (wrap(array, dtype=object, copy=False) for array in (unset, filled))
        assert TensorKey(one) == TensorKey(other)
        function(one)
        assert is_hit(function, other)
    for refuses in TensorKey, TensorMap().get, quantization_of:
        for value in unset, [unset]:
            with pytest.raises(TypeError):
                refuses(value)
