"""The first few keys of each group, found in one pass that leaves the rows where they are.

Each chunk of the rows keeps a *list* for each label: `k` pairs of a code and a position, best
first. An unused pair has the highest code and a position of -1. Most keys are worse than their
list's last, and cost one comparison.
"""

import numpy as np

from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel, unrolled
from kvsort._jit.dialect.loads_and_stores import store
from kvsort._jit.dialect.scalar import below, chunk_range, quotient
from kvsort._jit.dialect.simd import LANES
from kvsort._jit.dialect.span import Span, Span64, allocate, on_stack, prefetch, release, subspan
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import threads_for
from kvsort._sort.long.scatter import BLOCK, code_block

# Rising keys each move a whole list. With longer lists, that is slower than a scatter.
MAX_LIST_LENGTH = 16
# The lists must be filled and merged, which pays only with this many keys to each of their pairs.
MIN_KEYS_PER_PAIR = 4


@inline
def _insert(pairs: Span64, code: int, position: int) -> None:
    """Positions arrive in rising order, so a new key goes after those that it ties with."""
    at = pairs.size
    while at and (below(code, pairs[at - 2]) or pairs[at - 1] < 0):
        if at < pairs.size:
            pairs[at], pairs[at + 1] = pairs[at - 2], pairs[at - 1]
        at -= 2
    if at < pairs.size:
        pairs[at], pairs[at + 1] = code, position


@parallel
@unrolled
@kernel
def _fill_lists(
    first: int,
    end: int,
    keys: Span,
    order: KeyOrder,
    labels: Span,
    bound: int,
    k: int,
    lists: Span64,
) -> None:
    """The range counts chunks. All labels are below `bound`."""
    width, codes, passed = 2 * k, on_stack(BLOCK, keys), on_stack(BLOCK, 32)
    lasts = allocate(bound, keys)  # Each list's last code again, packed to stay in cache.
    for chunk in range(first, end):
        start, stop = chunk_range(chunk, quotient(lists.size, bound * width), keys.size)
        own = subspan(lists, chunk * bound * width, bound * width)
        for i in range(0, own.size, LANES):
            store(own, i, -1)
        for label in range(0, bound, LANES):
            store(lasts, label, -1)
        for at in range(start, stop, BLOCK):
            block, count = subspan(labels, at, code_block(keys, at, stop, order, codes)), 0
            for i in range(block.size):  # Without a branch, which would often be mispredicted.
                passed[count] = i
                count += not below(lasts[block[i]], codes[i])
            for each in range(count):
                prefetch(own, (block[passed[each]] + 1) * width - 1)
            for each in range(count):
                i = passed[each]
                pairs = subspan(own, block[i] * width, width)
                _insert(pairs, codes[i], at + i)
                lasts[block[i]] = pairs[width - 2]
    release(lasts)


@kernel
def _merge_lists(lists: Span64, bound: int, k: int, positions: Span64) -> int:
    """Merge each label's lists into the first chunk's. Write its positions, and count them all."""
    width, count = 2 * k, 0
    for label in range(bound):
        pairs = subspan(lists, label * width, width)
        for other in range((bound + label) * width, lists.size, bound * width):
            for at in range(other, other + width, 2):
                if lists[at + 1] >= 0:
                    _insert(pairs, lists[at], lists[at + 1])
        for at in range(1, width, 2):
            positions[count] = pairs[at]
            count += pairs[at] >= 0
    return count


def first_by_lists(
    keys: np.ndarray, order: KeyOrder, labels: np.ndarray, bound: int, k: int, threads: int
) -> np.ndarray | None:
    """The positions of up to `k` keys for each label in turn, or None if lists would not pay."""
    pair_count = bound * k
    chunks = min(
        threads_for(keys.size, threads), keys.size // (MIN_KEYS_PER_PAIR * pair_count or 1)
    )
    if k > MAX_LIST_LENGTH or not chunks or not pair_count:
        return None
    lists, positions = np.empty(2 * chunks * pair_count, np.int64), np.empty(pair_count, np.int64)
    _fill_lists.in_parallel(chunks, chunks, keys, order, labels, bound, k, lists)
    return positions[: _merge_lists(lists, bound, k, positions)].copy()
