"""Small models through the real ONNX Runtime."""

import io
import sys
import tracemalloc

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static

from registries import Calibrator
from registries.onnx import calibrate, quantize

from .support import Terminal, error_without, state_of

WEIGHTS = dict(zip("ab", np.random.default_rng(0).normal(0, 0.3, (2, 16, 16)), strict=True))
NETWORK = "h = MatMul(x, a) r = Relu(h) s = Add(r, x) y = MatMul(s, b)"


def model_of(body=NETWORK, inputs="x", opset=21, kind="float"):
    declared = ", ".join(f"{kind}[N, 16] {name}" for name in inputs)
    versions = f'<ir_version: 10, opset_import: ["": {opset}]>'
    model = onnx.parser.parse_model(f"{versions} f ({declared}) => ({kind}[N, 16] y) {{{body}}}")
    dtype = np.float32 if kind == "float" else kind
    weights = (onnx.numpy_helper.from_array(w.astype(dtype), name) for name, w in WEIGHTS.items())
    model.graph.initializer.extend(weights)
    return model


def batches_of(rng, count=4, rows=500):
    return [{"x": rng.laplace(size=(rows, 16)).astype(np.float32)} for _ in range(count)]


class Reader(CalibrationDataReader):
    def __init__(self, batches):
        self.batches = iter(batches)

    def get_next(self):
        return next(self.batches, None)


def run(model, batch):
    options = onnxruntime.SessionOptions()
    # Fused int8 kernels saturate on some CPUs, whatever the ranges.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options).run(None, batch)[0]


def relative_error(path, model, batch):
    expected = run(model, batch).astype(float)
    return np.linalg.norm(run(path, batch) - expected) / np.linalg.norm(expected)


def constants(path):
    return {
        each.name: onnx.numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer
    }


def test_calibration_sees_what_numpy_computes(rng):
    model, batches = model_of(), batches_of(rng)
    before, calibrator = model.SerializeToString(), calibrate(model, iter(batches))
    x = np.concatenate([batch["x"] for batch in batches])
    h = x @ WEIGHTS["a"]
    s = h.clip(0) + x
    expected = {"x": x, "h": h, "r": h.clip(0), "s": s, "y": s @ WEIGHTS["b"]}
    assert calibrator.names() == sorted(expected)
    for name, values in expected.items():
        assert calibrator.get_range(name) == pytest.approx((values.min(), values.max()), rel=1e-5)
        assert calibrator.counts(name).finite == values.size
    assert model.SerializeToString() == before
    assert state_of(calibrate(model, Reader(batches))) == state_of(calibrator)
    assert state_of(calibrate(model, batches[2:], calibrate(model, batches[:2]))) == state_of(
        calibrator
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"per_channel": True, "activation_type": QuantType.QUInt8},
        {"quant_format": QuantFormat.QOperator, "activation_type": QuantType.QUInt8},
        {"op_types_to_quantize": ["MatMul"], "extra_options": {"ActivationSymmetric": True}},
    ],
    ids=str,
)
def test_minmax_gives_onnx_runtimes_own_constants(rng, tmp_path, options):
    model, batches = model_of(), batches_of(rng)
    quantize(model, tmp_path / "ours", calibrate(model, batches), method="minmax", **options)
    quantize_static(model, tmp_path / "theirs", Reader(batches), **options)
    np.testing.assert_equal(constants(tmp_path / "ours"), constants(tmp_path / "theirs"))


@pytest.mark.parametrize("method", ["mse", "percentile", "entropy"])
@pytest.mark.parametrize(
    ("kind", "dtype", "symmetric"),
    [("QInt8", "int8", False), ("QUInt8", "uint8", True), ("QUInt16", "uint16", False)],
)
def test_the_model_has_the_calibrators_scales(rng, tmp_path, method, kind, dtype, symmetric):
    model, (held_out, *batches) = model_of(), batches_of(rng)
    calibrator, extra = calibrate(model, batches), {"ActivationSymmetric": symmetric}
    options = {"activation_type": QuantType[kind], "extra_options": extra}
    quantize(model, tmp_path / "out", calibrator, method=method, **options)
    stored = constants(tmp_path / "out")
    for name in "xsy":
        expected = calibrator.quantization(name, dtype, method=method, symmetric=symmetric)
        assert (stored[f"{name}_scale"], stored[f"{name}_zero_point"]) == pytest.approx(expected)
    assert 0 < relative_error(tmp_path / "out", model, held_out) < 0.06


def test_the_default_beats_minmax_on_long_tails(rng, tmp_path):
    model, (held_out, *batches) = model_of(), batches_of(rng, rows=20_000)
    calibrator = calibrate(model, batches)
    quantize(model, tmp_path / "default", calibrator)
    quantize(model, tmp_path / "minmax", calibrator, method="minmax")
    errors = [relative_error(tmp_path / name, model, held_out) for name in ("default", "minmax")]
    assert errors[0] < 0.9 * errors[1]


def test_only_calibrated_operators_are_quantized(rng, tmp_path):
    model = model_of()
    calibrator = calibrate(model, batches_of(rng), op_types=["MatMul"])
    assert calibrator.names() == ["h", "s", "x", "y"]
    quantize(model, tmp_path / "out", calibrator)
    assert {"x_scale", "r_scale"} & set(constants(tmp_path / "out")) == {"x_scale"}
    with pytest.raises(ValueError, match=r"no range for \['r'\]"):
        quantize(model, tmp_path / "refused", calibrator, op_types_to_quantize=["Add"])
    assert not (tmp_path / "refused").exists()


@pytest.mark.parametrize("hidden", [-3.4e38, -1e4, -np.inf])
def test_a_mask_warns_and_stays_in_float(rng, tmp_path, hidden):
    model = model_of("h = MatMul(x, a) s = Add(h, m) p = Softmax(s) y = MatMul(p, b)", "xm")
    mask = np.where(np.arange(16) < 12, 0, np.full((500, 1), hidden)).astype(np.float32)
    held_out, *batches = (batch | {"m": mask} for batch in batches_of(rng))
    calibrator = calibrate(model, batches)
    with pytest.warns(UserWarning, match=r"2 nodes stay in float.*'s' \(.*(mask|infinite)"):
        quantize(model, tmp_path / "out", calibrator)
    assert relative_error(tmp_path / "out", model, held_out) < 0.05
    quantize(model, tmp_path / "out", calibrator, op_types_to_quantize=["MatMul"])


@pytest.mark.parametrize("external", [False, True])
def test_an_old_model_in_files_gets_channels(rng, tmp_path, external):
    path, (held_out, *batches) = tmp_path / "float" / "model.onnx", batches_of(rng)
    path.parent.mkdir()
    onnx.save(model_of(opset=11), path, save_as_external_data=external, size_threshold=0)
    files = sorted(path.parent.iterdir())
    quantize(str(path), tmp_path / "out", calibrate(path, batches), per_channel=True)
    assert constants(tmp_path / "out")["a_scale"].shape == (16,)
    assert relative_error(tmp_path / "out", model_of(), held_out) < 0.06
    assert sorted(path.parent.iterdir()) == files


def test_float16_and_lists(rng, tmp_path):
    model, x = model_of(kind="float16"), rng.standard_normal((99, 16)).astype(np.float16)
    quantize(model, tmp_path / "out", calibrate(model, [{"x": x}]))
    assert constants(tmp_path / "out")["x_scale"].dtype == np.float16
    assert relative_error(tmp_path / "out", model, {"x": x}) < 0.03
    assert calibrate(model_of(), [{"x": x.tolist()}]).get_range("x") == (x.min(), x.max())


def test_memory_does_not_grow_with_the_batches(rng):
    def peak(count):
        tracemalloc.start()
        try:
            calibrate(model_of(), (batches_of(rng, 1, 10_000)[0] for _ in range(count)))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # Loads the kernels.
    assert peak(40) < 1.5 * peak(4)


def test_progress_shows_on_a_terminal_only(rng, monkeypatch):
    for stream in Terminal(), io.StringIO():
        monkeypatch.setattr(sys, "stderr", stream)
        calibrate(model_of(), batches_of(rng, 3))
        assert "3/3" in stream.getvalue() if stream.isatty() else not stream.getvalue()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m, b, c: calibrate(m, [], c), ValueError, "yielded none"),
        (lambda m, b, c: calibrate(m, b[0], c), TypeError, "put it in a list"),
        (lambda m, b, c: calibrate(m, [*b, b[0]["x"]], c), TypeError, "not ndarray"),
        (lambda m, b, c: calibrate(m, [*b, {"z": b[0]["x"]}], c), ValueError, "missing"),
        (lambda m, b, c: calibrate(m, b, c, op_types="Add"), TypeError, "list of names"),
        (lambda m, b, c: calibrate(m, b, c, op_types=["Conv"]), ValueError, "has .*MatMul"),
        (lambda m, b, c: calibrate(m, b, {}), TypeError, "calibrator must be"),
        (lambda m, b, c: calibrate(7, b, c), TypeError, "model must be"),
        (lambda m, b, c: quantize(m, "out", None), TypeError, "calibrator must be"),
        (lambda m, b, c: quantize(m, "out", Calibrator()), ValueError, "no range for"),
        (lambda m, b, c: quantize(m, "out", c, method="best"), ValueError, "method"),
        (lambda m, b, c: quantize(m, "out", c, activation_type="int8"), TypeError, "QuantType"),
        (lambda m, b, c: quantize(m, "out", c, per_chanel=True), TypeError, "per_chanel"),
    ],
)
def test_a_refused_call_changes_nothing(rng, tmp_path, monkeypatch, call, error, message):
    monkeypatch.chdir(tmp_path)
    model, batches = model_of(), batches_of(rng, 1)
    calibrator = calibrate(model, batches)
    before = state_of(calibrator)
    with pytest.raises(error, match=message):
        call(model, batches, calibrator)
    assert state_of(calibrator) == before
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("library", ["onnx", "onnxruntime"])
def test_a_missing_library_names_the_extra(library):
    assert "pip install 'kvsort[onnx]'" in error_without(library, "registries.onnx")
