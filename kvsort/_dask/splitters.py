"""Finding which keys of each sorted chunk belong to each chunk of the result.

A key's *place* is its index in the row of sorted chunks. Ties are broken by place, so keys are all
distinct and even a constant row splits evenly. Samples with a known error bound give each chunk of
the result a range that surely holds its keys, and a few more. Its task sorts those and keeps just
its own, which is why chunk sizes are known in advance.
"""

from typing import NamedTuple

import numpy as np

from kvsort._dask.tasks import joined
from kvsort._ops.blocks import Block, Order
from kvsort._ops.sort import sorted_positions


class Sample(NamedTuple):
    """Up to any key, the weights sum to the true count of keys, less at most `error`."""

    keys: Block  # Sorted, with the places as a last column.
    weights: np.ndarray
    error: int


class Ranges(NamedTuple):
    """Result chunk `i` is among the keys after `bounds[2 * i]`, up to `bounds[2 * i + 1]`."""

    bounds: Block  # With places, as in a sample.
    unbounded: np.ndarray  # Which of the bounds stand for the very start instead.


def sample_chunk(order: Order, size: int, origin: int, chunk: Block) -> Sample:
    length = len(chunk[0])
    step = -(-length // size)
    ends = np.append(np.arange(step, length, step), length)
    keys = [column[ends - 1] for column in order.keys(chunk)]
    return Sample([*keys, origin + ends - 1], np.diff(ends, prepend=0), step - 1)


def merge_samples(order: Order, size: int, samples: list[Sample]) -> Sample:
    """Merge the samples of neighbouring chunks, and thin the result to about `size`."""
    *keys, weights = order.sort(joined([*each.keys, each.weights] for each in samples))
    counts = np.cumsum(weights)
    step = -(-int(counts[-1]) // size)
    kept = np.diff(counts // step, prepend=0) > 0
    kept[-1] = True
    error = sum(each.error for each in samples) + step - 1
    return Sample([column[kept] for column in keys], np.diff(counts[kept], prepend=0), error)


def choose_ranges(sizes: tuple[int, ...], sample: Sample) -> Ranges:
    counts, ends = np.cumsum(sample.weights), np.cumsum(sizes)
    after = np.searchsorted(counts + sample.error, ends - sizes, "right") - 1
    chosen = np.stack([after, np.searchsorted(counts, ends)], 1).reshape(-1)
    return Ranges([column[chosen] for column in sample.keys], chosen < 0)


def find_ranges(order: Order, origin: int, chunk: Block, ranges: Ranges) -> np.ndarray:
    """Where each range starts and stops in a sorted chunk.

    It bisects, and compares by sorting pairs, so that it goes by the rules that sorted the chunk.
    """
    length = len(chunk[0])
    low, high = np.zeros(ranges.unbounded.size, int), np.full(ranges.unbounded.size, length)
    with_places = order._replace(descending=(*order.descending, False))
    for _ in range(length.bit_length()):
        middle = np.minimum((low + high) // 2, length - 1)
        mine = [*(column[middle] for column in order.keys(chunk)), origin + middle]
        pairs = tuple(np.stack(both, 1) for both in zip(mine, ranges.bounds, strict=True))
        beyond = sorted_positions(with_places.read(pairs), np.int64)[:, 0] == 1
        low, high = np.where(beyond, low, middle + 1), np.where(beyond, middle, high)
    return np.where(ranges.unbounded, 0, low).reshape(-1, 2)
