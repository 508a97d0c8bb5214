"""`top_k`."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from kvsort._api.operation import Indices, Lazy, Ordering, operation, public
from kvsort._args.forms import is_lazy, refuse_compound
from kvsort._args.keys import Keys
from kvsort._args.options import MODES, choice, integer
from kvsort._eager import first_keys
from kvsort._host.loading import load
from kvsort._jit.arrays import bits_of_array, empty, tuple_setitem
from kvsort._jit.declare import driver
from kvsort._njit.keys import check_index_dtype, checked_shape, columns_of, rows_of
from kvsort._ops.top_k import select_rows
from kvsort._sort.layout import Outputs


@public
class TopK(NamedTuple):
    """The chosen keys in order, and where they were along the axis."""

    values: NDArray[Any]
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


@operation(
    compiled=_top_k,
    warm_up=lambda call, keys: [call(keys, 2, 0, index_dtype=each) for each in ("i4", "i8")],
)
def top_k(
    keys: ArrayLike | Lazy,
    k: int,
    /,
    axis: int | None = -1,
    *,
    mode: Literal["largest", "smallest"] = "largest",
    ordering: Ordering = "numpy",
    index_dtype: DTypeLike = np.intp,
    threads: int | None = None,
) -> TopK:
    """Return the first `k` keys of the stable sort, and their indices. The lowest index wins a tie.

    Parameters
    ----------
    keys : array_like
        Numbers, bools or times.
    k : int
        How many to keep, from 0 to the axis's length.
    $axis
    mode : "largest" or "smallest"
        Which end comes first. With the default ordering, NaNs are chosen last in both.
    $ordering
    $index_dtype
    $threads

    Examples
    --------
    >>> top_k([3, 9, 1, 9], 2)
    TopK(values=array([9, 9]), indices=array([1, 3]))
    """
    k, descending = integer(k, "k"), choice(mode, "mode", MODES) == "largest"
    refuse_compound(keys, "keys")
    options = axis, descending, ordering, None, threads
    if is_lazy(keys):
        return TopK(*load("kvsort._dask").top_k(keys, k, index_dtype, *options))
    return TopK(*first_keys(Keys(keys, *options), k, index_dtype))
