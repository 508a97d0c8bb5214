"""Bringing each group's rows together, in their given order, by one counting scatter.

Each chunk of the rows has a cursor for each label, which begins where the chunk's first row with
that label goes. The labels are our own array, so the scatter meets just those that were counted.
"""

import numpy as np

from kvsort._encoding.rules import UNSIGNED
from kvsort._jit.declare import driver, kernel, unrolled
from kvsort._jit.dialect.scalar import chunk_range, least, quotient
from kvsort._jit.dialect.span import CACHE_LINE, Span, Span64, prefetch, subspan
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import threads_for
from kvsort._sort.long.scatter import classify_by_code

# A row's place is fetched this many rows ahead, and the cursor that says where twice as early.
_ROWS_AHEAD = 24
# With fewer groups than this, the cache line at each cursor stays in the first-level cache.
_MIN_GROUPS_TO_PREFETCH = 64
# Unused labels keep the cursors of two threads out of one cache line.
_GAP = CACHE_LINE // 8


@driver
def cursors_for(labels: np.ndarray, groups: int, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """A line of cursors for each chunk, and where each group starts. Labels are below `groups`."""
    chunks = max(min(threads_for(labels.size, threads), labels.size // max(groups, 1)), 1)
    _, _, cursors, offsets = classify_by_code(labels, UNSIGNED, groups + _GAP, chunks, False)
    return cursors, offsets[: groups + 1]


SCATTER_ITEMS, SCATTER_POSITIONS, GATHER_ITEMS = range(3)


@parallel
@unrolled
@kernel
def move_by_label(
    first: int,
    end: int,
    labels: Span,
    chunks: int,
    cursors: Span64,
    move: int,
    rows: Span,
    grouped: Span,
) -> None:
    """Move items between the order of the rows and that of the groups. It uses the cursors up."""
    groups = quotient(cursors.size, chunks)
    for chunk in range(first, end):
        start, stop = chunk_range(chunk, chunks, labels.size)
        own = subspan(cursors, chunk * groups, groups)
        for i in range(start, stop):
            if groups >= _MIN_GROUPS_TO_PREFETCH:
                prefetch(own, labels[least(i + 2 * _ROWS_AHEAD, stop - 1)])
                prefetch(grouped, own[labels[least(i + _ROWS_AHEAD, stop - 1)]])
            label = labels[i]
            place = own[label]
            own[label] = place + 1
            if move == GATHER_ITEMS:
                rows[i] = grouped[place]
            else:
                grouped[place] = rows[i] if move == SCATTER_ITEMS else i


@driver
def positions_by_label(
    labels: np.ndarray, groups: int, positions: np.ndarray, threads: int
) -> np.ndarray:
    """Fill `positions` with the stable argsort. Returns where each group starts, and the end."""
    cursors, offsets = cursors_for(labels, groups, threads)
    chunks = len(cursors)
    move_by_label.in_parallel(
        chunks, chunks, labels, chunks, cursors, SCATTER_POSITIONS, positions, positions
    )
    return offsets
