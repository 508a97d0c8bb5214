"""`partition` and `argpartition`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from kvsort._columns.arrays import column_of
from kvsort._columns.column import Column, Records
from kvsort._encoding.rules import UNSIGNED
from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.declare import driver
from kvsort._jit.dialect.absence import absent
from kvsort._jit.dialect.arrays import bits_of_array, empty
from kvsort._jit.dialect.checks import check
from kvsort._keys.keys import Keys, read_keys, refuse_frame
from kvsort._njit.checks import require_numbers
from kvsort._njit.forms import NUMPY, as_flat, dimensions_of
from kvsort._njit.keys import are_written, keys_in, keys_of, one_array, rows_of, shaped
from kvsort._ops.partition.rows import partition_rows
from kvsort._sort.dispatch import sort_rows
from kvsort._sort.layout import NO_POSITIONS, Outputs, rows_of_length


def by_fields(records: np.ndarray | Column, order: Any) -> np.ndarray | Column:
    """Keys that compare the fields in `order` first, and then the others, as in `np.sort`."""
    if order is None:
        return records
    column = column_of(records, "a")
    if type(column) is not Records:
        raise ValueError(f"order needs keys with fields, not {column.items(NO_POSITIONS).dtype}")
    first, names = [order] if isinstance(order, str) else order, column.names
    is_valid = isinstance(first, list | tuple) and all(name in names for name in first)
    if not is_valid or len(set(first)) < len(first):
        raise ValueError(f"order must name fields among {names}, each once, not {order!r}")
    ranks = {name: rank for rank, name in enumerate(first)}
    places = sorted(range(len(names)), key=lambda at: ranks.get(names[at], len(first)))
    return Records(
        shape=column.shape,
        nulls=column.nulls,
        source=column.items,
        names=tuple(names[at] for at in places),
        fields=tuple(column.fields[at] for at in places),
    )


def read(a: object, kth: Any, axis: Any, order: Any, threads: Any) -> tuple[Keys, np.ndarray]:
    refuse_frame(a, axis, "a")
    keys = Keys(by_fields(read_keys(a, "a"), order), axis, False, "numpy", None, threads, name="a")
    keys.given, places = {"a": a}, np.asarray(kth)
    if places.dtype.kind == "b":
        raise ValueError(f"kth must be an integer or a 1-D sequence of them, not {kth!r}")
    if places.dtype.kind not in "iu":
        raise TypeError(f"kth must be integers of up to 64 bits, not {places.dtype}")
    return keys, places


@driver
def _rising_places(kth: Any, length: int, has_keys: bool) -> np.ndarray:
    """Each place once, as uint64. Negative ones count from the end."""
    check(dimensions_of(kth) <= 1, "kth must be an integer or a 1-D sequence of them", "", ())
    given = as_flat(kth)
    for place in given[: given.size * has_keys]:
        details, values = ": kth must be from {} to {}, not {}", (-length, length - 1, place)
        check(-length <= place < length, "kth is out of bounds", details, values)
    places, count = empty(given.size, np.uint64), 0
    for i in range(places.size):
        places[i] = int(given[i]) % max(length, 1)
    if places.size <= 1:
        return places
    rising = empty(places.size, np.uint64)
    sort_rows(places, UNSIGNED, rows_of_length(places.size), Outputs(absent(places), rising, 0), 1)
    for i in range(rising.size):
        places[count] = rising[i]
        count += i + 1 == rising.size or rising[i] != rising[i + 1]
    return places[:count]


@driver
def _partitioned(keys: Keys, kth: Any, writes_keys: bool) -> tuple[np.ndarray, Outputs]:
    places = _rising_places(kth, keys.length, keys.size > 0)
    bits, order = one_array(keys, False)
    positions = empty(0 if writes_keys else keys.size, np.intp)
    outputs = Outputs(bits_of_array(positions), empty(keys.size * writes_keys, bits.dtype), 0)
    partition_rows(bits, order, rows_of(keys), places, outputs, keys.threads)
    return positions, outputs


@driver
def partition(a: Any, kth: Any, axis: Any) -> Any:
    keys = keys_of(a, axis, False, NUMPY, None, None, None)
    return keys_in(keys, _partitioned(keys, kth, are_written(keys))[1], keys.length)


@driver
def argpartition(a: Any, kth: Any, axis: Any) -> Any:
    keys = keys_of(a, axis, False, NUMPY, None, None, None)
    return shaped(keys, _partitioned(keys, kth, False)[0], keys.length)


def form_of(form: Callable[..., Any]) -> Callable[[Kinds], Callable[..., Any]]:
    def checked(kinds: Kinds) -> Callable[..., Any]:
        require_numbers(kinds, "kth", types.Integer, "an integer")
        return form

    return checked
