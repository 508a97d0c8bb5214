"""Searching keys of any kind. Each query has a range of places, which each field shortens.

`ranges` has all the queries' starts and then all their ends. A bad sorter leaves -1 in them.
"""

from typing import Any

import numpy as np

from kvsort._columns.arrays import column_of
from kvsort._columns.column import Column, Numbers, holds_nan, numbers
from kvsort._columns.encode import Direction, filled
from kvsort._columns.text import Text
from kvsort._encoding.nulls import NO_NULLS
from kvsort._encoding.rules import KeyOrder, is_number, key_order
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.thread_counts import threads_for
from kvsort._keys.compare import NOT_ROUNDED, Field, NumberField, matched
from kvsort._ops.search.missing import set_missing_apart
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
    keys, queries = field.keys.values, field.queries.values
    descending, ordering = field.direction[:2]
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


def _set_missing_apart(field: Field, sorter: np.ndarray, ranges: np.ndarray) -> tuple[Any, bool]:
    """Returns which queries are missing, and what `set_missing_apart` does."""
    keys, queries = field.keys, field.queries
    missing = holds_nan(queries) | (False if queries.nulls is None else queries.nulls)
    among, order, _ = _for_kernels(
        field if isinstance(field, NumberField) else _nulls_as_field(field), sorter
    )
    nulls = NO_NULLS if keys.nulls is None else keys.nulls
    return missing, set_missing_apart(among, order, nulls, missing, ranges)


def _bisect_field(field: Field, sorter: np.ndarray, ranges: np.ndarray, threads: int) -> bool:
    """Returns False if some range's keys were all missing, where those may lie at either end."""
    nulls, had_values = field.queries.nulls, True
    if field.direction.either_end:
        nulls, had_values = _set_missing_apart(field, sorter, ranges)
    elif field.keys.nulls is not None or nulls is not None:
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
    return had_values


def _fields(sought: Sought) -> list[Field]:
    keys, queries, direction = sought
    return matched(column_of(keys, "sorted_keys"), queries, direction, "queries")


def _bisect_by_probes(sought: Sought, sorter: np.ndarray, ranges: np.ndarray) -> bool:
    """Search among a few of the keys, and add more from the gaps where each field's answers fell.

    It gives up if it met only missing keys where values could lie between them.
    """
    keys, (starts, ends) = sought[0], np.tile(ranges.reshape(2, -1), 2)
    lows, highs, places = starts, ends, np.unique(ends[starts < ends] - 1)
    answers, had_values = ends, True
    while (is_open := lows < highs).any():
        gaps = (highs - lows)[is_open, None] * np.arange(PROBES) // PROBES
        places = np.union1d(places, lows[is_open, None] + gaps)
        positions = sorter[places] if is_present(sorter) else places
        if ((positions < 0) | (positions >= keys.size)).any():
            raise ValueError(BAD_SORTER)
        found, each, had_values = np.searchsorted(places, ranges), [], True
        probes = keys.take(positions) if isinstance(keys, Column) else keys[positions]
        for field in _fields((probes, *sought[1:])):
            had_values &= _bisect_field(field, NO_POSITIONS, found, 1)
            each.append(found.copy())
        edges, after = np.concatenate([[-1], places, [keys.size]]), np.array(each)
        lows, highs = np.maximum(edges[after] + 1, starts), np.minimum(edges[after + 1], ends)
        answers = highs[-1]
    if had_values:
        ranges[:] = answers
    return had_values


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
            return place_queries(
                *_for_kernels(only, sorter), right, only.direction.either_end, threads
            )
    count = parts[0][1].size
    ranges = whole_ranges(count, 0, parts[0][0].size)
    for sought, fields in zip(parts, each, strict=True):
        if fields is None and count and not _bisect_by_probes(sought, sorter, ranges):
            fields = _fields(sought)
        for field in fields or ():
            _bisect_field(field, sorter, ranges, threads)
        if is_present(sorter) and (ranges < 0).any():
            return np.full(count, -1)
    return ranges[count:] if right else ranges[:count]
