"""The partitions for `@njit` callers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.declare import driver
from kvsort._jit.dialect.absence import absent
from kvsort._jit.dialect.arrays import bits_of_array, empty
from kvsort._njit.checks import require_numbers
from kvsort._njit.forms import as_flat
from kvsort._njit.keys import checked_shape, columns_of, rows_of
from kvsort._ops.partition.rows import partition_rows, rising_places
from kvsort._sort.layout import Outputs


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
        rising_places(as_flat(kth), shape[along]),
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
