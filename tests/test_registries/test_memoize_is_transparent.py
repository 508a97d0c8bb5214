"""A memoized function gives what the plain one does, whatever it is called with."""

import collections
import contextlib
import dataclasses
import datetime
import functools
import gc
import importlib
import itertools
import re
import subprocess
import sys
import types
import weakref
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from registries import memoize

from .support import QUICK
from .test_memoize import counting, is_hit
from .unchanged_columns import COLUMNS, column_and_frame

DAYS = pd.date_range("2020-01-01", periods=2)


class Tagged(np.ndarray):
    def __array_finalize__(self, source):
        self.tag = getattr(source, "tag", None)


@dataclasses.dataclass
class Batch:
    values: object
    note: object = dataclasses.field(default=None, compare=False)


class Holder:
    """A result that the cache knows nothing about."""

    def __init__(self, held):
        self.held = held


def changed(thing, **attributes):
    for name, value in attributes.items():
        setattr(thing, name, value)
    return thing


def tensor(values, **options):
    return sys.modules["torch"].tensor(values, **options)


def labelled(values, *arguments, **options):
    return sys.modules["xarray"].DataArray(values, *arguments, **options)


def measured(values, unit):
    return sys.modules["pint"].get_application_registry().Quantity(values, unit)


def frame(values, **options):
    return pd.DataFrame({"a": values}, **options)


# Each makes an argument around an array, borrowing its memory where the library can.
# No two of a family look the same to a function.
FAMILIES = {
    "numpy": [
        lambda x: x,
        lambda x: x.view(np.dtype("i8", metadata={"unit": "m"})),
        lambda x: x.view(np.dtype("i8", metadata={"unit": "km"})),
        lambda x: x.astype("U1"),
        lambda x: x.astype("U2"),
        lambda x: x.astype("U1").astype(object),
        lambda x: x.astype(object),
        lambda x: x.view([("a", "i8")]),
        lambda x: x.view([("a", "i8")]).view(np.recarray),
        lambda x: changed(x.view(Tagged), tag="m"),
        lambda x: changed(x.view(Tagged), tag="km"),
        lambda x: np.ma.array(x, mask=[True, False], fill_value=7),
        lambda x: np.ma.array(x, mask=[False, True], fill_value=7),
        lambda x: np.ma.array(x, mask=[False, True], fill_value=8),
    ],
    "collections": [
        lambda x: [x],
        lambda x: (x,),
        lambda x: x.tolist(),
        lambda x: x.astype(float).tolist(),
        lambda x: {"a": x, "b": 1},
        lambda x: {"b": 1, "a": x},
        lambda x: {"a": x, "b": True},
        lambda x: collections.OrderedDict(a=x, b=1),
        lambda x: collections.deque([x]),
        lambda x: collections.deque([x], 1),
        lambda x: Batch(x),
        lambda x: Batch(x, 0.0),
        lambda x: Batch(x, -0.0),
        lambda x: Batch(x, Decimal("1.0")),
        lambda x: Batch(x, Decimal("1")),
    ],
    "pandas": [
        lambda x: frame(x, copy=False),
        lambda x: changed(frame(x), attrs={"unit": "m"}),
        lambda x: changed(frame(x), attrs={"unit": "km"}),
        lambda x: frame(x).set_flags(allows_duplicate_labels=False),
        lambda x: frame(x, index=[0, 1]),
        lambda x: frame(x, index=DAYS),
        lambda x: frame(x, index=pd.DatetimeIndex(DAYS.to_numpy())),
        lambda x: frame(x, index=DAYS.tz_localize("UTC")),
        lambda x: pd.Series(x, copy=False),
        lambda x: pd.Series(x, name="a"),
        lambda x: pd.Series([0, 0], pd.Index(x, copy=False)),
        lambda x: pd.Series(x, dtype="Int64"),
        lambda x: pd.Series(x, dtype=pd.CategoricalDtype(range(10))),
        lambda x: pd.Series(x, dtype=pd.CategoricalDtype(range(11))),
        lambda x: pd.Series([*x.tolist(), None], dtype=object),
        lambda x: pd.Series([*x.tolist(), pd.NA], dtype=object),
    ],
    "pyarrow": [
        lambda x: pa.array(x),
        lambda x: pa.table({"a": x}),
        lambda x: pa.table({"a": x}, metadata={"unit": "m"}),
        lambda x: pa.table([x], pa.schema([pa.field("a", "int64", metadata={"unit": "m"})])),
        lambda x: pa.DictionaryArray.from_arrays([0, 1], x),
        lambda x: pa.DictionaryArray.from_arrays([0, 1], [*x, 99]),
        lambda x: pa.array(x.astype("U1")),
    ],
    "polars": [
        lambda x: pl.Series(x),
        lambda x: pl.Series("a", x),
        lambda x: pl.DataFrame({"a": x}),
        lambda x: pl.Series(x).cast(pl.String),
        lambda x: pl.Series(x).cast(pl.Datetime("ms")),
        lambda x: pl.Series(x).cast(pl.Datetime("ms", "UTC")),
    ],
    "torch": [
        lambda x: sys.modules["torch"].from_numpy(x),
        lambda x: changed(tensor(x), unit="m"),
        lambda x: tensor(x).bfloat16(),
        lambda x: tensor(x).float(),
        lambda x: tensor(x).float().requires_grad_(),
    ],
    "xarray": [
        lambda x: labelled(x, dims="time"),
        lambda x: labelled(x, dims="space"),
        lambda x: labelled(x, {"time": [5, 6]}),
        lambda x: labelled(x, dims="time", attrs={"unit": "m"}),
    ],
    "pint": [lambda x: measured(x, "km"), lambda x: measured(x, "m")],
}


def seen(value):
    """All that there is to see, as text, read through each library's public interface."""
    if isinstance(value, Holder):
        return seen(value.held)
    if isinstance(value, types.FunctionType):
        return seen(value())
    if isinstance(value, list | tuple):
        return repr((type(value), list(map(seen, value))))
    names = "dtype", "attrs", "index", "tag", "unit", "requires_grad"
    details = [getattr(value, name, None) for name in names]
    details.append(getattr(details[0], "metadata", None))
    details.append(getattr(details[0], "categories", None))
    if isinstance(value, pd.DataFrame):
        details.append(value.flags)
    if isinstance(value, pa.Table):
        details += value.schema.metadata, value.field(0).metadata
    text = repr([type(value), value, *(each for each in details if not callable(each))])
    return re.sub(" at 0x\\w+", "", text)


def inner_array(value):
    """A view of the argument's data, where its library gives one."""
    if isinstance(value, Batch | dict):
        return value.values if isinstance(value, Batch) else value["a"]
    if isinstance(value, pd.DataFrame | pl.DataFrame | pa.Table):
        return np.asarray(value["a"])
    if isinstance(value, list | tuple | collections.deque):
        return value[0]
    if hasattr(value, "detach"):
        return value.detach()[:]
    return np.asarray(getattr(value, "magnitude", value))


def rewrapped(value):
    """The argument's memory, borrowed by other libraries."""
    array = inner_array(value)
    if type(array) is not np.ndarray or array.dtype != "i8":
        return array
    return pd.Series(array, copy=False), pl.Series(array), pa.array(array)


FUNCTIONS = [
    seen,
    lambda value: value,
    lambda value: [value, 1],
    inner_array,
    rewrapped,
    Holder,
    lambda value: Holder(inner_array(value)),
    lambda value: lambda: value,
    lambda value: {"a": Batch(value), "b": 1},
]
# Equal to `==`, but not to a function.
SCALARS = [1, 1.0, True, (1,), (1.0,), DAYS.tz_localize("UTC")[0]]
SCALARS.append(SCALARS[-1].tz_convert("Asia/Tokyo"))


def edit(argument, source, number):
    """Change an argument through the array that it was made from, and through its own methods."""
    source[0] = number
    edit_itself(argument, number)


def edit_itself(argument, number):
    if isinstance(argument, pd.DataFrame | pd.Series):
        argument.iloc[1] = number
        argument.index.name = f"edited {number}"
    elif isinstance(argument, list | collections.deque):
        argument.append(number)
    elif isinstance(argument, dict):
        argument["b"] = number
    elif isinstance(argument, Batch):
        argument.note = number
    elif isinstance(argument, np.ma.MaskedArray):
        argument[1] = np.ma.masked if number % 2 else number
    elif isinstance(argument, pl.Series):
        argument[1] = argument[0]
    elif hasattr(argument, "detach"):
        argument.detach()[1] = number


def edit_result(result, number):
    """Change all of a result that can be changed, short of the objects that come back as such."""
    if isinstance(result, list | tuple | collections.deque | dict | Batch):
        holder = vars(result) if isinstance(result, Batch) else result
        for item in holder.values() if isinstance(holder, dict) else holder:
            edit_result(item, number)
    with contextlib.suppress(ValueError, TypeError, IndexError):  # It is read-only, or too short.
        edit_itself(result, number)
        if isinstance(result, np.ndarray) or hasattr(result, "coords"):
            result[0] = number


def editing(value, number):
    before = seen(value)
    edit_result(value, number)
    return before


@pytest.mark.parametrize("family", FAMILIES)
def test_any_calls_and_edits_give_the_plain_results(family):
    pytest.importorskip(family)
    makers = FAMILIES[family]
    actions = st.sampled_from(["new", "again", "edit", "edit results", "edit in the call"])
    step = st.tuples(actions, st.integers(0, 99), st.booleans())

    @settings(QUICK, max_examples=10)
    @given(st.lists(st.sampled_from(makers), min_size=1, max_size=3), st.lists(step, min_size=6))
    def check(chosen, steps):
        pairs, alive, results = [(plain, memoize(plain)) for plain in FUNCTIONS], [], []
        edits, with_scalar = memoize(editing), memoize(lambda value, scalar: repr(scalar))
        for action, number, flag in steps[:12]:
            make = chosen[number % len(chosen)]
            if action == "new" or not alive:
                source = np.array([1, 2 + flag])
                alive.append((make(source), source))
            argument, source = alive[-1 if action == "new" else number % len(alive)]
            if action == "edit":
                edit(argument, source, number % 4)
            while action == "edit results" and results:
                edit_result(results.pop(), number % 4)
            for _ in range(2 if action == "edit in the call" else 0):
                ours, theirs = make(np.array([1, 2])), make(np.array([1, 2]))
                assert edits(ours, number % 4) == editing(theirs, number % 4)
                assert seen(ours) == seen(theirs)
            scalar = SCALARS[number % len(SCALARS)]
            assert with_scalar(argument, scalar) == repr(scalar)
            for plain, memoized in pairs:
                results.append(memoized(argument))
                assert seen(results[-1]) == seen(plain(argument))

    check()


@pytest.mark.parametrize("family", FAMILIES)
def test_every_function_of_every_argument_survives_an_edit(family):
    pytest.importorskip(family)
    for plain in FUNCTIONS:
        memoized = memoize(plain)
        for make in FAMILIES[family] * 3:
            argument = make(source := np.array([1, 2]))
            result = memoized(argument)
            assert seen(result) == seen(plain(make(np.array([1, 2]))))
            edit(argument, source, 9)
            edit_result(result, 8)


@pytest.mark.parametrize("family", ["numpy", "collections", "pandas", "pyarrow", "polars"])
def test_what_is_understood_is_cached(family):
    function, makers = counting(), FAMILIES[family]
    found = [function(make(np.array([1, 2]))) for make in makers * 2]
    assert found == list(range(len(makers))) * 2


def test_every_kind_of_column_is_cached():
    function = counting(maxsize=None)
    first, second = ([list(map(function, column_and_frame(n))) for n in COLUMNS] for _ in "12")
    assert first == second
    assert function.cache_info().misses == 2 * len(COLUMNS)


def test_results_that_are_computed_from_columns_are_stored():
    functions = [lambda x: x, lambda x: x[:1], lambda x: [x[:1], np.ones(2)], lambda x: Holder(1)]
    for name, plain in itertools.product(COLUMNS, functions):
        function = memoize(max_bytes=2**30)(plain)
        for argument in column_and_frame(name):
            function(argument)
            assert is_hit(function, argument), name
            assert seen(function(argument)) == seen(plain(argument)), name


def test_slices_and_chunks_are_layout():
    function, text = counting(), pa.array(["cut", "a", None, "bc", "cut"])[1:4]
    for same in text, pa.array(["a", None, "bc"]), pa.concat_arrays([text[:1], text[1:]]):
        assert function(pa.chunked_array([same[:2], same[2:]])) == 0
        assert function(pd.Series(same.to_pylist(), dtype="string[pyarrow]")) == 1
        assert function(pl.Series(same.to_pylist())) == 2
    assert function(pl.Series(["ab", None, "c"])) == 3


def test_a_view_of_a_frame_is_stored_as_a_copy():
    function, argument = memoize(lambda d: d["a"].to_numpy()), frame([1, 2])
    function(argument)
    argument.loc[0, "a"] = 9
    assert function(frame([1, 2])).tolist() == [1, 2]
    assert function.cache_info().hits == 1


def test_a_copy_keeps_other_objects_themselves():
    marker, function = Holder(1), memoize(lambda x, other: (x[:1], other, marker))
    other = Holder(2)
    for _ in range(2):
        assert function(np.ones(2), other)[1:] == (other, marker)
    assert function.cache_info() == (1, 1, 128, 1)


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.array([Holder(1)]),
        lambda: changed(frame([1]), attrs={"model": Holder(1)}),
        lambda: pl.Series([Holder(1)], dtype=pl.Object),
        lambda: type("Subclass", (pd.DataFrame,), {})({"a": [1]}),
        lambda: importlib.import_module("scipy.sparse").eye(2),
        lambda: [{1}],
        lambda: (lambda loop: loop.append(loop) or loop)([]),
    ],
)
def test_what_is_not_understood_runs_every_time(make):
    function, argument = counting(), make()
    assert [function(argument), function(argument)] == [0, 1]
    assert function.cache_info() == (0, 2, 128, 0)


def test_an_iterator_is_not_stored():
    function = memoize(lambda count: (number for number in range(count)))
    assert [list(function(2)), list(function(2))] == [[0, 1], [0, 1]]


def test_dataclasses_with_another_equality_keep_it():
    by_identity = dataclasses.make_dataclass("ByIdentity", ["size"], eq=False)
    frozen = dataclasses.make_dataclass("Frozen", ["when"], frozen=True, slots=True)
    function, one, noon = counting(), by_identity(1), pd.Timestamp("2020-01-01 12:00Z")
    arguments = one, one, by_identity(1), frozen(noon), frozen(noon), frozen(datetime.date.min)
    assert list(map(function, arguments)) == [0, 0, 1, 2, 2, 3]
    assert function(frozen(noon.tz_convert("Asia/Tokyo"))) == 4


def test_key_stands_for_the_arguments():
    function = memoize(key=lambda array, name, verbose=False: name)(lambda array, *_, **__: array)
    function(source := np.ones(2), "a")
    source[0] = 9
    assert function({"unhashable"}, "a", verbose=True).tolist() == [1, 1]
    assert function(source, "b").tolist() == [9, 1]
    by_shape = memoize(np.sum, key=lambda array: np.array(array.shape))
    assert [by_shape(np.ones(2)), by_shape(np.zeros(2)), by_shape(np.zeros(3))] == [2, 2, 0]


@pytest.mark.parametrize("key", [None, lambda t: tuple(t.shape)])
def test_gradients_reach_their_own_tensor(key):
    torch = pytest.importorskip("torch")
    function = memoize(key=key)(lambda t: (t * t).sum())
    a, b = (torch.ones(2, requires_grad=True) for _ in "ab")
    function(torch.ones(2)), function(a)
    function(b).backward()
    assert (a.grad, b.grad.tolist()) == (None, [2, 2])
    assert torch.func.grad(function)(torch.ones(2)).tolist() == [2, 2]
    assert torch.func.vmap(function)(torch.tensor([[1.0, 1], [2, 2]])).tolist() == [2, 8]
    with torch.no_grad():
        function(a)
        assert is_hit(function, a)


def test_gradients_reach_a_models_weights():
    torch = pytest.importorskip("torch")
    layer, x = torch.nn.Linear(2, 1), torch.ones(2)
    function = memoize(lambda t: layer(t).sum())
    with torch.no_grad():
        function(x)
    function(x).backward(), function(x).backward()
    assert layer.weight.grad.tolist() == [[2, 2]]
    assert x.resize_(9).shape == (9,)


def test_jax_arrays_are_cached_and_tracers_are_not():
    jax = pytest.importorskip("jax")
    function = memoize(lambda x: x * 2)
    function(jax.numpy.ones(2)).delete()  # As donating it to a compiled function does.
    assert function(jax.numpy.ones(2)).tolist() == [2, 2]
    assert jax.grad(function)(1.0) == 2
    assert function.cache_info() == (1, 2, 128, 1)


@pytest.mark.parametrize(
    ("library", "part_of"),
    [
        ("numpy", lambda whole: whole[:1]),
        ("numpy", lambda whole: Holder(whole)),
        ("numpy", lambda whole: memoryview(whole)[:1]),
        ("numpy", lambda whole: functools.partial(len, whole)),
        ("pandas", lambda whole: pd.Series(whole, copy=False).iloc[:1]),
        ("pyarrow", lambda whole: pa.table({"a": whole})[:1]),
        ("polars", lambda whole: pl.Series(whole)[:1]),
        ("torch", lambda whole: sys.modules["torch"].from_numpy(whole)[:1]),
        ("torch", lambda whole: sys.modules["torch"].from_numpy(whole)[:1].numpy()),
        ("xarray", lambda whole: labelled(whole)[:1]),
    ],
)
def test_max_bytes_counts_all_that_a_result_keeps_alive(library, part_of):
    pytest.importorskip(library)
    wholes = []

    @memoize(max_bytes=2**20)
    def function(number):
        wholes.append(weakref.ref(whole := np.ones(50_000)))
        return part_of(whole)

    for number in range(6):
        function(number)
    gc.collect()
    assert sum(whole() is not None for whole in wholes) <= 2
    assert function.cache_info().currsize >= 2


def test_a_function_of_the_main_module_goes_to_joblib():
    pytest.importorskip("joblib")
    script = (
        "import joblib, numpy, registries\n"
        "@registries.memoize(max_bytes=2**20)\n"
        "def total(x): return int(x.sum())\n"
        "total(numpy.ones(1))\n"
        "print(joblib.Parallel(2)(joblib.delayed(total)(numpy.ones(n)) for n in (1, 2, 2)))"
    )
    command, root = [sys.executable, "-c", script], Path(__file__).parents[2]
    run = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert run.stdout == "[1, 2, 2]\n", run.stderr
