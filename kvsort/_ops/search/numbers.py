"""Placing queries among sorted numbers."""

import numpy as np

from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver, kernel
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.span import Span
from kvsort._jit.thread_counts import threads_for
from kvsort._ops.search.missing import place_missing, present_range
from kvsort._sort.search import AFTER, AMONG, BEFORE, StridedKeys, bisect_queries, search

# A search costs about as much as sorting this many keys, which is what threads are counted by.
KEYS_PER_QUERY = 8
# Fewer queries are each bisected alone. Taking steps together has a fixed cost of about that many.
MIN_QUERIES_IN_STEP = 8
BAD_SORTER = "sorter must hold indices into sorted_keys, but one is out of range"


@kernel
def _settle(error_signs: Span, right: bool) -> None:
    for i in range(error_signs.size):
        if error_signs[i] == AMONG:
            error_signs[i] = AFTER if right else BEFORE


@driver
def whole_ranges(queries: int, start: int, end: int) -> np.ndarray:
    ranges = empty(2 * queries, np.int64)
    ranges[:queries], ranges[queries:] = start, end
    return ranges


@driver
def bisect_ranges(
    among: StridedKeys, order: KeyOrder, sought: tuple, ranges: np.ndarray, threads: int
) -> None:
    """`sought` is the queries, in the keys' dtype, and their error signs."""
    queries, error_signs = sought
    useful = threads_for(queries.size * KEYS_PER_QUERY, threads)
    bisect_queries.in_parallel(useful, queries.size, among, order, queries, error_signs, ranges)


@driver
def place_queries(
    among: StridedKeys, order: KeyOrder, sought: tuple, right: bool, either_end: bool, threads: int
) -> np.ndarray:
    """For keys of one column. It overwrites the error signs. A bad sorter gives places of -1.

    With `either_end`, `order` puts missing keys last, but some may lie at the start.
    """
    (queries, error_signs), size = sought, among.keys.size
    _settle(error_signs, right)
    start, end = present_range(among, order, absent(np.bool_), 0, size * either_end)
    is_direct = among.stride == queries.itemsize and not (among.swapped or is_present(among.sorter))
    if queries.size < MIN_QUERIES_IN_STEP or not is_direct:
        ranges = whole_ranges(queries.size, start, size)
        bisect_ranges(among, order, sought, ranges, threads)
        places = ranges[: queries.size]
    else:
        places = empty(queries.size, np.int64)
        useful = threads_for(queries.size * KEYS_PER_QUERY, threads)
        search.in_parallel(
            useful, queries.size, among.keys[start:], order, queries, error_signs, places
        )
        if start:
            places += start
    if start and end == size:
        place_missing(queries, order, start * right, places)
    return places
