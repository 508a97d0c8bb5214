"""Inside PyTorch and JAX, beside their own sorts."""

import doctest

import numpy as np
import pytest

import kvsort
from tests.test_docs import ROOT, blocks

torch, jax = pytest.importorskip("torch"), pytest.importorskip("jax")

TABLE = "PyTorch and JAX"
VOCABULARY = 128_256  # Llama 3's.


def logits_of(rng, rows, length, dtype="float32"):
    return torch.from_numpy(rng.normal(0, 3, (rows, length))).to(getattr(torch, dtype))


@pytest.mark.parametrize(
    ("rows", "length", "dtype"),
    [
        (1, VOCABULARY, "float32"),
        (32, VOCABULARY, "float32"),
        (32, VOCABULARY, "bfloat16"),
        (64, 32_000, "float32"),
    ],
)
def test_torch_sort(race, rng, rows, length, dtype):
    logits = logits_of(rng, rows, length, dtype)

    def ours():
        return kvsort.torch.sort(logits, descending=True)

    def theirs():
        return torch.sort(logits, descending=True, stable=True)

    assert all(map(torch.equal, ours(), theirs()))
    case = f"`kvsort.torch.sort`, {rows} x {length:,} {dtype} logits"
    race(TABLE, case, ours, {"The framework's": theirs}, target=6)


def test_torch_topk(race, rng):
    logits = logits_of(rng, 32, VOCABULARY)
    ours, theirs = lambda: kvsort.torch.topk(logits, 50), lambda: torch.topk(logits, 50)
    assert torch.equal(ours().values, theirs().values)
    race(
        TABLE, f"`kvsort.torch.topk`, 50 of 32 x {VOCABULARY:,}", ours, {"The framework's": theirs}
    )


def test_torch_topk_of_a_short_row(race, rng):
    logits, calls = logits_of(rng, 1, 8), 2000

    def job(topk):
        def run():
            for _ in range(calls):
                topk(logits, 2)

        return run

    assert torch.equal(kvsort.torch.topk(logits, 2).values, torch.topk(logits, 2).values)
    ours, peers = job(kvsort.torch.topk), {"The framework's": job(torch.topk)}
    race(TABLE, "`kvsort.torch.topk`, 2 of 1 x 8", ours, peers, target=0.2, calls=calls)


@pytest.mark.parametrize("rows", [1, 32])
def test_top_p(race, rng, rows):
    """The manual's recipe, and the same lines with PyTorch's sort in them."""
    examples = doctest.DocTestParser().get_examples(
        "\n".join(blocks(ROOT / "docs/frameworks.md", "pycon"))
    )
    (recipe,) = (each.source for each in examples if each.source.startswith("def sample_top_p"))
    logits = logits_of(rng, rows, VOCABULARY)

    def job(source):
        exec(source, names := {"kvsort": kvsort, "torch": torch})
        return lambda: names["sample_top_p"](logits, 0.9, torch.Generator().manual_seed(0))

    ours, theirs = job(recipe), job(recipe.replace("kvsort.torch", "torch"))
    assert torch.equal(*(logits.gather(1, each()[:, None]) for each in (ours, theirs)))
    race(TABLE, f"top-p sampling, {rows} x {VOCABULARY:,}", ours, {"The framework's": theirs})


@pytest.mark.parametrize(("name", "target"), [("argsort", 30), ("sort", None)])
def test_jax(race, rng, name, target):
    keys = jax.numpy.asarray(rng.standard_normal(1_000_000, np.float32))

    def job(module):
        compiled = jax.jit(getattr(module, name))
        return lambda: compiled(keys).block_until_ready()

    ours, theirs = job(kvsort.jax), job(jax.numpy)
    np.testing.assert_array_equal(ours(), theirs())
    case = f"`kvsort.jax.{name}` under `jit`, 1M float32"
    race(TABLE, case, ours, {"The framework's": theirs}, target=target, rounds=5)
