"""`partition` and `argpartition`."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kvsort._api.operation import Indices, operation
from kvsort._keys.options import LAST_AXIS, choice
from kvsort._ops import partition as partitions

Fields = str | list[str] | tuple[str, ...] | None


def _warm_up(call: Any, keys: np.ndarray) -> None:
    call(keys, 1, 0), call(keys, [0, 1], 0)


@operation(compiled=partitions.form_of(partitions.partition), selects=True, warm_up=_warm_up)
def partition(
    a: ArrayLike,
    kth: ArrayLike,
    axis: int | None = LAST_AXIS,
    kind: Literal["introselect"] = "introselect",
    order: Fields = None,
    *,
    threads: int | None = None,
) -> NDArray[Any] | Any:
    """As `np.partition`: each `kth` place gets its sorted key, with no higher key before it.

    Each side holds the same keys as that side of the stable sort, in some order. NaNs come last.

    Parameters
    ----------
    $partitioned
    $threads

    Examples
    --------
    >>> partition([7, 1, 5, 3], 2)[2]
    np.int64(5)
    """
    choice(kind, "kind", ("introselect",))
    return partitions.partition(*partitions.read(a, kth, axis, order, threads), axis)


@operation(compiled=partitions.form_of(partitions.argpartition), selects=True, warm_up=_warm_up)
def argpartition(
    a: ArrayLike,
    kth: ArrayLike,
    axis: int | None = LAST_AXIS,
    kind: Literal["introselect"] = "introselect",
    order: Fields = None,
    *,
    threads: int | None = None,
) -> Indices:
    """As `np.argpartition`: the indices that `partition` takes its keys from.

    Parameters
    ----------
    $partitioned
    $threads

    Examples
    --------
    >>> argpartition([5, 1, 5, 5], 2)[2]
    np.int64(2)
    """
    choice(kind, "kind", ("introselect",))
    return partitions.argpartition(*partitions.read(a, kth, axis, order, threads), axis)
