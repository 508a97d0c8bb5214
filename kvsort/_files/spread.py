"""Spreading a row that is larger than memory over buckets, a stretch at a time.

One pass counts each bucket's keys, which gives the bucket its share of the targets. A second groups
each stretch by bucket in memory, and appends each group to its share as one run. Keys keep their
order within a bucket.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kvsort._host.threads import run_ranges
from kvsort._jit.dialect.absence import absent
from kvsort._jit.thread_counts import threads_in_row
from kvsort._keys.options import thread_limit
from kvsort._ops.blocks import Block, Order
from kvsort._sort.layout import rows_of_length
from kvsort._sort.long.sample_sort import classify_keys
from kvsort._sort.long.scatter import Classification, scatter_items
from kvsort._sort.long.splitters import MAX_SAMPLED_BUCKETS, SAMPLES_PER_BUCKET
from kvsort._sort.take import take

# Keys drawn for each that chooses bounds. More even out the buckets, but each is a page to read.
OVERSAMPLING = 4


class Bucket(NamedTuple):
    places: slice
    tied: bool  # Whether the first key column has one code throughout.


def _draw_sample(keys: np.ndarray, order: Order, bucket_length: int) -> np.ndarray:
    buckets = min(max(-(-keys.size // bucket_length), 2), MAX_SAMPLED_BUCKETS)
    # Unseeded, so that no input can be built to defeat it. The result does not depend on it.
    at = np.random.default_rng().integers(0, keys.size, buckets * SAMPLES_PER_BUCKET * OVERSAMPLING)
    (sample,) = order.sort([keys[order._replace(descending=(False,)).sort([at])[0]]])
    return order.read([sample[::OVERSAMPLING]]).encoded[0][0]


def _group(
    items: np.ndarray | int, classified: Classification, grouped: np.ndarray, threads: int
) -> None:
    """Put a stretch's items in their buckets' order. A number stands for the positions from it."""
    size, chunks = len(grouped), classified.places.size // (classified.starts.size - 1)
    if isinstance(items, int):
        scatter_items.in_parallel(threads, chunks, absent(grouped), items, classified, grouped)
    elif items[:1].nbytes in (1, 2, 4, 8):
        scatter_items.in_parallel(threads, chunks, items.ravel(), 0, classified, grouped)
    elif items.nbytes:
        positions = np.empty(size, np.uint32)
        _group(0, classified, positions, threads)
        take.in_parallel(threads, size, items.ravel(), positions, rows_of_length(size), grouped)


def _append_runs(
    first: int, end: int, grouped: np.ndarray, starts: list[int], target: np.ndarray, at: list[int]
) -> None:
    for bucket in range(first, end):
        run = grouped[starts[bucket] : starts[bucket + 1]]
        target[at[bucket] : at[bucket] + len(run)] = run


def spread(
    order: Order,
    sources: Block,
    targets: Block,
    stretch: int,
    bucket_length: int,
    progress: Callable[[int], object],
) -> list[Bucket]:
    """Go by the first source. A target beyond the sources gets the positions."""
    keys, primary = sources[0], order._replace(descending=order.descending[:1])
    threads = threads_in_row(stretch, thread_limit(order.threads))
    sample, firsts = _draw_sample(keys, primary, bucket_length), range(0, keys.size, stretch)

    def partition_from(first: int) -> Classification:
        column = primary.read([keys[first : first + stretch]]).encoded[0]
        return classify_keys(*column, sample, threads)

    classified = partition_from(firsts[-1])
    bounds, starts = classified.bounds, classified.starts
    for first in firsts[:-1]:
        starts = starts + partition_from(first).starts
        progress(stretch)
    progress(keys.size - firsts[-1])

    room = np.empty(stretch * max(target[:1].nbytes for target in targets), np.uint8)
    cursors = starts[:-1].copy()
    for first in firsts:
        classified = partition_from(first)
        size, runs, at = classified.labels.size, classified.starts.tolist(), cursors.tolist()
        cursors += np.diff(classified.starts)
        if (cursors > starts[1:]).any():
            raise RuntimeError("keys changed while they were being sorted")
        for source, target in itertools.zip_longest(sources, targets):
            grouped = np.ndarray((size, *target.shape[1:]), target.dtype, room)
            items = first if source is None else source[first : first + size]
            _group(items, classified, grouped, threads)
            # Threads share the page faults, which take longer than the copying.
            run_ranges(_append_runs, len(at), threads, (grouped, runs, target, at))
        progress(size)

    ends, tied = starts.tolist(), (np.diff(bounds) == 1).tolist()
    return [Bucket(slice(*pair), tied[i]) for i, pair in enumerate(itertools.pairwise(ends))]
