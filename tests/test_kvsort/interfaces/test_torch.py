"""`kvsort.torch` beside PyTorch's own stable sort, and plain kvsort under `torch.compile`."""

import io
import pickle

import ml_dtypes
import numpy as np
import pytest
from numpy.exceptions import AxisError

import kvsort
from tests.test_kvsort import oracle
from tests.test_kvsort.support import LONG, run_script

torch = pytest.importorskip("torch")
make_fx = pytest.importorskip("torch.fx.experimental.proxy_tensor").make_fx
# PyTorch has deprecated TorchScript, and parts of itself that its compiler still uses.
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.", "ignore:.*LeafSpec")

DTYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", ml_dtypes.bfloat16]


def awkward(rng, shape, dtype):
    if dtype == "?":
        return torch.from_numpy(rng.integers(0, 2, shape, bool))
    keys = np.array(oracle.awkward(rng, shape, dtype))
    return torch.from_numpy(keys.view(f"i{keys.itemsize}")).view(getattr(torch, keys.dtype.name))


def assert_same(actual, expected):
    for mine, theirs in zip(actual, expected, strict=True):
        assert (mine.dtype, mine.shape) == (theirs.dtype, theirs.shape)
        bits = getattr(torch, f"int{8 * mine.element_size()}")
        assert torch.equal(mine.view(bits), theirs.view(bits))


@pytest.mark.parametrize("dtype", DTYPES, ids=lambda dtype: np.dtype(dtype).name)
@pytest.mark.parametrize("descending", [False, True])
def test_equal_to_torchs_stable_sort(rng, dtype, descending):
    block = awkward(rng, (3, 40, 150), dtype)
    views = [block, block.permute(2, 1, 0), block[::2, 1:, ::3], block[:1].expand(2, -1, -1)]
    for keys in *views, block[:, :0], block[0, 0, 0], awkward(rng, (1, LONG), dtype):
        for dim in range(-1, keys.ndim - 1) or [0]:
            expected = torch.sort(keys, dim=dim, descending=descending, stable=True)
            assert_same(kvsort.torch.sort(keys, dim, descending), expected)
            assert_same([kvsort.torch.argsort(keys, dim, descending)], [expected.indices])
            length = keys.shape[dim] if keys.ndim else 0
            for k in {0, min(2, length), length // 2, length} if keys.ndim else ():
                first = [each.narrow(dim, 0, k) for each in expected]
                assert_same(kvsort.torch.topk(keys, k, dim, descending), first)


def test_results_have_torchs_types():
    keys = torch.tensor(1.0)
    assert type(kvsort.torch.sort(keys)) is type(torch.sort(keys))
    assert type(kvsort.torch.topk(keys, 1)) is type(torch.topk(keys, 1))
    assert_same(kvsort.torch.topk(keys, 1), torch.topk(keys, 1))


def test_torchs_own_keywords_leave_results_stable_and_sorted(rng):
    x = with_ties(rng, 3, 50)
    expected = torch.sort(x, descending=True, stable=True)
    for given in False, True:
        assert_same(kvsort.torch.sort(x, descending=True, stable=given), expected)
        assert_same([kvsort.torch.argsort(x, descending=True, stable=given)], [expected.indices])
        assert_same(kvsort.torch.topk(x, 9, sorted=given), [each[:, :9] for each in expected])


@pytest.mark.parametrize("length", [3, 600_000])
def test_inputs_and_results_can_still_be_resized(length):
    x = torch.arange(length, 0, -1).float()
    for tensor in x, *kvsort.torch.sort(x), *kvsort.torch.topk(x, 2), kvsort.torch.argsort(x):
        before = tensor.clone()
        assert torch.equal(tensor.resize_(length + 9)[: len(before)], before)


def test_tensors_whose_memory_is_not_their_values():
    negated = torch.tensor([1j, 3j, 2j]).conj().imag
    for x in negated, torch._neg_view(torch.arange(3.0)), torch._efficientzerotensor(3):
        assert_same(kvsort.torch.sort(x), torch.sort(x.resolve_neg().clone(), stable=True))


def test_subclasses_modes_and_the_profiler(rng):
    class Tagged(torch.Tensor):
        pass

    x = with_ties(rng, 4, 5)
    expected = torch.sort(x, stable=True)
    assert type(kvsort.torch.sort(x.as_subclass(Tagged)).values) is Tagged
    assert kvsort.torch.sort(torch.nn.Parameter(x)).values.requires_grad
    for mode in torch.inference_mode(), torch.autocast("cpu"), torch.device("meta"):
        with mode:
            results = kvsort.torch.sort(x)
        assert_same(results, expected)
    with torch.autograd.profiler.profile() as profile:
        kvsort.torch.sort(x)
    assert "kvsort::partial_sort" in {event.name for event in profile.function_events}


def ours(x):
    top = kvsort.torch.topk(x, 3, 0)
    return kvsort.torch.sort(x, descending=True).values.cumsum(-1)[:3] * top.values + top.indices


def theirs(x):
    top = torch.sort(x, dim=0, descending=True, stable=True)
    rows = torch.sort(x, descending=True, stable=True).values
    return rows.cumsum(-1)[:3] * top.values[:3] + top.indices[:3]


def with_ties(rng, *shape):
    return torch.tensor(rng.integers(0, 4, shape), dtype=torch.float32)


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: lambda x: torch.autograd.functional.jacobian(f, x),
        lambda f: lambda x: torch.autograd.functional.hessian(lambda y: f(y).sum(), x),
        torch.func.jacrev,
        torch.func.jacfwd,
        lambda f: torch.func.hessian(lambda y: f(y).sum()),
        torch.func.functionalize,
        lambda f: torch.func.functionalize(torch.func.jacrev(f)),
        lambda f: torch.func.jacrev(torch.func.functionalize(f)),
        lambda f: torch.vmap(f, 1),
        lambda f: torch.func.grad(lambda x: torch.vmap(f, 2)(x).sum()),
    ],
    ids=[
        *("backward", "twice", "jacrev", "jacfwd", "hessian", "functionalize"),
        *("functionalize of jacrev", "jacrev of functionalize", "vmap", "grad of vmap"),
    ],
)
def test_derivatives_and_batches(rng, transform):
    x = with_ties(rng, 4, 3, 5)
    assert torch.equal(transform(ours)(x), transform(theirs)(x))


@pytest.mark.parametrize(
    ("backend", "dynamic", "dtype"),
    [
        ("aot_eager", True, torch.bfloat16),
        pytest.param("inductor", False, torch.float32, marks=pytest.mark.slow),
    ],
)
def test_one_compiled_graph(rng, backend, dynamic, dtype):
    compiled = torch.compile(ours, fullgraph=True, backend=backend, dynamic=dynamic)
    for shape in [(5, 4), (9, 7)] if dynamic else [(5, 4)]:
        x = with_ties(rng, *shape).to(dtype).T.requires_grad_()
        results = compiled(x), theirs(x)
        assert torch.equal(*results)
        assert torch.equal(*(torch.autograd.grad(each.sum(), x)[0] for each in results))


def test_dual_numbers(rng):
    x, tangent, forward = with_ties(rng, 4, 5), with_ties(rng, 4, 5), torch.autograd.forward_ad
    with forward.dual_level():
        dual = forward.make_dual(x, tangent)
        assert torch.equal(*(forward.unpack_dual(f(dual)).tangent for f in (ours, theirs)))


def test_transforms_and_inference_in_a_compiled_graph(rng):
    x = with_ties(rng, 4, 5)
    for transform in (lambda f: f), lambda f: torch.func.grad(lambda y: f(y).sum()):
        compiled = torch.compile(transform(ours), fullgraph=True, backend="aot_eager")
        assert torch.equal(compiled(x), transform(theirs)(x))


def test_results_may_be_changed_in_place(rng):
    x = with_ties(rng, 5).requires_grad_()
    kvsort.torch.topk(x, 5).values.mul_(3).sum().backward()
    assert x.grad.tolist() == [3] * 5


def test_the_input_may_be_changed_in_place_afterwards():
    def top_two(x):
        doubled = x * 2
        values = kvsort.torch.topk(doubled, 2).values
        doubled.zero_()
        return values.sum()

    x = torch.tensor([0.5, 2, -1], requires_grad=True)
    assert torch.func.grad(top_two)(x).tolist() == [2, 2, 0]
    assert torch.autograd.grad(top_two(x), x)[0].tolist() == [2, 2, 0]


def test_batches_of_indices_alone(rng):
    x = with_ties(rng, 4, 5)
    assert torch.equal(torch.vmap(kvsort.torch.argsort, 1)(x), x.T.argsort(stable=True))


def test_the_operator_is_what_it_is_declared_to_be(rng):
    for keys in with_ties(rng, 5, 4), with_ties(rng, 4, 5).T, torch.ones(5, 0):
        for k, with_values in (0, True), (2, False), (None, True):
            arguments = keys.requires_grad_(with_values), k, 0, True, with_values
            report = torch.library.opcheck(torch.ops.kvsort.partial_sort.default, arguments)
            assert set(report.values()) == {"SUCCESS"}


def test_torchs_thread_setting_is_kept(monkeypatch):
    asked, usual = [], torch.get_num_threads()
    monkeypatch.setattr("kvsort.torch._cpu.thread_limit", lambda count: count)
    monkeypatch.setattr("kvsort.torch._cpu.sort_columns", lambda *call: asked.append(call[-1]))
    try:
        for count in 1, 2:
            torch.set_num_threads(count)
            kvsort.torch.sort(torch.ones(LONG))
    finally:
        torch.set_num_threads(usual)
    assert asked == [1, 2]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: kvsort.torch.sort(x.to("meta")), TypeError, "input is on meta"),
        (lambda x: kvsort.torch.sort(x.numpy()), TypeError, "input must be a torch.Tensor"),
        (lambda x: kvsort.torch.sort(x.to_sparse()), TypeError, "input must be a dense"),
        (lambda x: kvsort.torch.sort(x * 1j), TypeError, "input must be bool"),
        (lambda x: kvsort.torch.sort(x, 1), AxisError, "dim: axis 1"),
        (lambda x: kvsort.torch.sort(x, 0.0), TypeError, "dim must"),
        (lambda x: kvsort.torch.argsort(x, 0, "yes"), TypeError, "descending must"),
        (lambda x: kvsort.torch.sort(x, stable="yes"), TypeError, "stable must"),
        (lambda x: kvsort.torch.topk(x, 1, sorted=None), TypeError, "sorted must"),
        (lambda x: x.untyped_storage().resize_(0) is kvsort.torch.sort(x), ValueError, "freed"),
        (lambda x: kvsort.torch.topk(x, 4), ValueError, "k must"),
        (lambda x: kvsort.torch.topk(x, None), TypeError, "k must"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(torch.ones(3))


@pytest.mark.parametrize("before", ["", "kvsort.top_k, kvsort.argsort"])
def test_a_first_plain_call_is_a_graph_break(before):
    assert run_script(f"""
        {before}
        import torch

        def step(x):
            best = torch.from_numpy(kvsort.top_k(x * 2, 2).indices)
            for _ in range(2):  # After a break in a loop, the whole frame is left to Python.
                order = kvsort.argsort(x)
            return best + 1, order

        def outer(x):
            return step(x + 1)[0] * 10

        for dtype in torch.float32, torch.bfloat16:
            x = torch.tensor([1, 5, 3], dtype=dtype)
            print(torch.compile(outer, backend="eager")(x).tolist())
        traced = torch._dynamo.utils.counters["graph_break"]
        print(all("top_k" in reason or "argsort" in reason for reason in traced))
    """) == ["[20, 30]", "[20, 30]", "True"]


def sliced_sort(x, k, dim=-1, largest=True):
    """What `kvsort.torch.topk` promises. `torch.topk` may break ties otherwise."""
    results = torch.sort(x, dim=dim, descending=largest, stable=True)
    return results.values.narrow(dim, 0, k), results.indices.narrow(dim, 0, k)


class Ours(torch.nn.Module):
    def forward(self, x):
        rows = kvsort.torch.sort(x, descending=True, stable=True)
        best, places = kvsort.torch.topk(x, 2, 0)
        half = kvsort.torch.topk(x, x.shape[1] - 1, largest=False).values
        return (
            rows.values.cumsum(1),
            best * x[:2],
            half,
            rows.indices,
            places,
            kvsort.torch.argsort(x),
        )


class Theirs(torch.nn.Module):
    def forward(self, x):
        rows = torch.sort(x, descending=True, stable=True)
        best, places = sliced_sort(x, 2, 0)
        half = sliced_sort(x, x.shape[1] - 1, largest=False)[0]
        return (
            rows.values.cumsum(1),
            best * x[:2],
            half,
            rows.indices,
            places,
            x.argsort(stable=True),
        )


def exported(model, example, **options):
    sizes = dict.fromkeys(range(example.ndim), torch.export.Dim.DYNAMIC)
    return torch.export.export(model, (example,), dynamic_shapes=(sizes,), **options)


def reloaded(module, saved):
    module.save(saved, file := io.BytesIO())
    return module.load(io.BytesIO(file.getvalue()))


def traced_in(mode):
    def capture(model, example):
        with mode():
            return make_fx(model, tracing_mode="symbolic")(example)

    return capture


CAPTURES = {
    "compile": lambda m, x: torch.compile(m, fullgraph=True, backend="aot_eager", dynamic=True),
    "export": lambda m, x: exported(m, x, strict=False).module(),
    "strict export": lambda m, x: exported(m, x, strict=True).module(),
    "decomposed export": lambda m, x: exported(m, x).run_decompositions().module(),
    "saved export": lambda m, x: reloaded(torch.export, exported(m, x)).module(),
    "trace": torch.jit.trace,
    "trace of integers": lambda m, x: torch.jit.trace(m, x.int()),
    "saved trace": lambda m, x: reloaded(torch.jit, torch.jit.trace(m, x.requires_grad_())),
    "script": lambda m, x: torch.jit.script(m),
    "saved script": lambda m, x: reloaded(torch.jit, torch.jit.script(m)),
    "symbolic_trace": lambda m, x: torch.fx.symbolic_trace(m),
    "pickled symbolic_trace": lambda m, x: pickle.loads(pickle.dumps(torch.fx.symbolic_trace(m))),
    "scripted symbolic_trace": lambda m, x: torch.jit.script(torch.fx.symbolic_trace(m)),
    "make_fx": traced_in(torch.enable_grad),
    "make_fx for inference": traced_in(torch.inference_mode),
    "functional make_fx": lambda m, x: traced_in(torch.no_grad)(torch.func.functionalize(m), x),
}


def with_derivatives(model, x):
    def total(y):
        return sum((each * each).sum() for each in model(y)[:3])

    x = x.clone().requires_grad_()
    return *(each.detach() for each in model(x)), *torch.autograd.grad(total(x), x)


@pytest.mark.filterwarnings("ignore:The TorchScript type system")  # Of any `GraphModule`.
@pytest.mark.parametrize("way", CAPTURES)
def test_a_captured_graph_takes_new_shapes_and_gives_gradients(rng, way):
    graph = CAPTURES[way](Ours(), with_ties(rng, 4, 5))
    for shape in (4, 5), (7, 9), (3, 4):
        x = with_ties(rng, *shape)
        assert_same(graph(x), Theirs()(x))
        assert all(map(torch.equal, with_derivatives(graph, x), with_derivatives(Theirs(), x)))


@pytest.mark.parametrize("way", ["export", "decomposed export", "make_fx", "trace"])
def test_a_captured_graph_can_be_transformed(rng, way):
    class Model(torch.nn.Module):
        def forward(self, x):
            return ours(x)

    x = with_ties(rng, 2, 5, 4)
    graph = {
        "export": lambda: torch.export.export(Model(), (x[1],)).module(),
        "decomposed export": lambda: (
            torch.export.export(Model(), (x[1],)).run_decompositions().module()
        ),
        "make_fx": lambda: make_fx(ours)(x[1]),
        "trace": lambda: torch.jit.trace(ours, x[1]),
    }[way]()
    for transform, given in (torch.func.jacrev, x[0]), (torch.func.jacfwd, x[0]), (torch.vmap, x):
        assert torch.equal(transform(graph)(given), transform(theirs)(given))


ON_REAL_TENSORS = {
    "trace": torch.jit.trace,
    "make_fx": lambda function, x: make_fx(function)(x),
    "make_fx before dispatch": lambda function, x: make_fx(function, pre_dispatch=True)(x),
}


@pytest.mark.parametrize("way", ON_REAL_TENSORS)
def test_a_graph_of_real_tensors_keeps_nothing_of_its_example(rng, way):
    graph = ON_REAL_TENSORS[way](lambda x: kvsort.torch.sort(x).values, torch.zeros(3))
    for shape in (5,), (2, 3, 4), (0,):
        x = with_ties(rng, *shape)
        assert torch.equal(graph(x), x.sort().values)
    graph = ON_REAL_TENSORS[way](lambda x: kvsort.torch.topk(x, 3).values, torch.zeros(3))
    assert graph(torch.arange(5.0)).tolist() == [4, 3, 2]
    with pytest.raises(
        (ValueError, RuntimeError), match="k must be from 0 to the axis's length, 2"
    ):
        graph(torch.zeros(2))


@pytest.mark.parametrize("way", ["export", "strict export", "decomposed export", "trace"])
def test_k_may_depend_on_the_data(way):
    class Positive(torch.nn.Module):
        def forward(self, x):
            return kvsort.torch.topk(x, (x > 0).sum()).values

    graph = CAPTURES[way](Positive(), torch.tensor([1.0, -1, -2]))
    assert graph(torch.tensor([2.0, -1, 5, 3])).tolist() == [5, 3, 2]


def test_dual_numbers_inside_a_compiled_graph(rng):
    def slope(function, x):
        with torch.autograd.forward_ad.dual_level():
            dual = torch.autograd.forward_ad.make_dual(x, x * x)
            return torch.autograd.forward_ad.unpack_dual(function(dual)).tangent

    compiled, x = torch.compile(slope, fullgraph=True, backend="aot_eager"), with_ties(rng, 4, 5)
    assert torch.equal(compiled(ours, x), slope(theirs, x))


def test_graphs_that_name_the_released_operator_still_run():
    graph = torch._C.parse_ir("""
        graph(%x : Tensor):
          %k : int = prim::Constant[value=2]()
          %dim : int = prim::Constant[value=0]()
          %yes : bool = prim::Constant[value=1]()
          %keys : Tensor = aten::detach(%x)
          %values : Tensor, %indices : Tensor = kvsort::first(%keys, %k, %dim, %yes, %yes)
          return (%values, %indices)
    """)
    graph.makeMultiOutputIntoTuple()
    top_two = torch._C._create_function_from_graph("top_two", graph)
    assert [each.tolist() for each in top_two(torch.tensor([0.5, 2, -1]))] == [[2, 0.5], [1, 0]]
    assert [each.tolist() for each in top_two(torch.tensor([0.5]))] == [[0.5], [0]]


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("dynamo", [False, True])
def test_an_onnx_model_sorts_without_kvsort(rng, tmp_path, dynamo):
    runtime = pytest.importorskip("onnxruntime")
    options = {"dynamic_axes": {"x": {0: "rows", 1: "columns"}}}
    if dynamo:
        pytest.importorskip("onnxscript")
        options = {"dynamic_shapes": (dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC),)}
    path, example, x = tmp_path / "model.onnx", with_ties(rng, 4, 5), with_ties(rng, 7, 40)
    torch.onnx.export(Ours().eval(), (example,), path, input_names=["x"], dynamo=dynamo, **options)
    results = runtime.InferenceSession(path).run(None, {"x": x.numpy()})
    assert_same(map(torch.from_numpy, results), Theirs()(x))
