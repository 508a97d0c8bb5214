"""A user's typed program. mypy checks it, and an ignore that is not needed is an error too."""

from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import kvsort
import kvsort.numpy

Indices = NDArray[np.signedinteger[Any]]


def use(scores: NDArray[np.float32], teams: NDArray[np.int64]) -> None:
    assert_type(kvsort.sort(scores, descending=True), NDArray[np.float32])
    assert_type(kvsort.sort((teams, scores)), tuple[NDArray[Any], ...])
    assert_type(kvsort.sort([2, 1]), NDArray[Any])
    assert_type(kvsort.argsort(scores, ordering="numpy"), Indices)
    assert_type(kvsort.lexsort((scores, teams)), Indices)
    assert_type(kvsort.sort_by_key(scores, teams)[0], NDArray[np.float32])
    assert_type(kvsort.top_k(scores, 2).indices, Indices)
    assert_type(kvsort.rank(scores), NDArray[np.float64] | Any)
    assert_type(kvsort.median(scores), np.floating[Any])
    assert_type(kvsort.nanmedian(scores, by=teams), kvsort.ByGroup)
    assert_type(kvsort.quantile(scores, 0.5), np.floating[Any])
    assert_type(kvsort.quantile(scores, [0.1, 0.9], axis=0), NDArray[Any])
    assert_type(kvsort.unique(scores), NDArray[np.float32])
    assert_type(kvsort.unique(teams, return_counts=True), tuple[NDArray[np.int64], Indices])
    assert_type(kvsort.group(teams).offsets, Indices)
    assert_type(kvsort.argpartition(scores, [1, 2]), Indices)
    assert_type(kvsort.isin(teams, {1, 2}), NDArray[np.bool_])
    assert_type(kvsort.numpy.argsort(scores, kind="stable"), Indices)

    kvsort.sort(scores, ordering="ieee")  # type: ignore[call-overload]
    kvsort.top_k(scores, 2.5)  # type: ignore[arg-type]
    kvsort.quantile(scores, 0.5, method="best")  # type: ignore[call-overload]
    kvsort.srot(scores)  # type: ignore[attr-defined]
