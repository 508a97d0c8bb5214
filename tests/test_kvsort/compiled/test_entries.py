"""A small call gives the same answer whether its driver runs compiled or interpreted."""

import sys
import tracemalloc

import numpy as np
import pytest

import kvsort
from kvsort._jit.compiler.operands import MAX_ITEMS, MAX_ITEMS_TO_SELECT
from kvsort._njit.entries import Entries
from tests.test_kvsort import oracle
from tests.test_kvsort.support import run_script


def flat(keys):
    return keys.reshape(-1)


def in_order(keys, **options):
    return kvsort.sort.__wrapped__(keys, None, **options)


# Each takes a function and keys. The last axis has at least three.
CALLS = {
    "sort": [
        lambda f, a: f(a),
        lambda f, a: f(a, 0, descending=True, ordering="numpy"),
        lambda f, a: f(a, None, threads=2),
    ],
    "argsort": [lambda f, a: f(a), lambda f, a: f(a, 0, descending=True), lambda f, a: f(a, None)],
    "sort_by_key": [
        lambda f, a: f(a, np.arange(a.size).reshape(a.shape), 0),
        lambda f, a: f(a, np.arange(a.size).astype("U5").reshape(a.shape), descending=True),
    ],
    "lexsort": [lambda f, a: f((a, a[::-1].copy())), lambda f, a: f((a, a), 0, descending=True)],
    "top_k": [lambda f, a: f(a, 2), lambda f, a: f(a, 1, 0, mode="smallest"), lambda f, a: f(a, 0)],
    "partition": [lambda f, a: f(a, 1), lambda f, a: f(a, [-1, 0, 2, 0], None)],
    "argpartition": [lambda f, a: f(a, np.int64(-2)), lambda f, a: f(a, 0, 0)],
    "rank": [lambda f, a: f(a), lambda f, a: f(a, 0, method="dense", descending=True, pct=True)],
    "unique": [
        lambda f, a: f(a),
        lambda f, a: f(a, return_counts=True),
        lambda f, a: f(a, True, True),
        lambda f, a: f(a, True, True, True),
    ],
    "factorize": [lambda f, a: f(flat(a))],
    "group": [lambda f, a: f(flat(a), ordering="total")],
    "isin": [lambda f, a: f(a, flat(a)[:2]), lambda f, a: f(a, a[::2], invert=True)],
    "searchsorted": [
        lambda f, a: f(in_order(a), a),
        lambda f, a: f(in_order(a, descending=True)[::2], flat(a)[:1], "right", descending=True),
        lambda f, a: f(in_order(a)[::-1], a, descending=True, ordering="total"),
    ],
}
OF_REAL_NUMBERS = {
    "isin": [lambda f, a: f(a, [0, 1, -1]), lambda f, a: f(a, 0.5)],
    "searchsorted": [
        lambda f, a: f(in_order(a), 0),
        lambda f, a: f(in_order(a), -0.0, ordering="total"),
        lambda f, a: f(in_order(a), [np.nan, 0.5, -1e300, 2.0**63], "right"),
        lambda f, a: f(in_order(a), np.uint8(200)),
    ],
    "median": [lambda f, a: f(a), lambda f, a: f(a, 0), lambda f, a: f(a, -1)],
    "nanmedian": [lambda f, a: f(a)],
    "quantile": [lambda f, a: f(a, 0.3, -1), lambda f, a: f(a, [0.0, 0.9], 0, method="nearest")],
    "nanquantile": [lambda f, a: f(a, 0.8, method="hazen"), lambda f, a: f(a, 0.2, method="lower")],
    "rolling_median": [lambda f, a: f(a, 3), lambda f, a: f(a, 70, 0, min_count=1, center=True)],
    "rolling_quantile": [
        lambda f, a: f(a, 4, 0.3, method="higher", min_count=2),
        lambda f, a: f(a, 90, [0.9, 0.2], 0, min_count=1),
    ],
    "rolling_rank": [lambda f, a: f(a, 5, descending=True, min_count=1, method="min", pct=True)],
}


@pytest.fixture(autouse=True)
def compiling(monkeypatch):
    monkeypatch.setattr(Entries, "may_compile", True)
    for name in CALLS | OF_REAL_NUMBERS:
        getattr(kvsort, name).__globals__["_entries"].clear()


def entry_of(name):
    """The public function, with no way to have a call interpreted."""

    def refuse(*arguments, **options):
        raise AssertionError("the call was interpreted")

    public = getattr(kvsort, name)
    scope = public.__globals__ | {"_interpreted": refuse}
    entry = type(public)(public.__code__, scope, name, public.__defaults__)
    entry.__kwdefaults__ = public.__kwdefaults__
    return entry


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, tuple):
        for each in zip(found, expected, strict=True):
            assert_same(*each)
    else:
        oracle.assert_same_bits(np.asarray(found), np.asarray(expected))


# Each width compiles all the entries again.
NARROWER = [pytest.param(dtype, marks=pytest.mark.builds) for dtype in ("f4", "i4")]


def arrays(rng, dtype):
    for shape in (9,), (100,), (1500,), (5, 7), (2, 3, 4, 5), (MAX_ITEMS,):
        yield oracle.awkward(rng, shape, dtype)
    yield oracle.awkward(rng, (30, 12), dtype)[::-2, ::3]


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("dtype", ["f8", "i8", "u8", "M8[s]", *NARROWER])
def test_any_numbers(rng, name, dtype):
    for keys in arrays(rng, dtype):
        for call in CALLS[name]:
            assert_same(call(entry_of(name), keys), call(getattr(kvsort, name).__wrapped__, keys))


@pytest.mark.parametrize("name", OF_REAL_NUMBERS)
@pytest.mark.parametrize("dtype", ["f8", "i8", "u8", *NARROWER])
def test_real_numbers(rng, name, dtype):
    for keys in arrays(rng, dtype):
        for call in OF_REAL_NUMBERS[name]:
            assert_same(call(entry_of(name), keys), call(getattr(kvsort, name).__wrapped__, keys))


@pytest.mark.parametrize(
    "name", ["sort", "searchsorted", pytest.param("rolling_median", marks=pytest.mark.builds)]
)
@pytest.mark.parametrize("dtype", ["?", "i1", "u1"])
def test_narrow_numbers(rng, name, dtype):
    for keys in arrays(rng, dtype):
        for call in CALLS.get(name, []) + OF_REAL_NUMBERS.get(name, []):
            assert_same(call(entry_of(name), keys), call(getattr(kvsort, name).__wrapped__, keys))


def test_an_entry_loads_by_itself_when_it_shares_an_overload():
    """Numba compiles an overload for its first caller only, but each needs what that calls."""
    kvsort.rolling_median(np.ones(9), 3), kvsort.rolling_rank(np.ones(9), 3)
    assert run_script("print(kvsort.rolling_rank(np.ones(9), 3)[-1])") == ["2.0"]


KEYS = np.array([[3.0, 1, 2], [0, 5, 4]])


@pytest.mark.parametrize(
    "call",
    [
        lambda k: k.sort(KEYS.T),
        lambda k: k.sort(KEYS.astype(">f8")),
        lambda k: k.sort(KEYS[:0]),
        lambda k: k.sort(KEYS.reshape(1, 1, 1, 2, 3)),
        lambda k: k.sort(np.array(1.0), None),
        lambda k: k.sort_by_key(KEYS, KEYS.astype(object))[1].astype(float),
        lambda k: k.sort_by_key(KEYS[:, 0], KEYS),
        lambda k: k.lexsort((KEYS, KEYS.astype("f4"))),
        lambda k: k.unique(KEYS, axis=0),
        lambda k: k.quantile(KEYS, 1),
        lambda k: k.quantile(KEYS.astype("f4"), np.float64(0.3)),
        lambda k: k.quantile(KEYS, np.float32([0.1])),
        lambda k: k.median(KEYS.astype("m8[s]")),
        lambda k: k.searchsorted(KEYS[0, 1:].astype("m8[s]"), np.array([1500], "m8[ms]")),
        lambda k: k.searchsorted(KEYS[0, 1:], 2**70),
        lambda k: k.isin(np.int64([2**53 + 1]), [2**53 + 1, 0.5]),
        lambda k: k.isin(np.array(1.0), 1),
    ],
)
def test_what_an_entry_does_not_take_is_interpreted(call):
    class Interpreted:
        def __getattr__(self, name):
            return getattr(kvsort, name).__wrapped__

    found, expected = call(kvsort), call(Interpreted())
    assert_same(found, expected)
    assert getattr(found, "strides", None) == getattr(expected, "strides", None)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: kvsort.sort(KEYS, 2), np.exceptions.AxisError, "axis 2"),
        (lambda: kvsort.sort(KEYS, True), TypeError, "axis must be an integer"),
        (lambda: kvsort.sort(KEYS, descending=1), TypeError, "descending must be"),
        (lambda: kvsort.sort(KEYS, threads=0), ValueError, "threads must be"),
        (lambda: kvsort.rank(KEYS, ordering=None), TypeError, "ordering must be"),
        (lambda: kvsort.top_k(KEYS, 4), ValueError, "length, 3, not 4"),
        (lambda: kvsort.partition(KEYS, 3), ValueError, "not 3"),
        (lambda: kvsort.quantile(KEYS, 1.5), ValueError, "not 1.5"),
        (lambda: kvsort.group(KEYS), ValueError, "must be 1-D, not of shape"),
        (lambda: kvsort.searchsorted(KEYS, 1), ValueError, "must be 1-D, not of shape"),
        (lambda: kvsort.rolling_median(KEYS, 2, None), TypeError, "axis must be an integer"),
        (lambda: kvsort.rolling_rank(KEYS.astype("M8[s]"), 2), TypeError, "real numbers"),
    ],
)
def test_errors_are_worded_by_python(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_row_of_nans_still_warns():
    with pytest.warns(RuntimeWarning, match="All-NaN") as caught:
        assert np.isnan(kvsort.nanmedian(np.full(3, np.nan)))
    assert [each.filename for each in caught] == [__file__]


def test_references_and_copies_are_released():
    keys = np.arange(2000.0).astype("M8[s]")[::2]
    kvsort.sort_by_key(keys, keys)
    counts = sys.getrefcount(keys), sys.getrefcount(keys.dtype)
    tracemalloc.start()
    for _ in range(100):
        kvsort.sort_by_key(keys, keys)
        with pytest.raises(ValueError, match="shape"):
            kvsort.sort_by_key(keys, keys[1:])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert (sys.getrefcount(keys), sys.getrefcount(keys.dtype)) == counts
    assert held < 10 * keys.nbytes


def test_compiled_code_frees_what_it_allocates():
    script = """
        import contextlib, warnings
        from numba.core.runtime import rtsys
        from kvsort._njit.entries import Entries

        Entries.may_compile, keys = True, np.array([[3.0, 1, 2], [np.nan] * 3])
        warnings.simplefilter("ignore")
        for call in (
            lambda: kvsort.top_k(keys, 2), lambda: kvsort.top_k(keys, 9),
            lambda: kvsort.unique(keys, True, True), lambda: kvsort.nanmedian(keys, 1),
            lambda: kvsort.partition(keys, 9), lambda: kvsort.quantile(keys, 2.0),
        ):
            with contextlib.suppress(ValueError):
                call()
        counts = rtsys.get_allocation_stats()
        print(counts.alloc > 0, counts.alloc - counts.free)
    """
    assert run_script(script, NUMBA_NRT_STATS=1) == ["True 0"]


@pytest.mark.parametrize(
    "name", ["top_k", "partition", "argpartition", "median", "quantile", "nanquantile"]
)
def test_a_selection_takes_one_longer_row(rng, name):
    for keys in rng.random(MAX_ITEMS_TO_SELECT), oracle.awkward(rng, MAX_ITEMS_TO_SELECT, "f8"):
        for call in (CALLS | OF_REAL_NUMBERS)[name]:
            assert_same(call(entry_of(name), keys), call(getattr(kvsort, name).__wrapped__, keys))
    with pytest.raises(AssertionError, match="interpreted"):
        call(entry_of(name), keys.reshape(4, -1))
