"""`partition` and `argpartition`."""

from typing import Any, Literal

import numpy as np
from numba import types
from numpy.typing import ArrayLike, NDArray

from kvsort._api.operation import Indices, operation
from kvsort._encoding.rules import UNSIGNED
from kvsort._jit.declare import driver
from kvsort._jit.dialect.arrays import bits_of_array, empty
from kvsort._keys.keys import Keys, key_array
from kvsort._keys.options import choice
from kvsort._keys.stand_ins import as_numpy_keys, by_fields, one_column
from kvsort._njit.checks import require_numbers
from kvsort._njit.forms import as_flat
from kvsort._njit.keys import checked_shape, columns_of, rows_of
from kvsort._ops.distinct import distinct_keys
from kvsort._ops.partition import partition_rows
from kvsort._sort.layout import NO_POSITIONS, Outputs

Fields = str | list[str] | tuple[str, ...] | None


@driver
def _rising_places(kth: np.ndarray, length: int) -> np.ndarray:
    places = (kth.astype(np.int64) % max(length, 1)).astype(np.uint64)
    if places.size == 1:
        return places
    return distinct_keys(places, UNSIGNED, (False, False, False), 1).keys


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
def _partition(a: np.ndarray, kth: Any, axis: Any) -> np.ndarray:
    bits, order, rows, places, result = _prepared(a, kth, axis, a.dtype)
    partition_rows(bits, order, rows, places, Outputs(places[:0], bits_of_array(result), 0), 1)
    return result


@driver
def _argpartition(a: np.ndarray, kth: Any, axis: Any) -> np.ndarray:
    bits, order, rows, places, result = _prepared(a, kth, axis, np.intp)
    partition_rows(bits, order, rows, places, Outputs(bits_of_array(result), bits[:0], 0), 1)
    return result


def _checked_places(kth: Any, keys: Keys) -> np.ndarray:
    given, length = np.asarray(kth), keys.layout.rows.length
    if given.dtype.kind == "b" or given.ndim > 1:
        raise ValueError(f"kth must be an integer or a 1-D sequence of them, not {kth!r}")
    if given.dtype.kind not in "iu":
        raise TypeError(f"kth must be integers of up to 64 bits, not {given.dtype}")
    places = given.ravel()
    for place in places.tolist() if keys.columns[0][0].size else ():
        if not -length <= place < length:
            raise ValueError(f"kth must be from {-length} to {length - 1}, not {place}")
    return _rising_places(places, length)


def _positions(keys: Keys, kth: Any) -> np.ndarray:
    places, (bits, order) = _checked_places(kth, keys), one_column(keys)
    outputs = Outputs(np.empty(bits.size, np.intp), bits[:0], 0)
    partition_rows(bits, order, keys.layout.rows, places, outputs, keys.threads)
    return keys.layout.shaped(outputs.positions)


def _with_checked_kth(compiled: Any) -> Any:
    def choose(kinds: Any) -> Any:
        require_numbers(kinds, "kth", types.Integer, "an integer")
        return compiled

    return choose


def _warm_up(call: Any, keys: np.ndarray) -> None:
    call(keys, [0, 1], 0)


@operation(compiled=_partition, by_types=_with_checked_kth(_partition), warm_up=_warm_up)
def partition(
    a: ArrayLike,
    kth: ArrayLike,
    axis: int | None = -1,
    kind: Literal["introselect"] = "introselect",
    order: Fields = None,
    *,
    threads: int | None = None,
) -> NDArray[Any]:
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
    array: Any = key_array(a, "a")
    keys = as_numpy_keys(by_fields(array, order), axis, threads)
    if not keys.is_own_column():
        items = keys.layout.shaped(
            keys.arrays[0] if order is None else keys.layout.flat(array, array.ndim)
        )
        return np.take_along_axis(items, _positions(keys, kth), keys.layout.axis)
    (bits, rules), places = keys.columns[0], _checked_places(kth, keys)
    outputs = Outputs(NO_POSITIONS, np.empty(bits.size, bits.dtype), 0)
    partition_rows(bits, rules, keys.layout.rows, places, outputs, keys.threads)
    return keys.layout.shaped(outputs.keys)


@operation(compiled=_argpartition, by_types=_with_checked_kth(_argpartition), warm_up=_warm_up)
def argpartition(
    a: ArrayLike,
    kth: ArrayLike,
    axis: int | None = -1,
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
    records = by_fields(key_array(a, "a"), order)
    return _positions(as_numpy_keys(records, axis, threads), kth)
