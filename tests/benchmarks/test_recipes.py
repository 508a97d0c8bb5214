"""The manual's recipes, read from their page, beside the code that people use today."""

import doctest

import numpy as np
import pytest
from scipy.sparse import coo_array
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

from tests.test_docs import ROOT, blocks

TABLE = "Recipes"
N = 4_000_000


@pytest.fixture(scope="module")
def recipes():
    names, text = {}, "\n".join(blocks(ROOT / "docs/recipes.md", "pycon"))
    for example in doctest.DocTestParser().get_examples(text):
        exec(example.source, names)
    return names


def test_roc_auc(race, rng, recipes):
    labels = rng.random(N) < 0.3
    scores = (labels + rng.standard_normal(N)).astype(np.float32)
    ours, theirs = lambda: recipes["roc_auc"](labels, scores), lambda: roc_auc_score(labels, scores)
    assert ours() == pytest.approx(theirs())
    race(TABLE, "ROC-AUC, 4M scores", ours, {"scikit-learn": theirs}, rounds=3)


def test_sum_duplicates(race, rng, recipes):
    rows, columns, data = rng.integers(0, 3000, (3, N), np.int32)

    def ours():
        return recipes["sum_duplicates"](rows, columns, data)

    def in_place():
        matrix = coo_array((data, (rows, columns)))
        matrix.sum_duplicates()
        return matrix

    rivals = {
        "SciPy sum_duplicates": in_place,
        "SciPy tocsr": lambda: coo_array((data, (rows, columns))).tocsr(),
    }
    for job in rivals.values():
        matrix = job().tocoo()
        np.testing.assert_array_equal(ours(), (matrix.row, matrix.col, matrix.data))
    race(TABLE, "COO duplicates, 4M entries", ours, rivals, rounds=3)


def test_nearest_neighbours(race, rng, recipes):
    points = rng.standard_normal((10_000, 32))

    def ours():
        return recipes["nearest_neighbours"](points, 10)

    def theirs():
        return NearestNeighbors(n_neighbors=10).fit(points).kneighbors(return_distance=False)

    np.testing.assert_array_equal(ours(), theirs())
    race(TABLE, "10 neighbours of 10,000 points in 32-D", ours, {"scikit-learn": theirs}, rounds=5)


def test_routing(race, rng, recipes):
    logits = rng.standard_normal((65_536, 64), np.float32)

    def with_numpy():
        choices = np.argpartition(logits, -2)[:, -2:].ravel()
        counts = np.bincount(choices, minlength=64)
        return np.append(0, counts.cumsum()), np.argsort(choices, kind="stable") // 2

    for mine, theirs in zip(recipes["route"](logits, 2), with_numpy(), strict=True):
        np.testing.assert_array_equal(mine, theirs)
    case = "65,536 tokens to 2 of 64 experts"
    race(TABLE, case, lambda: recipes["route"](logits, 2), {"NumPy": with_numpy})
