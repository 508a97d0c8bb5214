"""Each row of the migration tables gives what the call that it replaces gives."""

import doctest
import re

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.stats

import kvsort
import kvsort.numpy
from tests.test_docs import blocks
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
    labels = {name: rng.choice(["Oslo", "Lima", "Åre", None], 600) for name in "gh"}
    frame = names["df"] = pd.DataFrame(labels | {"x": b + 0}).sample(frac=1, random_state=0)
    names |= {name: frame[name] for name in "ghx"}
    pf = pl.from_pandas(frame).with_row_index("n")
    names |= {"pl": pl, "duckdb": duckdb, "pf": pf, "px": pf["x"], "pg": pf["g"]}
    if "torch" in code or re.search(r"\bt\b", code):
        torch = pytest.importorskip("torch")
        names |= {"torch": torch, "t": torch.from_numpy(rng.random((20, 30)))}
    *statements, result = code.split("; ")
    exec("\n".join(statements), names)
    result = eval(result, names)
    if isinstance(result, duckdb.DuckDBPyRelation):
        result = result.pl().to_series()
    if isinstance(result, pl.DataFrame):
        result = tuple(result)
    if isinstance(result, pl.Series) and result.dtype == pl.get_index_type():
        result = result.cast(pl.Int64)
    return [*map(np.asarray, result if isinstance(result, tuple) else [result])]


def test_every_row_is_read():
    assert len(ROWS) == PAGE.count("\n| `") > 20


@pytest.mark.parametrize(("old", "new"), ROWS)
def test_row(old, new):
    for ours, theirs in zip(evaluate(new), evaluate(old), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_the_recipes_take_columns_of_a_shuffled_frame(rng):
    names, text = {}, "\n".join(blocks(ROOT / "docs/recipes.md", "pycon"))
    for example in doctest.DocTestParser().get_examples(text):
        exec(example.source, names)
    frame = pd.DataFrame(rng.integers(0, 5, (300, 3)), columns=[*"abc"]).sample(
        frac=1, random_state=0
    )
    frame["gaps"] = frame["a"].astype("Int64").mask(frame["b"] == 0)
    sums = names["sum_duplicates"](frame["gaps"], frame["b"], frame["c"])[2]
    np.testing.assert_array_equal(sums, frame.groupby(["gaps", "b"], dropna=False)["c"].sum())
    expected = names["roc_auc_score"](frame["a"] > 2, frame["c"])
    assert names["roc_auc"](frame["a"] > 2, frame["c"]) == pytest.approx(expected)
    assert np.isnan(names["roc_auc"](frame["c"] > 2, frame["gaps"]))
    scores = frame[["c", "gaps"]].astype(float)
    offsets, tokens = names["route"](scores, 1)
    assert tokens[offsets[1] :].tolist() == np.flatnonzero(scores["gaps"] > scores["c"]).tolist()
    points = pd.DataFrame(rng.random((50, 3))).sample(frac=1, random_state=0)
    expected = names["KDTree"](points).query(points, 3)[1][:, 1:]
    np.testing.assert_array_equal(names["nearest_neighbours"](points, 2), expected)
