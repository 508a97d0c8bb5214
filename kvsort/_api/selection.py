"""`top_k`."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numba import types
from numpy.typing import ArrayLike, DTypeLike

from kvsort._api.operation import AnyKeys, Indices, Lazy, Ordering, operation, public
from kvsort._host.loading import load
from kvsort._jit.declare import driver
from kvsort._jit.dialect.arrays import bits_of_array, empty, tuple_setitem
from kvsort._keys.forms import is_lazy, refuse_compound
from kvsort._keys.keys import Keys
from kvsort._keys.options import MODES, choice, index_type, integer
from kvsort._keys.stand_ins import one_column
from kvsort._njit.keys import check_index_dtype, checked_shape, columns_of, rows_of
from kvsort._ops.sort import first_keys
from kvsort._ops.top_k import select_in_segments, select_rows
from kvsort._sort.layout import Outputs


@public
class TopK(NamedTuple):
    """The chosen keys in order, and where they were along the axis."""

    values: Any  # An array, or a tuple of them for a compound key.
    indices: Indices


@driver
def _top_k(keys: np.ndarray, k: int, axis: Any, mode: int, ordering: int, index_dtype: Any) -> TopK:
    shape, along = checked_shape((keys,), axis, None)
    if not 0 <= k <= shape[along]:
        raise ValueError("k must be from 0 to the axis's length")
    check_index_dtype(index_dtype, shape[along])
    positions = empty(tuple_setitem(shape, along, k), index_dtype)
    values = empty(positions.shape, keys.dtype)
    bits, order = columns_of((keys,), mode == 0, ordering)[0]
    outputs = Outputs(bits_of_array(positions), bits_of_array(values), 0)
    select_rows(bits, order, rows_of(shape, along, None), k, outputs, 1)
    return TopK(values, positions)


@driver
def _top_k_of_segments(
    keys: np.ndarray, k: int, axis: Any, mode: int, ordering: int, offsets: Any, index_dtype: Any
) -> TopK:
    shape, along = checked_shape((keys,), axis, offsets)
    if k < 0:
        raise ValueError("k must not be negative")
    check_index_dtype(index_dtype, shape[along])
    bits, order = columns_of((keys,), mode == 0, ordering)[0]
    positions = select_in_segments(bits, order, rows_of(shape, along, offsets), k, 1)
    return TopK(keys[positions], positions.astype(index_dtype))


def _first_of_segments(keys: Keys, k: int, index_dtype: Any) -> TopK:
    if k < 0:
        raise ValueError(f"k must not be negative, but is {k}")
    rows = keys.layout.rows
    dtype = index_type(index_dtype, rows.length)
    found = select_in_segments(*one_column(keys), rows, min(k, rows.length), keys.threads)
    positions = found.view(np.int64).astype(dtype, copy=False)
    return TopK(keys.like_given([array[positions] for array in keys.arrays]), positions)


def _warm_up(call: Any, keys: np.ndarray) -> None:
    for index_dtype in np.int32, np.int64:
        call(keys, 2, 0, index_dtype=index_dtype)
    call(keys.ravel(), 2, offsets=[0, 1, keys.size])


@operation(
    compiled=_top_k_of_segments,
    by_types=lambda kinds: _top_k if kinds["offsets"] == types.none else _top_k_of_segments,
    warm_up=_warm_up,
)
def top_k(
    keys: AnyKeys | Lazy,
    k: int,
    /,
    axis: int | None = -1,
    *,
    mode: Literal["largest", "smallest"] = "largest",
    ordering: Ordering = "numpy",
    offsets: ArrayLike | None = None,
    index_dtype: DTypeLike = np.intp,
    threads: int | None = None,
) -> TopK:
    """Return the first `k` keys of the stable sort, and their indices. The lowest index wins a tie.

    Parameters
    ----------
    $keys
    k : int
        How many to keep, from 0 to the axis's length. With `offsets`, each segment in turn gives up
        to `k`, with indices in the whole array.
    $axis
    mode : "largest" or "smallest"
        Which end comes first. With the default ordering, NaNs are chosen last in both.
    $ordering
    $offsets
    $index_dtype
    $threads

    Examples
    --------
    >>> top_k([3, 9, 1, 9], 2)
    TopK(values=array([9, 9]), indices=array([1, 3]))
    """
    k, descending = integer(k, "k"), choice(mode, "mode", MODES) == "largest"
    if type(keys) is not np.ndarray and is_lazy(keys):
        refuse_compound(keys, "keys")
        options = axis, descending, ordering, offsets, threads
        return TopK(*load("kvsort._dask").top_k(keys, k, index_dtype, *options))
    checked = Keys(keys, axis, descending, ordering, offsets, threads)
    if offsets is not None:
        return _first_of_segments(checked, k, index_dtype)
    return tuple.__new__(TopK, first_keys(checked, k, index_dtype))
