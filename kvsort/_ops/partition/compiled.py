"""The partitions for `@njit` callers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from kvsort._encoding.rules import UNSIGNED
from kvsort._grouping.runs import mark_runs
from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.declare import driver
from kvsort._jit.dialect.absence import absent
from kvsort._jit.dialect.arrays import bits_of_array, empty
from kvsort._njit.checks import require_numbers
from kvsort._njit.forms import as_flat
from kvsort._njit.keys import checked_shape, columns_of, rows_of
from kvsort._ops.partition.rows import partition_rows
from kvsort._sort.dispatch import sort_rows
from kvsort._sort.layout import Outputs, rows_of_length


@driver
def _rising_places(kth: np.ndarray, length: int) -> np.ndarray:
    """Each place once, as uint64. Negative ones count from the end."""
    places = (kth.astype(np.int64) % max(length, 1)).astype(np.uint64)
    if places.size == 1:
        return places
    done = Outputs(absent(places), empty(places.size, np.uint64), 0)
    sort_rows(places, UNSIGNED, rows_of_length(places.size), done, 1)
    return done.keys[mark_runs(((done.keys, UNSIGNED),), 1)[:-1]]


@driver
def _prepared(a: np.ndarray, kth: Any, axis: Any, dtype: Any) -> Any:
    shape, along = checked_shape((a,), axis, None)
    for place in as_flat(kth):
        if a.size and not -shape[along] <= place < shape[along]:
            raise ValueError("kth is out of bounds for the axis's length")
    (bits, order), result = columns_of((a,), False, 1)[0], empty(shape, dtype)
    return (
        bits,
        order,
        rows_of(shape, along, None),
        _rising_places(as_flat(kth), shape[along]),
        result,
    )


@driver
def partition(a: np.ndarray, kth: Any, axis: Any) -> np.ndarray:
    bits, order, rows, places, result = _prepared(a, kth, axis, a.dtype)
    partition_rows(bits, order, rows, places, Outputs(absent(places), bits_of_array(result), 0), 1)
    return result


@driver
def argpartition(a: np.ndarray, kth: Any, axis: Any) -> np.ndarray:
    bits, order, rows, places, result = _prepared(a, kth, axis, np.intp)
    partition_rows(bits, order, rows, places, Outputs(bits_of_array(result), absent(bits), 0), 1)
    return result


def form_of(compiled: Callable[..., Any]) -> Callable[[Kinds], Callable[..., Any]]:
    def checked(kinds: Kinds) -> Callable[..., Any]:
        require_numbers(kinds, "kth", types.Integer, "an integer")
        return compiled

    return checked
