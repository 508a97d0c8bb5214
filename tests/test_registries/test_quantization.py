"""Scales and zero points, checked against ONNX's own operators and ONNX Runtime's formulas."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator
from onnxruntime.quantization.quant_utils import compute_scale_zp

from registries import Calibrator, quantization_of

from .support import QUICK

INTEGERS = ["int4", "uint4", "int8", "uint8", "int16", "uint16"]
FLOATS = ["float8_e4m3fn", "float8_e5m2"]
LAYOUTS = [
    {},
    {"axis": 0},
    {"axis": -1},
    {"axis": 1, "group_size": 16},
    {"axis": 0, "group_size": 4},
]


def through_onnx(values, dtype, quantization, axis=None, group_size=None):
    """Return `values` after QuantizeLinear and DequantizeLinear."""
    layout = {} if axis is None else {"axis": axis % values.ndim, "block_size": group_size or 0}
    constants = {
        "scale": np.asarray(quantization.scale, np.float32),
        "zero": np.asarray(quantization.zero_point).astype(dtype),
    }
    graph = onnx.helper.make_graph(
        [
            onnx.helper.make_node("QuantizeLinear", ["x", "scale", "zero"], ["q"], **layout),
            onnx.helper.make_node("DequantizeLinear", ["q", "scale", "zero"], ["y"], **layout),
        ],
        "there and back",
        [onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, None)],
        [onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 21)])
    return ReferenceEvaluator(model).run(None, {"x": values.astype(np.float32)})[0]


def row_errors(rows, dtype, scale, zero_point):
    scale, zero_point = (np.array(part, float).reshape(-1, 1) for part in (scale, zero_point))
    if dtype in FLOATS:
        top = float(ml_dtypes.finfo(dtype).max)
        levels = np.clip(rows / scale, -top, top).astype(dtype).astype(float)
    else:
        limits = ml_dtypes.iinfo(dtype)
        levels = np.clip(np.rint(rows / scale) + zero_point, limits.min, limits.max)
    return (((levels - zero_point) * scale - rows) ** 2).sum(axis=1)


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_onnx_restores_the_weights(rng, dtype, symmetric, layout):
    # Magnitudes that differ along every axis, so that a misplaced scale shows.
    sizes = np.exp(rng.normal(size=(6, 1, 1)) + rng.normal(size=3)) * np.arange(1, 38)[:, None]
    weights = (rng.standard_normal((6, 37, 3)) * sizes).astype(np.float32)
    errors = {}
    for method in ("minmax", "mse"):
        found = quantization_of(weights, dtype, method=method, symmetric=symmetric, **layout)
        errors[method] = np.abs(through_onnx(weights, dtype, found, **layout) - weights)
        if layout:
            assert (found.scale.dtype, found.zero_point.dtype) == (np.float64, np.dtype(dtype))
        else:
            assert tuple(map(type, found)) == (float, int)
    whole = quantization_of(weights, dtype, symmetric=symmetric, **layout)
    scale, axis = np.asarray(whole.scale), layout.get("axis", 0)
    if "group_size" in layout:
        scale = scale.take(np.arange(weights.shape[axis]) // layout["group_size"], axis)
    else:
        scale = np.moveaxis(scale.reshape(-1, 1, 1), 0, axis)
    bound = np.abs(weights) / 8 + scale / 512 if dtype in FLOATS else 0.51 * scale
    assert (errors["minmax"] <= bound).all()
    assert np.square(errors["mse"]).sum() <= 1.001 * np.square(errors["minmax"]).sum()


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_formulas_are_onnx_runtimes(rng, dtype, symmetric):
    limits = ml_dtypes.iinfo(dtype)
    qmin = -limits.max if symmetric and limits.min else limits.min
    for ends in [*np.sort(rng.normal(size=(20, 2))), [0, 0], [0, 1e-44], [-1e-38, 1e-38]]:
        low, high = ends = np.float32(ends)
        levels = np.array(qmin, np.int32), np.array(limits.max, np.int32)
        zero_point, scale = compute_scale_zp(low, high, *levels, symmetric)
        calibrator = Calibrator()
        calibrator.observe("x", ends)
        found = calibrator.quantization("x", dtype, symmetric=symmetric)
        assert found == quantization_of(ends, dtype, symmetric=symmetric)
        assert (np.float32(found.scale), found.zero_point) == (scale, zero_point)


@pytest.mark.parametrize(("dtype", "largest"), [("float8_e4m3fn", 448), ("float8_e5m2", 57344)])
def test_float8_is_always_symmetric(dtype, largest):
    assert quantization_of([-1, 3], dtype, symmetric=False) == (3 / largest, 0)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("dtype", ["int4", "uint4", "int8", "float8_e4m3fn"])
@pytest.mark.parametrize("shape", [(200, 32), (50, 127), (6, 1000), (1, 10_000)], ids=str)
def test_mse_matches_a_plain_search(rng, shape, dtype, symmetric):
    rows = rng.standard_t(4, shape) + 0.5
    shares = np.linspace(0.1, 1, 46)
    pairs = [(share, share) for share in shares]
    if not symmetric:
        pairs += [(a, b) for a in shares[::5] for b in shares[::5]]
    ends = np.column_stack([rows.min(axis=1), rows.max(axis=1)])
    tried = [quantization_of(ends * pair, dtype, axis=0, symmetric=symmetric) for pair in pairs]
    errors = np.array([row_errors(rows, dtype, *each) for each in tried])
    found = quantization_of(rows, dtype, axis=0, method="mse", symmetric=symmetric)
    ours = row_errors(rows, dtype, *found)
    assert ours.sum() <= 1.015 * errors.min(axis=0).sum()
    assert (ours <= errors[shares.size - 1] * (1 + 1e-9)).all()


@pytest.mark.parametrize("dtype", ["uint4", "int16", *FLOATS])
def test_a_calibrators_mse_matches_the_search_on_the_data(rng, dtype):
    values, calibrator = rng.laplace(size=(1, 50_000)), Calibrator()
    calibrator.observe("x", values)
    found = calibrator.quantization("x", dtype, method="mse", symmetric=True)
    direct = quantization_of(values, dtype, method="mse", symmetric=True)
    assert row_errors(values, dtype, *found) <= 1.03 * row_errors(values, dtype, *direct)


def test_threads_layout_and_dtype_leave_no_trace(rng):
    weights = rng.standard_normal((300, 200)).astype(ml_dtypes.bfloat16)
    single = weights.astype(np.float32)
    options = {"axis": 0, "group_size": 32, "method": "mse"}
    expected = quantization_of(single, "int4", threads=1, **options)
    for same in weights, single.astype(">f8"), np.asfortranarray(single), single.tolist():
        found = quantization_of(same, "int4", threads=3, **options)
        assert [part.tobytes() for part in found] == [part.tobytes() for part in expected]
    assert np.array_equal(single, weights)


def test_a_group_longer_than_its_axis():
    found = quantization_of([[1, -127], [254, 0]], axis=1, group_size=2**40, symmetric=True)
    assert found.scale.tolist() == [[1], [2]]


@QUICK
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
def test_any_finite_weights_give_a_usable_scale(values):
    for dtype in "int4", "uint8", "float8_e5m2":
        scale, _ = quantization_of(values, dtype, method="mse")
        assert 2.0**-126 <= scale < np.inf


def test_torch_dtypes():
    torch = pytest.importorskip("torch")
    weights = torch.tensor([-1.0, 3.0], requires_grad=True)
    names = {getattr(torch, name): name for name in INTEGERS + FLOATS}
    for dtype, name in (names | {torch.qint8: "int8", torch.quint8: "uint8"}).items():
        assert quantization_of(weights, dtype) == quantization_of([-1, 3], name)
    with pytest.raises(ValueError, match=r"dtype must be .* torch.float32"):
        quantization_of(weights, torch.float32)


@pytest.mark.parametrize(
    ("array", "options", "error", "message"),
    [
        ([1, np.nan], {}, ValueError, "1 NaN"),
        ([[1, np.inf]], {"axis": 0, "method": "mse"}, ValueError, "1 infinite"),
        ([], {}, ValueError, "at least one value"),
        ([1j], {}, TypeError, "array must hold real"),
        ([1], {"axis": 1}, np.exceptions.AxisError, "axis"),
        ([1], {"group_size": 2}, ValueError, "needs the axis"),
        ([1], {"axis": 0, "group_size": 0}, ValueError, "group_size"),
        ([1], {"method": "entropy"}, ValueError, "method"),
        ([1], {"symmetric": 1}, TypeError, "symmetric"),
        ([1], {"threads": 0}, ValueError, "threads"),
    ],
)
def test_refusals(array, options, error, message):
    with pytest.raises(error, match=message):
        quantization_of(array, **options)


@pytest.mark.parametrize("method", ["minmax", "mse"])
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_tiny_float16_weights_get_a_scale_that_float16_holds(dtype, symmetric, method):
    weights, limits = np.float16([[2e-6, -1e-6]]), np.iinfo(dtype)
    scale, zero = quantization_of(weights, dtype, axis=0, symmetric=symmetric, method=method)
    scale = scale.astype(np.float16).astype(float)
    levels = np.clip(np.rint(weights / scale) + zero, limits.min, limits.max)
    np.testing.assert_array_equal((levels - zero) * scale, weights)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("dtype", ["int4", "int8", "uint8", "int16"])
def test_a_float16_scale_is_rounded_up_and_clips_nothing(rng, dtype, symmetric):
    sizes = np.r_[1.12e-5, np.geomspace(1e-6, 6e4, 99)][:, None]
    weights = np.float16(sizes * np.c_[np.ones(100), rng.uniform(-1, 1, (100, 9))])
    scale, zero = quantization_of(weights, dtype, axis=0, symmetric=symmetric)
    exact = quantization_of(np.float64(weights), dtype, axis=0, symmetric=symmetric).scale
    np.testing.assert_array_equal(scale.astype(np.float16), scale)
    assert (np.nextafter(np.float16(scale), np.float16(0)) < exact).all()
    assert (exact <= scale).all()
    limits, scale, zero = ml_dtypes.iinfo(zero.dtype), scale[:, None], zero.astype(int)[:, None]
    levels = np.clip(np.rint(weights / scale) + zero, limits.min, limits.max)
    assert (abs((levels - zero) * scale - weights) <= 0.501 * scale).all()


def test_a_range_too_wide_for_float64_has_a_scale():
    assert quantization_of([-(2.0**1023), 2.0**1023], "uint8") == (2.0**1023 / 127.5, 128)
