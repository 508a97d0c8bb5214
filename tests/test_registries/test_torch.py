"""Small models through PyTorch's hooks and the real torchao."""

import copy
import dataclasses
import io
import pickle
import sys
import warnings

import pytest

import registries
from registries import Calibrator

from .support import Terminal, error_without, round_trip, state_of

torch = pytest.importorskip("torch")
nn = torch.nn


@pytest.fixture
def model():
    torch.manual_seed(0)
    block = nn.Sequential(nn.Linear(8, 32), nn.ReLU(inplace=True))
    return nn.Sequential(block, nn.Linear(32, 4)).eval()


@pytest.fixture
def pt2e():
    return pytest.importorskip("torchao.quantization.pt2e")


def test_each_layers_output_is_observed_until_the_block_ends(model):
    batch, expected, given = torch.randn(50, 8), Calibrator(), Calibrator()
    hidden = model[0][0](batch)
    for name, values in {"0.0": hidden, "0.1": hidden.relu(), "1": model(batch)}.items():
        expected.observe(name, values)
    with registries.torch.observing(model, given) as calibrator:
        output = model(batch)
    assert torch.equal(output, model(batch))
    assert output.requires_grad
    assert calibrator is given
    assert state_of(calibrator) == state_of(expected)


def test_an_error_removes_the_hooks(model):
    with pytest.raises(RuntimeError), registries.torch.observing(model) as calibrator:
        model(torch.ones(1, 3))
    model(torch.ones(1, 8))
    assert calibrator.names() == []


def test_tuples_dicts_and_layers_with_children():
    layers = {"lstm": nn.LSTM(4, 4), "heads": nn.MultiheadAttention(4, 2), "same": nn.Identity()}
    model, x = nn.ModuleDict(layers).bfloat16(), torch.ones(3, 1, 4, dtype=torch.bfloat16)
    with registries.torch.observing(model) as calibrator:
        model.lstm(x), model.heads(x, x, x, need_weights=False)
        model.same({"floats": x, "ids": torch.arange(3)})
    expected = ["heads[0]", "lstm[0]", "lstm[1][0]", "lstm[1][1]", "same[floats]"]
    assert calibrator.names() == expected


def observed(model, batch, run=None):
    with registries.torch.observing(model) as calibrator:
        (run or model)(batch)
    return state_of(calibrator)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_compiled_model_is_observed_as_the_plain_one(model):
    batch, calls = torch.randn(5, 8), []

    def backend(graph, examples):
        return lambda *inputs: calls.append(1) or graph(*inputs)

    expected, compiled = observed(model, batch), torch.compile(model, backend=backend)
    compiled(batch)
    assert observed(compiled, batch) == observed(model, batch, compiled) == expected
    assert (
        observed(nn.Sequential(torch.compile(model[0], backend=backend), model[1]), batch)
        == expected
    )
    assert observed(torch.fx.symbolic_trace(model), batch) == expected
    compiled(batch)
    assert len(calls) == 2


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize(
    "capture",
    [
        lambda model, batch: torch.jit.trace(model, batch),
        lambda model, batch: torch.jit.script(model),
        lambda model, batch: torch.export.export(model, (batch,)).module(),
        lambda model, batch: nn.Sequential(torch.jit.trace(model, batch), nn.ReLU()),
    ],
)
def test_a_captured_graph_is_refused(model, capture):
    with pytest.raises(TypeError, match="observe the model that it was made from"):
        observed(capture(model, batch := torch.randn(5, 8)), batch)


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("name", ["weight_norm", "spectral_norm", "orthogonal"])
def test_a_parametrized_layer_gives_its_outputs_and_not_its_weights(name, bias):
    layer = getattr(nn.utils.parametrizations, name)(nn.Linear(2, 3, bias=bias)).eval()
    batch, expected = torch.randn(5, 2), Calibrator()
    expected.observe("0", layer(batch))
    assert observed(nn.Sequential(layer), batch) == state_of(expected)


def test_the_fields_of_a_dataclass_are_observed():
    output = dataclasses.make_dataclass("Output", ["logits", "states"], slots=True)
    model = nn.Sequential(nn.Identity())
    with registries.torch.observing(model) as calibrator:
        model(output(torch.ones(2), [torch.zeros(3), None]))
    assert calibrator.names() == ["0[logits]", "0[states][0]"]
    assert calibrator.get_range("0[logits]") == (1, 1)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_an_encoders_padding_is_left_out():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 1).eval()
    padding = torch.tensor([[False] * 3, [False, True, True]])
    with torch.no_grad(), registries.torch.observing(encoder) as calibrator:
        encoder(torch.randn(2, 3, 4), src_key_padding_mask=padding)
    assert calibrator.counts("layers.0.linear1").finite == 4 * 8


def test_progress_shows_on_a_terminal_only(model, monkeypatch):
    for stream in Terminal(), io.StringIO():
        monkeypatch.setattr(sys, "stderr", stream)
        with registries.torch.observing(model):
            model(torch.ones(1, 8)), model(torch.ones(1, 8))
        assert "2batch" in stream.getvalue() if stream.isatty() else not stream.getvalue()


@pytest.mark.parametrize("weights_too", [False, True])
def test_prepare_and_convert(model, pt2e, weights_too):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Of what these import from torch.
        from torchao.quantization.pt2e import quantize_pt2e
        from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

    config = x86.get_default_x86_inductor_quantization_config()
    ours = {"observer_or_fake_quant_ctr": registries.torch.Observer}
    fields = ["input_activation", "output_activation", *["weight"] * weights_too]
    specs = {field: dataclasses.replace(getattr(config, field), **ours) for field in fields}
    quantizer = x86.X86InductorQuantizer().set_global(dataclasses.replace(config, **specs))
    held_out, *batches = torch.randn(5, 200, 8)
    exported = torch.export.export(copy.deepcopy(model), (held_out,)).module()
    prepared, inputs = quantize_pt2e.prepare_pt2e(exported, quantizer), Calibrator()
    for batch in batches:
        prepared(batch)
        inputs.observe("x", batch)
    converted = quantize_pt2e.convert_pt2e(prepared)
    operator = torch.ops.quantized_decomposed.quantize_per_tensor.default
    first = next(node for node in converted.graph.nodes if node.target is operator)
    assert first.args[1:3] == pytest.approx(inputs.quantization("x", "uint8", method="mse"))
    assert 0 < (converted(held_out) - model(held_out)).norm() < 0.03 * model(held_out).norm()


@pytest.mark.parametrize(
    "options",
    [
        {"dtype": torch.uint8},
        {"dtype": torch.uint8, "quant_min": 0, "quant_max": 127},
        {"dtype": torch.int8, "quant_min": -8, "quant_max": 7},
        {"dtype": torch.int8, "eps": 0.5, "qscheme": torch.per_tensor_symmetric},
        {"dtype": torch.uint8, "qscheme": torch.per_tensor_symmetric},
        {"dtype": torch.int8, "qscheme": torch.per_channel_affine, "ch_axis": 1},
    ],
    ids=str,
)
def test_minmax_agrees_with_torchaos_observers(pt2e, options):
    theirs = (pt2e.PerChannelMinMaxObserver if "ch_axis" in options else pt2e.MinMaxObserver)(
        **options
    )
    ours = registries.torch.Observer(method="minmax", **options)
    for batch in torch.randn(3, 20, 5, generator=torch.Generator().manual_seed(0)) + 1:
        assert ours(batch) is batch
        theirs(batch)
    torch.testing.assert_close(
        ours.calculate_qparams(), theirs.calculate_qparams(), check_dtype=False
    )


@pytest.mark.parametrize(
    ("in_spec", "options", "axis"),
    [
        (1, None, 1),
        (2, {"method": "minmax"}, 2),
        (None, None, 0),
        (None, {"ch_axis": 1}, 1),
        (0, {"ch_axis": 2}, 2),
    ],
)
def test_the_axis_is_that_of_with_args_or_else_the_specs(pt2e, in_spec, options, axis):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Of what these import from torch.
        from torchao.quantization.pt2e import prepare, quantizer

    make = registries.torch.Observer
    make = round_trip(make if options is None else make.with_args(**options))
    spec = quantizer.QuantizationSpec(
        torch.int8, make, qscheme=torch.per_channel_symmetric, ch_axis=in_spec
    )
    observer = prepare._create_obs_or_fq_from_qspec(spec, {}, False)
    batch = observer(torch.ones(2, 3, 4))
    assert observer.calculate_qparams()[0].shape == (batch.shape[axis],)


@pytest.mark.parametrize("qscheme", [torch.per_tensor_affine, torch.per_channel_symmetric])
def test_an_observer_gives_a_mask_no_scale(pt2e, qscheme):
    observer = registries.torch.Observer(torch.int8, qscheme)
    observer(torch.tensor([[0.5, 1], [2, torch.finfo(torch.float32).min]]))
    with pytest.raises(ValueError, match=r"attention mask.*`where`"):
        observer.calculate_qparams()


def test_an_observer_survives_storage(pt2e):
    observer, fresh, file = registries.torch.Observer(), registries.torch.Observer(), io.BytesIO()
    with pytest.warns(UserWarning, match="seen no finite value"):
        assert observer.calculate_qparams() == (1, 0)
    observer(torch.randn(999))
    torch.save(observer.state_dict(), file)
    fresh.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    for same in fresh, round_trip(observer), copy.deepcopy(observer):
        assert same.calculate_qparams() == observer.calculate_qparams()
    assert b"registries._" not in pickle.dumps(observer)


@pytest.mark.parametrize(
    "options",
    [
        {"dtype": torch.float32},
        {"qscheme": torch.per_channel_affine_float_qparams},
        {"quant_max": 256},
        {"method": "best"},
        {"is_dynamic": True},
    ],
    ids=str,
)
def test_refused_observers(pt2e, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must"):
        registries.torch.Observer(**options)


@pytest.mark.parametrize("library", ["torch", "torchao"])
def test_a_missing_library_names_the_extra(library):
    assert "pip install 'kvsort[torch]'" in error_without(library, "registries.torch.Observer")
