"""Searching keys of any kind. Each query has a range of places, which each field shortens.

`ranges` has all the queries' starts and then all their ends. A bad sorter leaves -1 in them.
"""

import numpy as np

from kvsort._columns.arrays import column_of
from kvsort._columns.column import Column, Numbers, numbers
from kvsort._columns.encode import Direction, filled
from kvsort._columns.text import Text
from kvsort._encoding.rules import KeyOrder, is_number, key_order
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.thread_counts import threads_for
from kvsort._keys.compare import NOT_ROUNDED, Field, NumberField, matched
from kvsort._ops.search.numbers import (
    BAD_SORTER,
    KEYS_PER_QUERY,
    bisect_ranges,
    place_queries,
    whole_ranges,
)
from kvsort._sort.layout import NO_POSITIONS
from kvsort._sort.search import StridedKeys
from kvsort._text.comparing import bisect_text

# Keys that would have to be read whole are probed in rounds, this many to a gap. All the rounds
# take as long as reading `MIN_KEYS_TO_PROBE` keys, and `KEYS_PER_PROBED_QUERY` for each query.
PROBES = 64
MIN_KEYS_TO_PROBE, KEYS_PER_PROBED_QUERY = 1 << 14, 1 << 10

# One array of the sorted keys, the queries' array for it, and how it was sorted.
Sought = tuple[np.ndarray | Column, Column, Direction]


def _for_kernels(field: NumberField, sorter: np.ndarray) -> tuple[StridedKeys, KeyOrder, tuple]:
    keys, queries, (descending, ordering, _) = (
        field.keys.values,
        field.queries.values,
        field.direction,
    )
    among = StridedKeys(keys, keys.strides[0], not keys.dtype.isnative, sorter)
    error_signs = -field.error_signs if descending else field.error_signs.copy()
    return among, key_order(queries.dtype, descending, ordering), (queries, error_signs)


def _nulls_as_nan(field: NumberField, nan: int) -> NumberField:
    keys, queries = (
        each if each.nulls is None else numbers(filled(each.native(), each.nulls, nan, 1))
        for each in field[:2]
    )
    error_signs = (
        field.error_signs
        if field.queries.nulls is None
        else field.error_signs * ~field.queries.nulls
    )
    return NumberField(keys, queries, error_signs, field.direction)


def _nulls_as_field(field: Field) -> NumberField:
    keys, queries = field.keys, field.queries
    ours = np.broadcast_to(False, keys.size) if keys.nulls is None else keys.nulls
    theirs = np.zeros(queries.size, np.bool_) if queries.nulls is None else queries.nulls
    are_first = field.direction[:2] == (True, "total")
    return NumberField(numbers(ours), numbers(theirs), NOT_ROUNDED, Direction(are_first, "total"))


def _bisect_field(field: Field, sorter: np.ndarray, ranges: np.ndarray, threads: int) -> None:
    nulls = field.queries.nulls
    if field.keys.nulls is not None or nulls is not None:
        order = isinstance(field, NumberField) and key_order(
            field.queries.values.dtype, False, "total"
        )
        if isinstance(field, NumberField) and order and order.nan_limit:
            field, nulls = _nulls_as_nan(field, order.usual_nan), None
        else:
            _bisect_field(_nulls_as_field(field), sorter, ranges, threads)
    # All nulls tie, so their ranges are final.
    pairs = ranges.reshape(2, -1)
    final = None if nulls is None else pairs[:, nulls]
    if isinstance(field, NumberField):
        bisect_ranges(*_for_kernels(field, sorter), ranges, threads)
    else:
        keys, queries, direction = field
        useful, sign = (
            threads_for(queries.size * KEYS_PER_QUERY, threads),
            1 - 2 * direction.descending,
        )
        positions = sorter.astype(np.int64, copy=False)
        bisect_text.in_parallel(
            useful, queries.size, keys.strings, positions, queries.strings, keys.unit, sign, ranges
        )
        keys.check()
        queries.check()
    if final is not None:
        pairs[:, nulls] = final


def _fields(sought: Sought) -> list[Field]:
    keys, queries, direction = sought
    return matched(column_of(keys, "sorted_keys"), queries, direction, "queries")


def _bisect_by_probes(sought: Sought, sorter: np.ndarray, ranges: np.ndarray) -> None:
    """Search among a few of the keys, and add more from the gaps where the answers fell."""
    keys, places = sought[0], np.empty(0, np.int64)
    starts, ends = np.tile(ranges.reshape(2, -1), 2)
    lows, highs = starts, ends
    while (is_open := lows < highs).any():
        gaps = (highs - lows)[is_open, None] * np.arange(PROBES) // PROBES
        places = np.union1d(places, lows[is_open, None] + gaps)
        positions = sorter[places] if is_present(sorter) else places
        if ((positions < 0) | (positions >= keys.size)).any():
            raise ValueError(BAD_SORTER)
        found = np.searchsorted(places, ranges)
        probes = keys.take(positions) if isinstance(keys, Column) else keys[positions]
        for field in _fields((probes, *sought[1:])):
            _bisect_field(field, NO_POSITIONS, found, 1)
        edges = np.concatenate([[-1], places, [keys.size]])
        lows, highs = np.maximum(edges[found] + 1, starts), np.minimum(edges[found + 1], ends)
    ranges[:] = highs


def _suits_probes(sought: Sought) -> bool:
    """Kernels search plain numbers and most text where they lie."""
    keys, queries, _ = sought
    if isinstance(keys, Column):
        is_direct = isinstance(keys, Text) or (isinstance(keys, Numbers) and keys.nulls is None)
    else:
        is_text = keys.dtype.kind in "SU" and keys.dtype.isnative
        is_direct = type(keys) is np.ndarray and (is_text or is_number(keys.dtype))
    return not is_direct and MIN_KEYS_TO_PROBE + queries.size * KEYS_PER_PROBED_QUERY <= keys.size


def places_of(parts: list[Sought], sorter: np.ndarray, right: bool, threads: int) -> np.ndarray:
    """For the arrays of a key, the first primary. A bad sorter gives places of -1."""
    each = [None if _suits_probes(sought) else _fields(sought) for sought in parts]
    match each:
        case [[NumberField() as only]] if only.keys.nulls is only.queries.nulls is None:
            return place_queries(*_for_kernels(only, sorter), right, threads)
    count = parts[0][1].size
    ranges = whole_ranges(count, parts[0][0].size)
    for sought, fields in zip(parts, each, strict=True):
        if fields is None and count:
            _bisect_by_probes(sought, sorter, ranges)
        for field in fields or ():
            _bisect_field(field, sorter, ranges, threads)
        if is_present(sorter) and (ranges < 0).any():
            return np.full(count, -1)
    return ranges[count:] if right else ranges[:count]
