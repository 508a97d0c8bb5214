"""Cutting the codes into buckets of about equal size, from a random sample.

Bucket `b` holds the codes above `bounds[b]`, up to and including `bounds[b + 1]`. A code that
fills much of a bucket gets one to itself, which needs no sorting.
"""

import numpy as np

from kvsort._encoding.codes import code_at
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver, inline, kernel
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.scalar import below, bit_length, most, quotient, shift_right
from kvsort._jit.dialect.span import Span, bits_of

# Each bucket is a write stream that holds two cache lines and an entry of the address translation
# cache. Past this many, larger buckets are the lesser cost.
MAX_SAMPLED_BUCKETS = 1024
MAX_BUCKETS = 2 * MAX_SAMPLED_BUCKETS  # Each bound may bring a bucket of one code with it.
assert 1 << 8 <= MAX_BUCKETS <= 1 << 16  # Each 8-bit code is a bucket, and a label has 16 bits.
# Bucket sizes then vary by about a fifth, and sorting the sample is under 1% of the work.
SAMPLES_PER_BUCKET = 32
# How far, in samples, a bound may move to reach a round number, which `cells` likes.
_LEEWAY = SAMPLES_PER_BUCKET // 4
# A word has ten bits fewer than a prefix, and partitions have settled about four.
_BITS_LOST_IN_WORDS = 6


@inline
def _add_bound(bounds: Span, count: int, start: int) -> int:
    """Begin a new bucket at code `start`, unless one begins there or later already."""
    if not below(bounds[count - 1] + 1, start):
        return count
    bounds[count] = start - 1
    return count + 1


@driver
def bounds_for(buckets: int) -> np.ndarray:
    """Room for twice as many bounds as there can be, since the search may look past the last."""
    return empty(4 * buckets + 1, np.uint64)


@kernel
def choose_bounds(sample: Span, order: KeyOrder, bounds: Span) -> int:
    """Return the number of buckets: up to twice as many as `bounds_for` was asked for.

    The sample is sorted, and has `SAMPLES_PER_BUCKET` for each of those, or a multiple of that.
    """
    step = quotient(sample.size, bounds.size >> 2)
    highest = shift_right(-1, 64 - bits_of(sample))
    bounds[0], count = -1, 1
    for middle in range(step, sample.size, step):
        before = code_at(sample, middle - _LEEWAY, order)
        after = code_at(sample, middle + _LEEWAY, order)
        count = _add_bound(bounds, count, after & (-1 << most(bit_length(before ^ after) - 1, 0)))
        if before == after:
            count = _add_bound(bounds, count, (after + 1) & highest)
    for i in range(count, bounds.size):
        bounds[i] = highest
    return count


@inline
def cut_of(bounds: Span, bucket: int) -> int:
    """How many low bits of a bucket's codes have no room in a prefix."""
    return most(bit_length(bounds[bucket + 1] - bounds[bucket] - 1) - 32, 0)


@kernel
def count_near_ties(sample: Span, order: KeyOrder, bounds: Span) -> int:
    """Count the neighbours in the sorted sample that only their cut bits could tell apart.

    The first and the last bucket reach to the ends of the codes, and say nothing of the rest.
    """
    ties, bucket = 0, 0
    for i in range(2 * SAMPLES_PER_BUCKET, sample.size - 2 * SAMPLES_PER_BUCKET):
        code = code_at(sample, i, order)
        while below(bounds[bucket + 1], code):
            bucket += 1
        cut = cut_of(bounds, bucket)
        gap = code - code_at(sample, i - 1, order)
        ties += (cut > 0) & (shift_right(gap, cut + _BITS_LOST_IN_WORDS) == 0)
    return ties
