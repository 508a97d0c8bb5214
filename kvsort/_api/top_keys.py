"""`top_k`."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from kvsort._api.operation import AnyKeys, Lazy, Ordering, operation
from kvsort._host.loading import load
from kvsort._keys.forms import is_lazy, refuse_compound, refuse_lazy_options
from kvsort._keys.keys import Keys
from kvsort._keys.options import LAST_AXIS, MODES, ORDERINGS, choice, choice_number, integer
from kvsort._ops import top_k as selection
from kvsort._ops.results import TopK


def _warm_up(call: Any, keys: np.ndarray) -> None:
    for index_dtype in np.int32, np.int64:
        call(keys, 1, 0, index_dtype=index_dtype), call(keys, 2, 0, index_dtype=index_dtype)
    call(keys.ravel(), 2, offsets=[0, 1, keys.size])


@operation(compiled=selection.form_for, selects=True, warm_up=_warm_up)
def top_k(
    keys: AnyKeys | Lazy,
    k: int,
    /,
    axis: int | None = LAST_AXIS,
    *,
    mode: Literal["largest", "smallest"] = "largest",
    ordering: Ordering = "numpy",
    offsets: ArrayLike | None = None,
    by: AnyKeys | None = None,
    index_dtype: DTypeLike = np.intp,
    threads: int | None = None,
) -> TopK:
    """Return the first `k` keys of the stable sort, and their indices. The lowest index wins a tie.

    Parameters
    ----------
    $keys
    k : int
        How many to keep, from 0 to the axis's length. With `offsets` or `by`, each segment or group
        in turn gives up to `k`, with indices in the whole array.
    $axis
    mode : "largest" or "smallest"
        Which end comes first. With the default ordering, NaNs are chosen last in both.
    $ordering
    $offsets
    $by
    $index_dtype
    $threads

    Examples
    --------
    >>> top_k([3, 9, 1, 9], 2)
    TopK(values=array([9, 9]), indices=array([1, 3]))
    """
    k, number = integer(k, "k"), choice_number(mode, "mode", MODES)
    choice(ordering, "ordering", ORDERINGS)
    descending = number == selection.LARGEST
    if is_lazy(keys):
        refuse_compound(keys, "keys")
        refuse_lazy_options(by=by)
        options = axis, descending, ordering, offsets, threads
        return TopK(*load("kvsort._dask").top_k(keys, k, index_dtype, *options))
    if offsets is None and by is None:
        return selection.top_k(keys, k, axis, number, ordering, index_dtype, threads)
    checked = Keys(keys, axis, descending, ordering, offsets, threads)
    checked.require_vector("keys")
    return selection.top_k_of_groups(
        checked, k, axis, number, ordering, offsets, by, index_dtype, threads
    )
