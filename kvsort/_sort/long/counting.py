"""Counting sort, for keys so narrow that every code can be a bucket of its own."""

import numpy as np

from kvsort._encoding.codes import key_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver, kernel
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.loads_and_stores import store
from kvsort._jit.dialect.scalar import least, most
from kvsort._jit.dialect.simd import LANES, as_lanes, lane_numbers
from kvsort._jit.dialect.span import Span, subspan
from kvsort._jit.parallel import parallel
from kvsort._sort.layout import Outputs
from kvsort._sort.long.scatter import classify_by_code, scatter_items

# A thread's counters must be cleared, cross to its core and back, and be added up. That takes as
# long as counting this many keys for each.
MIN_KEYS_PER_OWN_COUNTER = 8


@parallel
@kernel
def repeat_keys(start: int, stop: int, distinct: Span, starts: Span, sorted_keys: Span) -> None:
    """Write a range of the output, knowing where each distinct key starts."""
    for number in range(distinct.size):
        key = as_lanes(distinct[number], distinct)
        for i in range(most(starts[number], start), least(starts[number + 1], stop), LANES):
            # Lanes past this key's end are written again by the next ones.
            store(subspan(sorted_keys, 0, stop), i, key)


@kernel
def _list_keys(order: KeyOrder, distinct: Span) -> None:
    """A key for each code."""
    for code in range(0, distinct.size, LANES):
        store(distinct, code, key_of(as_lanes(lane_numbers(), distinct) + code, order))


@driver
def sort_by_counting(keys: np.ndarray, order: KeyOrder, outputs: Outputs, threads: int) -> None:
    """Positions are for 8-bit keys only, and take a byte of scratch a key."""
    positions, sorted_keys, origin = outputs
    buckets = 1 << (8 * keys.itemsize)
    threads = max(1, min(threads, keys.size // (MIN_KEYS_PER_OWN_COUNTER * buckets)))
    classified = classify_by_code(keys, order, buckets, threads, is_present(positions))
    if is_present(positions):
        # The labels are a copy, so this meets just what was counted, even if the keys change.
        no_items = absent(classified.labels)
        scatter_items.in_parallel(threads, threads, no_items, origin, classified, positions)
    if is_present(sorted_keys):
        distinct = empty(buckets, keys.dtype)
        _list_keys(order, distinct)
        repeat_keys.in_parallel(threads, keys.size, distinct, classified.starts, sorted_keys)
