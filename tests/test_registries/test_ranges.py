"""Masks, the entropy method, ignored options, and the table that `summary` gives."""

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from registries import Calibrator

from .support import QUICK, state_of
from .test_calibrator import SHAPES, observed


@pytest.mark.parametrize("dtype", ["f4", ">f8", "i8", "?", ml_dtypes.bfloat16])
@pytest.mark.parametrize("mask_dtype", [bool, np.int64])
def test_where_leaves_padding_out(rng, dtype, mask_dtype):
    array, kept = rng.normal(0, 9, (4, 6, 3)).astype(dtype), rng.random((4, 6)) < 0.6
    where = kept[..., None].astype(mask_dtype)
    assert state_of(observed(array, where=where)) == state_of(observed(array[kept]))
    by_channel = observed(array, channel_axis=2, where=where)
    assert state_of(by_channel) == state_of(observed(array[kept], channel_axis=1))


def test_where_counts_only_the_nans_that_it_keeps():
    array, where = [[np.nan, np.nan], [1, np.inf]], [True, False]
    assert observed(array, where=where).counts("x") == (1, 1, 0)
    assert observed(array, channel_axis=1, where=where).counts("x") == (1, 1, 0)
    assert observed(array, where=False).get_min_max("x") is None


def divergence(values, limit, bits):
    """By the definition, on the raw values, with 16 cells to a level."""
    levels, values = 2**bits - 1, values[values != 0]
    reach = limit * levels / (levels - 1)
    kept, edges = np.histogram(values[np.abs(values) <= limit], 16 * levels, (-reach, reach))
    reference = np.histogram(np.clip(values, -limit, limit), edges)[0].reshape(levels, 16)
    occupied = reference > 0
    means = kept.reshape(levels, 16).sum(axis=1) / np.maximum(occupied.sum(axis=1), 1)
    return scipy.stats.entropy(reference[occupied], (occupied * means[:, None])[occupied] + 1e-4)


@pytest.mark.parametrize("shape", ["normal", "laplace", "outlier"])
@pytest.mark.parametrize("bits", [4, 5])
def test_entropy_is_near_the_least_divergence(rng, shape, bits):
    values = SHAPES[shape](rng, 300_000)
    low, high = observed(values).get_range("x", "entropy", bits=bits, symmetric=True)
    least = min(divergence(values, limit, bits) for limit in np.linspace(2, 10, 33))
    assert low == -high
    assert divergence(values, high, bits) <= 1.25 * least
    assert divergence(values, high, bits) < divergence(values, np.abs(values).max(), bits)


@pytest.mark.parametrize("outlier", [100, 1e6, -3e38])
def test_entropy_drops_a_lone_outlier_however_far(rng, outlier):
    low, high = observed(rng.standard_normal(100_000), [outlier]).get_range("x", "entropy")
    assert -10 < low < -3
    assert 3 < high < 10


@pytest.mark.parametrize("values", [np.linspace(5, 6, 9999), [5, 6] * 99, [0, 0], [-2]], ids=len)
def test_entropy_keeps_a_range_that_has_no_tails(values):
    assert observed(values).get_range("x", "entropy") == (min(values), max(values))


@QUICK
@given(st.lists(st.floats(), max_size=6), st.sampled_from(["int4", "uint16", "float8_e4m3fn"]))
def test_any_values_give_a_summary(values, dtype):
    for method in "minmax", "percentile", "mse", "entropy":
        (row,) = observed(values).summary(dtype, method=method)
        assert row.finite + row.nan + row.inf == len(values)
        assert (row.low <= row.high and 0 <= row.clipped <= 1) if row.finite else row.warnings


def test_an_option_without_its_method_warns():
    calibrator = observed([1, 2, 50])
    with pytest.warns(UserWarning, match='percentile is ignored without method="perc') as caught:
        assert calibrator.get_range("x", percentile=99) == (1, 50)
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="bits is ignored"):
        assert calibrator.get_range("x", bits=4) == (1, 50)
    with pytest.warns(UserWarning, match="percentile is ignored"):
        assert calibrator.quantization("x", percentile=99) == calibrator.quantization("x", "int8")
    assert calibrator.get_range("x", "minmax", percentile=99, bits=4) == (1, 50)


@pytest.mark.parametrize("values", [[-1e-320, -5e-324], [5e-324, 1e-320], [-1e-321, 2e-321]])
@pytest.mark.parametrize("bins", [7, 256, 1000])
def test_edges_never_fall(values, bins):
    edges, counts = observed(values).histogram("x", bins)
    assert (np.diff(edges) >= 0).all()
    assert (edges[0], edges[-1], counts.sum(), counts.min()) == (*values, 2, 0)


def test_contains():
    assert [name in observed([]) for name in ("x", "y", 1, [])] == [True, False, False, False]


@pytest.mark.parametrize("dtype", ["int4", "uint8", "int16", "float8_e4m3fn"])
@pytest.mark.parametrize("method", ["minmax", "percentile", "mse", "entropy"])
def test_summary_figures_match_the_raw_values(rng, dtype, method):
    values = rng.laplace(1, size=200_000)
    calibrator = observed(values)
    (row,) = calibrator.summary(dtype, method=method)
    scale, zero_point = calibrator.quantization("x", dtype, method=method)
    if dtype.startswith("float"):
        levels = np.clip(values / scale, -448, 448).astype(dtype).astype(float)
    else:
        limits = ml_dtypes.iinfo(dtype)
        levels = np.clip(np.rint(values / scale) + zero_point, limits.min, limits.max)
    noise = np.mean(((levels - zero_point) * scale - values) ** 2)
    assert row.snr_db == pytest.approx(10 * np.log10(np.mean(values**2) / noise), abs=0.1)
    assert row.clipped == pytest.approx(np.mean((values < row.low) | (values > row.high)), abs=1e-4)
    assert (row[:4], row.warnings) == (("x", 200_000, 0, 0), ())


@pytest.mark.parametrize(
    ("extra", "warning"),
    [
        ([-3.4e38] * 500, "-3.4e+38 looks like a mask"),
        ([-1e9] * 5000, "-1e+09 looks like a mask"),
        ([-10_001, -9_999] * 99, "-1e+04 looks like a mask"),
        ([-np.inf] * 2, "2 infinite"),
        ([np.nan], "1 NaN"),
        ([3000], "non-zero values round to 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_summary_warns(rng, extra, warning):
    (row,) = observed(rng.standard_normal(1000), extra).summary()
    assert warning in row.warnings[0]


def test_large_values_alone_are_no_mask(rng):
    assert observed(rng.normal(0, 1e6, 1000)).summary()[0].warnings == ()


def test_summary_takes_every_kind_of_name():
    calibrator = Calibrator()
    calibrator.observe("channels", [[1, -2], [3, -3.4e38]], 1)
    calibrator.observe("empty", [])
    calibrator.observe("zeros", [0, 0])
    calibrator.report_min_max("open", 0, np.inf)
    calibrator.report_min_max("reported", -1, 6)
    table = calibrator.summary()
    frame = pd.DataFrame(table).set_index("name")
    assert list(frame) == ["finite", "nan", "inf", "low", "high", "clipped", "snr_db", "warnings"]
    np.testing.assert_equal(frame.high.tolist(), [3, np.nan, np.nan, 6, 0])
    causes = "mask", "no finite value", "infinite bound", "no histogram", "too narrow"
    lines = str(table).splitlines()[1:]
    for name, cause, line in zip(calibrator.names(), causes, lines, strict=True):
        assert line.startswith(name)
        assert cause in line
    assert Calibrator().summary() == []


@pytest.mark.parametrize("name", ["a\nforged", "\x1b[2J", "a\rb", "a\u2028b", "\u202e", "\ud800"])
def test_summary_shows_any_name_as_text(name):
    calibrator = Calibrator()
    calibrator.observe(name, [1, 2])
    _, line = str(calibrator.summary()).splitlines()
    assert line.isprintable()
    assert line.startswith(repr(name))
    assert calibrator.summary()[0].name == name


@pytest.mark.parametrize("hidden", [np.finfo(np.float32).min, 2e30])
@pytest.mark.parametrize(("method", "axis"), [("minmax", None), ("mse", None), ("minmax", 0)])
def test_a_mask_gets_no_scale(rng, hidden, method, axis):
    values, calibrator = rng.standard_normal((2, 500)), Calibrator()
    values[1, 7] = hidden
    calibrator.observe("masked", values, axis)
    with pytest.raises(ValueError, match=r"'masked'.*attention mask.*`where`"):
        calibrator.quantization("masked", method=method)
    calibrator.observe("kept", values, axis, where=abs(values) < 9)
    assert np.all(calibrator.quantization("kept", method=method).scale < 0.05)
    if axis is None:
        assert calibrator.quantization("masked", method="percentile", percentile=99).scale < 0.05
