"""Placing queries among sorted numbers."""

import numpy as np

from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver, kernel
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.span import Span
from kvsort._sort.dispatch import threads_for
from kvsort._sort.search import AFTER, AMONG, BEFORE, Lying, narrow, search

# A search costs about as much as sorting this many keys, which is what threads are counted by.
KEYS_PER_QUERY = 8
BAD_SORTER = "sorter must hold indices into sorted_keys, but one is out of range"


@kernel
def _settle(leans: Span, right: bool) -> None:
    for i in range(leans.size):
        if leans[i] == AMONG:
            leans[i] = AFTER if right else BEFORE


@driver
def whole_ranges(queries: int, keys: int) -> np.ndarray:
    ranges = np.zeros(2 * queries, np.int64)
    ranges[queries:] = keys
    return ranges


@driver
def narrow_ranges(
    among: Lying, order: KeyOrder, sought: tuple, ranges: np.ndarray, threads: int
) -> None:
    """`sought` is the queries, in the keys' dtype, and their leans."""
    queries, leans = sought
    useful = threads_for(queries.size * KEYS_PER_QUERY, threads)
    narrow(useful, queries.size, among, order, queries, leans, ranges)


@driver
def place_queries(
    among: Lying, order: KeyOrder, sought: tuple, right: bool, threads: int
) -> np.ndarray:
    """For keys of one column. It overwrites the leans. A bad sorter gives places of -1."""
    queries, leans = sought
    _settle(leans, right)
    if among.swapped or among.sorter.size or among.stride != queries.itemsize:
        ranges = whole_ranges(queries.size, among.keys.size)
        narrow_ranges(among, order, sought, ranges, threads)
        return ranges[: queries.size]
    places, useful = (
        empty(queries.size, np.int64),
        threads_for(queries.size * KEYS_PER_QUERY, threads),
    )
    search(useful, queries.size, among.keys, order, queries, leans, places)
    return places
