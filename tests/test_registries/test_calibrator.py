import pickle

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from registries import Calibrator, default_calibrator, quantization_of

from .support import QUICK, round_trip, state_of

names = st.sampled_from(["a", "b"])
batches = st.lists(st.floats(), max_size=5)
SHAPES = {
    "normal": lambda rng, size: rng.standard_normal(size),
    "relu": lambda rng, size: np.maximum(rng.standard_normal(size), 0),
    "laplace": lambda rng, size: rng.laplace(0.5, size=size),
    "outlier": lambda rng, size: np.r_[rng.standard_normal(size - 1), 60],
    "negative": lambda rng, size: -rng.lognormal(size=size),
    "narrow": lambda rng, size: rng.normal(100, 0.01, size),
}


def observed(*arrays, **options):
    calibrator = Calibrator()
    for array in arrays:
        calibrator.observe("x", array, **options)
    return calibrator


class AgainstLists(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.calibrator, self.values, self.reports = Calibrator(), {}, {}

    @rule(name=names, batch=batches, merged=st.booleans())
    def observe(self, name, batch, merged):
        target = Calibrator() if merged else self.calibrator
        target.observe(name, batch)
        if merged:
            self.calibrator.merge(target)
        self.values.setdefault(name, []).extend(batch)

    @rule(name=names, bounds=st.tuples(*[st.floats(allow_nan=False)] * 2).map(sorted))
    def report(self, name, bounds):
        self.calibrator.report_min_max(name, *bounds)
        self.values.setdefault(name, [])
        self.reports.setdefault(name, []).extend(bounds)

    @rule(name=names)
    def clear_data(self, name):
        self.calibrator.clear_data(name)
        self.values.pop(name, None)
        self.reports.pop(name, None)

    @rule()
    def pickle(self):
        self.calibrator = round_trip(self.calibrator)

    @invariant()
    def agrees(self):
        assert self.calibrator.names() == sorted(self.values)
        for name, values in self.values.items():
            finite = [value for value in values if np.isfinite(value)]
            counts = len(finite), np.isnan(values).sum(), np.isinf(values).sum()
            assert self.calibrator.counts(name) == counts
            ends = finite + self.reports.get(name, [])
            assert self.calibrator.get_min_max(name) == ((min(ends), max(ends)) if ends else None)


TestAgainstLists = AgainstLists.TestCase
TestAgainstLists.settings = QUICK


@QUICK
@given(st.sampled_from(list(SHAPES)), st.integers(1, 40_000), st.integers(0, 2**32))
def test_the_state_depends_only_on_the_values(shape, size, seed):
    rng = np.random.default_rng(seed)
    values = SHAPES[shape](rng, size).astype(np.float32)
    parts = np.split(np.sort(values), np.sort(rng.integers(0, size, 5)))
    workers = [Calibrator() for _ in range(3)]
    for index in rng.permutation(len(parts)):
        workers[rng.integers(3)].observe("x", parts[index].astype(rng.choice(["f4", "f8"])))
    for worker in workers[1:]:
        workers[0].merge(round_trip(worker))
    assert state_of(workers[0]) == state_of(observed(values))


def test_batches_and_zero_signs_leave_no_trace():
    assert state_of(observed([1, 2, 3, 100])) == state_of(observed([100.0], [1], [3], [2]))
    assert pickle.dumps(observed([0.0], [-0.0])) == pickle.dumps(observed([-0.0, -0.0]))


def test_cases_that_trip_other_observers():
    with_nan = observed([-10, 10], [np.nan], [1, 2])
    assert (with_nan.get_min_max("x"), with_nan.counts("x").nan) == ((-10, 10), 1)
    widthless = observed([0, 0], [1, 2])
    assert (widthless.get_min_max("x"), widthless.counts("x").finite) == ((0, 2), 4)
    ones = observed(np.broadcast_to(np.float32(1), 2**24 + 1))
    assert ones.counts("x").finite == ones.histogram("x").counts.sum() == 2**24 + 1
    assert observed(np.ones(5001, ml_dtypes.bfloat16)).counts("x") == (5001, 0, 0)
    assert round(observed(np.float16([-54800, 54800])).quantization("x").scale) == 430


def test_outliers_leave_the_state_small():
    anything = np.random.default_rng(0).integers(0, 2**64, 100_000, np.uint64).view(np.float64)
    for calibrator in observed([0, 1e-9], [0, 1e3], [-3.4e38]), observed(anything):
        assert len(pickle.dumps(calibrator)) < 256 * 1024
        assert 0 < quantization_of(calibrator.get_range("x", "mse")).scale < np.inf


@QUICK
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=6))
def test_any_finite_values_give_usable_results(values):
    calibrator = observed(values)
    assert calibrator.histogram("x").counts.sum() == len(values)
    assert calibrator.histogram("x").counts.min() >= 0
    for method in ("percentile", "mse"):
        low, high = calibrator.get_range("x", method)
        assert min(values) <= low <= high <= max(values)
    scale, zero_point = quantization_of(values)
    if max(map(abs, values)) < 1e30:
        assert calibrator.quantization("x") == (scale, zero_point)
    else:
        with pytest.raises(ValueError, match="mask"):
            calibrator.quantization("x")
    assert 0 < scale < np.inf
    assert -128 <= zero_point <= 127


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("size", "tolerance"), [(1, 0), (2, 1e-9), (3000, 1e-9), (200_000, 0.004)])
def test_percentiles_and_histogram_match_numpy(shape, size, tolerance):
    values = SHAPES[shape](np.random.default_rng(1), size)
    calibrator = observed(values)
    for percentile in (50, 90, 99.9, 100):
        expected = np.percentile(values, [100 - percentile, percentile])
        found = calibrator.get_range("x", "percentile", percentile=percentile)
        assert found == pytest.approx(expected, abs=tolerance * np.ptp(values))
    counts, edges = np.histogram(values, 50)
    histogram = calibrator.histogram("x", 50)
    assert np.array_equal(histogram.edges, edges)
    assert np.abs(histogram.counts - counts).sum() <= tolerance * size


def squared_error(values, low, high, bits, symmetric):
    top = 2 ** (bits - 1) - 1
    if symmetric:
        scale, levels = max(-low, high) / top, (-top, top)
    else:
        scale = (max(high, 0) - min(low, 0)) / (2 * top + 1)
        first = round(min(low, 0) / scale)
        levels = first, first + 2 * top + 1
    return np.mean((np.clip(np.rint(values / scale), *levels) * scale - values) ** 2)


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape != "narrow"])
@pytest.mark.parametrize(("bits", "symmetric"), [(8, False), (4, False), (8, True), (3, True)])
def test_mse_matches_a_search_on_the_raw_values(shape, bits, symmetric):
    values = SHAPES[shape](np.random.default_rng(2), 20_000)
    shares = np.geomspace(0.03, 1, 24)
    best = min(
        squared_error(values, values.min() * a, values.max() * b, bits, symmetric)
        for a in shares
        for b in shares
    )
    low, high = observed(values).get_range("x", "mse", bits=bits, symmetric=symmetric)
    assert squared_error(values, low, high, bits, symmetric) <= 1.01 * best
    assert not symmetric or low == -high


@pytest.mark.parametrize(
    ("values", "dtype", "symmetric", "expected"),
    [
        ([-1, 3], "uint8", False, (4 / 255, 64)),
        ([-1, 3], np.int8, False, (4 / 255, -64)),
        ([2, 5], "uint16", False, (5 / 65535, 0)),
        ([-5, -2], "int16", False, (5 / 65535, 32767)),
        ([-2.5, 252.5], "uint8", False, (1.0, 2)),
        ([-3.5, 251.5], "uint8", False, (1.0, 4)),
        ([-4, 1], "int8", True, (4 / 127, 0)),
        ([0, 0], "int8", False, (1.0, 0)),
    ],
)
def test_quantization(values, dtype, symmetric, expected):
    assert observed(values).quantization("x", dtype, symmetric=symmetric) == expected


def test_channels():
    calibrator = observed([[1, np.nan], [-1, np.inf]], channel_axis=1)
    np.testing.assert_equal(calibrator.get_min_max("x"), ([-1, np.nan], [1, np.nan]))
    with pytest.raises(ValueError, match="no finite range in channel 1"):
        calibrator.get_range("x")
    calibrator.observe("x", [[0], [0]], 0)
    calibrator.get_range("x")[0][:] = 99
    np.testing.assert_equal(calibrator.quantization("x", "uint8"), ([2 / 255, 1], [128, 0]))
    assert calibrator.counts("x") == (4, 1, 1)


def test_a_histogram_survives_only_where_every_part_has_one():
    plain = Calibrator(histogram=False)
    plain.observe("x", [5])
    full = observed([1])
    full.merge(plain)
    plain.merge(observed([1]))
    assert state_of(full)["names"] == state_of(plain)["names"]
    with pytest.raises(ValueError, match="histogram=False"):
        full.get_range("x", "mse")


def mismatched():
    other = observed([1, 2], channel_axis=0)
    other.observe("new", [1])
    return other


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda c: c.observe(1, [1]), TypeError, "name must be a str"),
        (lambda c: c.observe("y", [1j]), TypeError, "array .* complex128"),
        (lambda c: c.observe("y", np.zeros(1, "m8[s]")), TypeError, "array .* timedelta"),
        (lambda c: c.observe("y", np.ma.array([1])), TypeError, "mask"),
        (lambda c: c.observe("y", [1], 1), np.exceptions.AxisError, "channel_axis"),
        (lambda c: c.observe("y", [1], 0.0), TypeError, "channel_axis"),
        (lambda c: c.observe("y", [1], threads=0), ValueError, "threads"),
        (lambda c: c.observe("x", [1], 0), ValueError, "no channels, but"),
        (lambda c: c.observe("rows", [1, 2, 3], 0), ValueError, "2 channels, but .* 3"),
        (lambda c: c.report_min_max("rows", 0, 1), ValueError, "2 channels"),
        (lambda c: c.report_min_max("x", np.nan, 1), ValueError, "low .* NaN"),
        (lambda c: c.report_min_max("x", 2, 1), ValueError, "must not exceed"),
        (lambda c: c.report_min_max("x", 0, "1"), TypeError, "high must be one real"),
        (lambda c: c.merge(mismatched()), ValueError, "'x' has"),
        (lambda c: c.merge({}), TypeError, "other must be a Calibrator"),
        (lambda c: c.counts("y"), KeyError, "y"),
        (lambda c: c.quantization("y"), KeyError, "y"),
        (lambda c: c.get_range("nans"), ValueError, "no finite value"),
        (lambda c: c.get_range("open"), ValueError, "infinite bound"),
        (lambda c: c.get_range("rows", "mse"), ValueError, "per-channel"),
        (lambda c: c.histogram("reported"), ValueError, "report_min_max"),
        (lambda c: c.histogram("x", 0), ValueError, "bins"),
        (lambda c: c.get_range("x", "median"), ValueError, "method"),
        (lambda c: c.get_range("x", percentile=0.99), ValueError, "percentile"),
        (lambda c: c.get_range("x", bits=1), ValueError, "bits"),
        (lambda c: c.get_range("x", symmetric="no"), TypeError, "symmetric"),
        (lambda c: c.quantization("x", "int32"), ValueError, "dtype must be"),
        (lambda c: c.quantization("x", 8), TypeError, "dtype must be"),
        (lambda c: c.summary("float32"), ValueError, "dtype must be"),
        (lambda c: c.summary(method="median"), ValueError, "method"),
        (lambda c: c.observe("y", [1, 2], where=[True] * 3), ValueError, "where must broadcast"),
        (lambda c: c.observe("y", [1, 2], where=[[True]] * 2), ValueError, "where must broadcast"),
        (lambda c: c.observe("y", [1, 2], where=[0.0, -np.inf]), TypeError, "where must hold"),
        (lambda c: c.observe("y", [1, 2], where=[0, 2]), TypeError, "where must hold"),
    ],
)
def test_a_refused_call_changes_nothing(call, error, message):
    calibrator = observed([1, 2])
    calibrator.observe("rows", [1, 2], 0)
    calibrator.observe("nans", [np.nan])
    calibrator.report_min_max("open", 0, np.inf)
    calibrator.report_min_max("reported", 0, np.float16(1))
    before = state_of(calibrator)
    with pytest.raises(error, match=message):
        call(calibrator)
    assert state_of(calibrator) == before


def test_counts_cannot_wrap():
    calibrator = observed([1])
    for _ in range(62):
        calibrator.merge(calibrator)
    with pytest.raises(ValueError, match="would count more"):
        calibrator.merge(calibrator)
    assert calibrator.counts("x").finite == 2**62


def test_torch_tensors():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor([-1.5, 2], dtype=torch.bfloat16, requires_grad=True)
    calibrator = observed(tensor)
    assert state_of(calibrator) == state_of(observed([-1.5, 2]))
    calibrator.report_min_max("y", tensor.min(), tensor.max())
    assert calibrator.get_min_max("y") == (-1.5, 2)


def test_the_default_is_shared():
    assert default_calibrator() is default_calibrator()
    assert isinstance(default_calibrator(), Calibrator)


def test_repr_is_short():
    calibrator = Calibrator()
    for name in "edcba":
        calibrator.observe(name, np.ones(300))
    assert repr(calibrator) == "<Calibrator: 1,500 values in 'a', 'b', 'c' and 2 more>"
    calibrator.clear()
    assert repr(calibrator) == "<Calibrator: empty>"
