"""`kvsort.torch` beside PyTorch's own stable sort, and plain kvsort under `torch.compile`."""

import ml_dtypes
import numpy as np
import pytest
from numpy.exceptions import AxisError

import kvsort
from kvsort._keys import keys as key_arguments
from tests.test_kvsort import oracle
from tests.test_kvsort.support import LONG, run_script

torch = pytest.importorskip("torch")
# PyTorch's compiler and forward mode use parts of it that it has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script")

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


def ours(x):
    top = kvsort.torch.topk(x, 3, 0)
    return kvsort.torch.sort(x, descending=True).values.cumsum(-1)[:3] * top.values + top.indices


def theirs(x):
    top = torch.sort(x, dim=0, descending=True, stable=True)
    rows = torch.sort(x, descending=True, stable=True).values
    return rows.cumsum(-1)[:3] * top.values[:3] + top.indices[:3]


def with_ties(rng, *shape):
    return torch.from_numpy(rng.integers(0, 4, shape).astype("f4"))


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: lambda x: torch.autograd.functional.jacobian(f, x),
        lambda f: lambda x: torch.autograd.functional.hessian(lambda y: f(y).sum(), x),
        torch.func.jacrev,
        torch.func.jacfwd,
        lambda f: torch.vmap(f, 1),
        lambda f: torch.func.grad(lambda x: torch.vmap(f, 2)(x).sum()),
    ],
    ids=["backward", "twice", "jacrev", "jacfwd", "vmap", "grad of vmap"],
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


def test_batches_of_indices_alone(rng):
    x = with_ties(rng, 4, 5)
    assert torch.equal(torch.vmap(kvsort.torch.argsort, 1)(x), x.T.argsort(stable=True))


def test_the_operator_is_what_it_is_declared_to_be(rng):
    for keys in with_ties(rng, 5, 4), with_ties(rng, 4, 5).T, torch.ones(5, 0):
        for k, with_values in (0, True), (2, False), (5, True):
            report = torch.library.opcheck(kvsort.torch._first, (keys, k, 0, True, with_values))
            assert set(report.values()) == {"SUCCESS"}


def test_torchs_thread_setting_is_kept(monkeypatch):
    asked, usual = [], torch.get_num_threads()
    plan = key_arguments._plan
    monkeypatch.setattr(key_arguments, "_plan", lambda *call: asked.append(call[-1]) or plan(*call))
    try:
        for count in 1, 2:
            torch.set_num_threads(count)
            kvsort.torch.sort(torch.ones(3))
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
