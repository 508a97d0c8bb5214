"""Small models through the real ONNX Runtime."""

import io
import os
import sys
import tracemalloc
from pathlib import Path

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


def with_any_width(model):
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_param = "M"
    return model


SCORES = "h = MatMul(x, a) s = Sigmoid(h) k = Constant<value = float {640}>() "
JOINED = SCORES + "t = Mul(s, k) c = Concat<axis = 1>(t, s) "
FACTORS = f"f = Constant<value = float[16] {{{', '.join(['640'] * 8 + ['1'] * 8)}}}>() "


@pytest.mark.parametrize(
    "body",
    [
        JOINED + "y = Identity(c)",
        JOINED + "u = Transpose(c) v = Add(u, u) w = Sub(v, u) y = Transpose(w)",
        SCORES + FACTORS + "y = Mul(s, f)",
        SCORES + FACTORS + "t = Mul(s, k) big = Equal(f, k) y = Where(big, t, s)",
    ],
    ids=["joined", "passed on", "scaled", "chosen"],
)
def test_scores_beside_boxes_stay_in_float(rng, tmp_path, body):
    model, (batch,) = with_any_width(model_of(body)), batches_of(rng, 1)
    with pytest.warns(UserWarning, match=r"in float \(.*no scale suits.*differ 6\d\d-fold"):
        quantize(model, tmp_path / "out", calibrate(model, [batch]), method="minmax")
    assert abs(run(tmp_path / "out", batch) - run(model, batch))[:, -8:].max() < 0.05
    assert "a_quantized" in constants(tmp_path / "out")


@pytest.mark.parametrize(
    ("body", "options"),
    [
        (JOINED, {"op_types_to_quantize": ["Concat"]}),
        (JOINED, {"activation_type": QuantType.QInt16}),
        (JOINED.replace("640", "4"), {}),
    ],
    ids=["listed", "16 bits", "alike"],
)
def test_parts_share_a_scale_if_they_can_or_must(rng, tmp_path, body, options):
    model = with_any_width(model_of(body + "y = Identity(c)"))
    quantize(model, tmp_path / "out", calibrate(model, batches_of(rng, 1)), **options)
    assert "c_scale" in constants(tmp_path / "out")


@pytest.mark.parametrize(
    "middle",
    [
        "t = Transpose(h) q = MatMul(t, h) n = MatMul(h, q)",
        "g = Constant<value = float[1] {1}>() n = LayerNormalization(h, g)",
    ],
    ids=["attention", "normalization"],
)
def test_a_transformer_has_only_its_products_with_weights_quantized(rng, tmp_path, middle):
    model = model_of(f"h = MatMul(x, a) {middle} p = MatMul(n, b) y = Add(p, x)")
    calibrator, path = calibrate(model, batches_of(rng, 1)), tmp_path / "out"

    def scaled():
        return {name[0] for name in constants(path) if name.endswith("_scale")}

    with pytest.warns(UserWarning, match=r"nodes stay in float \(.*1 Add.*transformer"):
        quantize(model, path, calibrator, per_channel=True)
    assert scaled() == set("xanb")
    with pytest.warns(UserWarning, match="transformer"):
        quantize(
            model,
            path,
            calibrator,
            quant_format=QuantFormat.QOperator,
            activation_type=QuantType.QUInt8,
        )
    assert scaled() == set("xahnbp")
    quantize(model, path, calibrator, op_types_to_quantize=["MatMul", "Add"])
    assert scaled() >= set("xahnbpy")


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize(
    ("read", "written"),
    [("model", "out"), ("weights", "out"), ("weights", "out.data"), ("model", "out.data")],
)
def test_no_file_of_the_float_model_is_replaced(rng, tmp_path, link, read, written):
    names = {"model": "model", "weights": "weights"} | ({} if link else {read: written})
    path, external = tmp_path / names["model"], {"location": names["weights"], "size_threshold": 0}
    onnx.save(model_of(), path, save_as_external_data=True, **external)
    calibrator = calibrate(path, batches_of(rng, 1))
    if link:
        link(tmp_path / read, tmp_path / written)
    files = {each: each.read_bytes() for each in tmp_path.iterdir()}
    with pytest.raises(ValueError, match="float model is read from"):
        quantize(path, tmp_path / "out", calibrator, use_external_data_format=written != "out")
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == files


@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_weights_that_move_to_their_own_file_stay_private(rng, tmp_path, mode):
    model = with_any_width(model_of())
    model.graph.initializer[1].CopyFrom(onnx.numpy_helper.from_array(np.ones((16, 99), "f4"), "b"))
    (tmp_path / "out").touch(mode)
    calibrator = calibrate(model, batches_of(rng, 1))
    quantize(model, tmp_path / "out", calibrator, use_external_data_format=True)
    assert [each.stat().st_mode & 0o777 for each in tmp_path.iterdir()] == [mode, mode]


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


def test_percentile_is_used(rng, tmp_path):
    model = model_of()
    calibrator, options = (
        calibrate(model, batches_of(rng)),
        {"method": "percentile", "percentile": 90},
    )
    quantize(model, tmp_path / "out", calibrator, **options)
    expected = calibrator.quantization("x", **options).scale
    assert constants(tmp_path / "out")["x_scale"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("override", "dtype", "symmetric"),
    [
        ({"quant_type": QuantType.QInt16}, "int16", False),
        ({"quant_type": QuantType.QUInt16, "symmetric": True}, "uint16", True),
        ({"symmetric": True}, "int8", True),
    ],
)
def test_an_overridden_tensor_gets_the_range_of_its_own_type(
    rng, tmp_path, override, dtype, symmetric
):
    model = model_of(opset=13)
    calibrator = calibrate(model, batches_of(rng))
    extra = {"TensorQuantOverrides": {"x": [override]}}
    quantize(model, tmp_path / "out", calibrator, extra_options=extra)
    stored = constants(tmp_path / "out")
    for name, kind, is_symmetric in ("x", dtype, symmetric), ("y", "int8", False):
        expected = calibrator.quantization(name, kind, method="mse", symmetric=is_symmetric)
        assert stored[f"{name}_scale"] == pytest.approx(expected.scale)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"percentile": 90}, "percentile"),
        ({"extra_options": {"ActivationSymetric": True}}, "ActivationSymetric"),
        ({"extra_options": {"CalibStridedMinMax": 2}}, "CalibStridedMinMax"),
        ({"extra_options": {"CalibMaxIntermediateOutputs": 2}}, "CalibMaxIntermediateOutputs"),
        ({"calibration_providers": ["CPUExecutionProvider"]}, "calibration_providers"),
        ({"nodes_to_exclude": ["absent"]}, "absent"),
    ],
)
def test_an_option_without_effect_warns(rng, tmp_path, options, named):
    model = model_of()
    with pytest.warns(UserWarning, match=f"no effect.*{named}"):
        quantize(model, tmp_path / "out", calibrate(model, batches_of(rng, 1)), **options)


def assert_is_not_written(folder, model, batch, **options):
    (folder / "out").write_bytes(b"earlier")
    with pytest.raises(ValueError, match=r"quantized model does not (load|run)"):
        quantize(model, folder / "out", calibrate(model, [batch]), **options)
    assert [path.read_bytes() for path in folder.iterdir()] == [b"earlier"]


def test_a_model_that_would_not_load_is_not_written(rng, tmp_path):
    model = model_of("h = MatMul(x, a) y = Softmax(h)", kind="float16")
    assert_is_not_written(tmp_path, model, {"x": rng.random((9, 16)).astype(np.float16)})


def test_a_model_that_would_not_run_is_not_written(rng, tmp_path):
    model = model_of(
        "i = ArgMax<axis = 1, keepdims = 0>(x) h = Gather(a, i) y = Gemm<transB = 1>(h, a)"
    )
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.ones((16, 24), "f4"), "a"))
    assert_is_not_written(tmp_path, model, batches_of(rng, 1)[0], per_channel=True)


def test_a_square_matrix_that_is_used_in_two_ways_gets_scales_for_each(rng, tmp_path):
    model, (batch,) = model_of("h = Gemm(x, a) y = Gemm<transB = 1>(h, a)"), batches_of(rng, 1)
    uneven = np.float32(WEIGHTS["a"] * np.geomspace(0.1, 3, 16))
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(uneven, "a"))
    quantize(
        model, tmp_path / "out", calibrate(model, [batch]), per_channel=True, reduce_range=True
    )
    (fused,), exact = (
        onnxruntime.InferenceSession(tmp_path / "out").run(None, batch),
        run(model, batch),
    )
    assert np.linalg.norm(fused - exact) < 0.05 * np.linalg.norm(exact)


@pytest.mark.parametrize("operator", ["Div", "Mod"])
def test_a_model_that_cannot_run_on_zeros_is_written(rng, tmp_path, operator):
    body = f"i = Cast<to = 7>(x) q = {operator}(i, i) f = Cast<to = 1>(q)"
    body += " s = Add(f, x) y = MatMul(s, a)"
    model, batch = model_of(body), {"x": rng.uniform(2, 9, (99, 16)).astype(np.float32)}
    quantize(model, tmp_path / "out", calibrate(model, [batch]))
    assert 0 < relative_error(tmp_path / "out", model, batch) < 0.05


def test_a_model_and_its_file_of_weights_are_replaced_together(rng, tmp_path, monkeypatch):
    model, batches = model_of(), batches_of(rng, 1)
    model.graph.initializer[1].CopyFrom(onnx.numpy_helper.from_array(np.ones((16, 99), "f4"), "b"))
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = 99
    arguments, replace = (model, tmp_path / "out", calibrate(model, batches)), os.replace
    quantize(*arguments, use_external_data_format=True)
    (tmp_path / "out").chmod(0o600)
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert sorted(files) == ["out", "out.data"]

    def fail_on_the_model(source, target):
        if Path(target).name == "out":
            raise OSError("disk full")
        replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk full"):
        patch.setattr(os, "replace", fail_on_the_model)
        quantize(*arguments, use_external_data_format=True, reduce_range=True)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files
    quantize(*arguments, use_external_data_format=True, reduce_range=True)
    assert (tmp_path / "out.data").read_bytes() != files["out.data"]
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600
    assert relative_error(tmp_path / "out", model, batches[0]) < 0.06


def test_tensors_after_a_fused_operator_are_quantized(rng, tmp_path):
    model = model_of("g = com.microsoft.Gelu(x) h = MatMul(g, a) r = Tanh(h) y = MatMul(r, b)")
    model.opset_import.add(domain="com.microsoft", version=1)
    held_out, *batches = batches_of(rng)
    quantize(model, tmp_path / "out", calibrate(model, batches))
    assert {"g_scale", "r_scale", "a_quantized", "b_quantized"} <= set(constants(tmp_path / "out"))
    assert relative_error(tmp_path / "out", model, held_out) < 0.06


def test_a_fused_operator_that_keeps_its_weights_warns(rng, tmp_path):
    model = model_of("h = com.microsoft.FusedMatMul(x, a) y = MatMul(h, b)")
    model.opset_import.add(domain="com.microsoft", version=1)
    with pytest.warns(UserWarning, match="FusedMatMul.* keep their float weights"):
        quantize(model, tmp_path / "out", calibrate(model, batches_of(rng)))


@pytest.mark.parametrize(
    ("opset", "middle"),
    [(11, "Softmax<axis = 0>"), (11, "LogSoftmax<axis = 0>"), (9, "Clip<min = -1.0, max = 2.0>")],
)
@pytest.mark.parametrize("kind", [QuantType.QUInt16, QuantType.QUInt8])
def test_what_a_newer_opset_adds_gets_a_range(rng, tmp_path, opset, middle, kind):
    model = model_of(f"h = MatMul(x, a) p = {middle}(h) y = MatMul(p, b)", opset=opset)
    batches, options = batches_of(rng, 1, 2), {"activation_type": kind}
    quantize(model, tmp_path / "ours", calibrate(model, batches), method="minmax", **options)
    quantize_static(model, tmp_path / "theirs", Reader(batches), **options)
    np.testing.assert_equal(
        run(tmp_path / "ours", batches[0]), run(tmp_path / "theirs", batches[0])
    )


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
        (lambda m, b, c: quantize(m, "out", c, percentile=0.99), ValueError, "50 to 100"),
        (lambda m, b, c: quantize(m, "out", c, calibrate_method=None), TypeError, "`method`"),
        (
            lambda m, b, c: quantize(m, "out", c, extra_options={"CalibPercentile": 90}),
            ValueError,
            "`percentile`",
        ),
        (
            lambda m, b, c: quantize(m, "out", c, extra_options={"CalibMovingAverage": True}),
            ValueError,
            "no effect",
        ),
        (lambda m, b, c: quantize(m, ".", c), ValueError, "regular file"),
        (lambda m, b, c: quantize(m, "absent/out", c), FileNotFoundError, "absent.out"),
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
