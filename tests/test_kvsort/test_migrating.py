"""Each row of the migration tables gives what the call that it replaces gives."""

import re

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import kvsort
import kvsort.numpy
from tests.test_kvsort.support import ROOT

PAGE = (ROOT / "docs/migrating.md").read_text("utf-8").partition("## From TensorFlow")[0]
ROWS = re.findall(r"^\| `([^`]+)` \| `([^`]+)`", PAGE, re.MULTILINE)


def evaluate(code):
    rng = np.random.default_rng(0)
    a, b = rng.choice([np.nan, -np.nan, -0.0, 0.0, *range(-20, 20)], (2, 600))
    names = {"np": np, "pd": pd, "scipy": scipy, "kvsort": kvsort, "knp": kvsort.numpy}
    names |= {"a": a, "b": b, "matrix": a.reshape(20, 30), "k": 9, "dim": 0}
    names["text"] = rng.choice(["Oslo", "Lima", "", "Åre"], 600)
    names["records"] = rng.integers(0, 3, 900).view([(name, "i8") for name in "xyz"])
    if "torch" in code or re.search(r"\bt\b", code):
        torch = pytest.importorskip("torch")
        names |= {"torch": torch, "t": torch.from_numpy(rng.random((20, 30)))}
    *statements, result = code.split("; ")
    exec("\n".join(statements), names)
    result = eval(result, names)
    return [*map(np.asarray, result if isinstance(result, tuple) else [result])]


def test_every_row_is_read():
    assert len(ROWS) == PAGE.count("\n| `") > 20


@pytest.mark.parametrize(("old", "new"), ROWS)
def test_row(old, new):
    for ours, theirs in zip(evaluate(new), evaluate(old), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
