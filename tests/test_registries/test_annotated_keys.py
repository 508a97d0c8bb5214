"""What counts for a key although its fingerprint leaves it out, and what no key can hold."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from registries import TensorKey, TensorMap

from .support import round_trip, state_of
from .test_tensor_key import assert_one_key

FIXTURES = Path(__file__).parent / "fixtures"
ZONES = None, "UTC", "Asia/Tokyo"
ORDERS = ["a", "b"], ["b", "a"]


def arrow_times(zone):
    return pa.array([1, 2], pa.timestamp("ms", zone))


def polars_times(zone):
    return pl.Series([1, 2]).cast(pl.Datetime("ms", zone))


def arrow_order(order):
    return pa.DictionaryArray.from_arrays([order.index("a")], order, ordered=True)


def in_pandas(column):
    return pd.Series(pd.arrays.ArrowExtensionArray(column))


def in_runs(column):
    return pa.RunEndEncodedArray.from_arrays(range(1, len(column) + 1), column)


# Each makes columns that differ in one thing alone.
FAMILIES = {
    "Arrow zones": (arrow_times, ZONES),
    "encoded zones": (lambda zone: arrow_times(zone).dictionary_encode(), ZONES),
    "zones in runs": (lambda zone: in_runs(arrow_times(zone)), ZONES),
    "Polars zones": (polars_times, ZONES),
    "zones in arrays": (lambda zone: polars_times(zone).reshape((1, 2)), ZONES),
    "Arrow order": (arrow_order, ORDERS),
    "Arrow order in pandas": (lambda order: in_pandas(arrow_order(order)), ORDERS),
    "order in a frame": (lambda order: in_pandas(arrow_order(order)).to_frame(), ORDERS),
    "order in runs": (lambda order: pa.table({"a": in_runs(arrow_order(order))}), ORDERS),
    "Polars order": (lambda order: pl.Series(["a", None], dtype=pl.Enum(order)), ORDERS),
    "pandas order": (lambda order: pd.Categorical(["a", None], order, ordered=True), ORDERS),
    "pandas unordered": (lambda order: pd.Series(pd.Categorical(["a"], order)), ORDERS),
}


def columns_of(name):
    make, variants = FAMILIES[name]
    return list(map(make, variants))


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: [x, x], lambda x: (1, [x], None)])
@pytest.mark.parametrize("name", FAMILIES)
def test_zones_and_orders_count_but_leave_the_fingerprint(name, wrap):
    inputs = list(map(wrap, columns_of(name)))
    table = TensorMap(zip(inputs, range(len(inputs)), strict=True))
    for same in table, round_trip(table):
        assert [same[wrap(each)] for each in columns_of(name)] == list(range(len(inputs)))
        assert len({key.fingerprint for key in same}) == 1


def test_it_counts_which_item_has_the_zone():
    naive, zoned = arrow_times(None), arrow_times("UTC")
    assert TensorKey([naive, zoned]) != TensorKey([zoned, naive])
    assert_one_key([zoned, zoned], [polars_times("UTC"), arrow_times("UTC")])


def test_an_order_is_the_same_in_every_library():
    order = ORDERS[1]
    enum = pl.Series(["a"], dtype=pl.Enum(order))
    assert_one_key(arrow_order(order), enum, pd.Categorical(["a"], order, ordered=True))


def test_an_entry_stored_without_its_zone_or_order_is_under_its_values():
    """The zone is lost, so to find it by a zoned column would be to find it by any zone."""
    table = pickle.loads((FIXTURES / "unannotated-2.pickle").read_bytes())
    columns = {"zone": arrow_times("UTC"), "order": arrow_order(ORDERS[1])}
    assert [table[key] for key in table] == list(columns)
    for name, column in columns.items():
        assert column not in table
        assert table[TensorKey(column).array] == name
    assert [key.fingerprint for key in table] == [
        TensorKey(each).fingerprint for each in columns.values()
    ]


def test_version_3_keys_load_and_newer_ones_do_not():
    table = pickle.loads((FIXTURES / "annotated-3.pickle").read_bytes())
    assert [table[arrow_times("UTC")], table[arrow_order(ORDERS[1])]] == ["zone", "order"]
    state = state_of(next(iter(table)))
    assert state["version"] == 3
    with pytest.raises(ValueError, match="version 4, newer"):
        object.__new__(TensorKey).__setstate__({**state, "version": 4})


@pytest.mark.parametrize(
    ("library", "make"),
    [
        ("xarray", lambda xarray: xarray.DataArray([1, 2], {"x": [5, 6]})),
        ("pint", lambda pint: pint.get_application_registry().Quantity(np.ones(2), "m")),
        ("astropy.units", lambda units: np.ones(2) * units.m),
        ("narwhals", lambda narwhals: narwhals.from_native(pa.table({"a": [1]}))),
    ],
)
def test_what_cannot_be_keyed_in_full_is_refused(library, make):
    value = make(pytest.importorskip(library))
    for use in TensorKey, TensorMap().get:
        for each in value, [value, value], (1, [value]):
            with pytest.raises(TypeError, match="units or labels"):
                use(each)


def test_a_subclass_that_adds_nothing_is_its_array():
    plain = np.ones((1, 2))
    assert_one_key(plain, plain.view(type("Bare", (np.ndarray,), {})), memoryview(plain))
