"""Random samples of a row, and how far from its expected place a key may fall in one."""

import numpy as np

from kvsort._encoding.nulls import Nullable, key_at, last_key
from kvsort._jit.declare import driver, inline, kernel
from kvsort._jit.dialect.absence import absent
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.foreign import address_of
from kvsort._jit.dialect.scalar import quotient, shift_right, sqrt
from kvsort._jit.dialect.span import Span, allocate, release
from kvsort._sort.cached.rows import sort_in_cache
from kvsort._sort.layout import Outputs


@kernel
def draw_positions(length: int, seed: int, positions: Span) -> None:
    """A random position in each of `positions.size` equal stretches, which are not empty.

    With a `seed` of 0 they vary from run to run, as an address does, so no input can defeat them.
    """
    state, stretch = seed or address_of(positions), quotient(length, positions.size)
    for i in range(positions.size):
        state = state * 6364136223846793005 + 1442695040888963407  # Knuth's MMIX generator.
        positions[i] = i * stretch + shift_right(shift_right(state, 32) * stretch, 32)


@kernel
def draw_into(row: Nullable, seed: int, sample: Span) -> None:
    """Fill `sample` with random keys, in order. A null is the last key that there can be."""
    positions, drawn = allocate(sample.size, 64), allocate(sample.size, sample)
    fill = last_key(row.keys, row.order)
    draw_positions(row.keys.size, seed, positions)
    for i in range(sample.size):
        drawn[i] = key_at(row, positions[i], fill)
    sort_in_cache(drawn, row.order, Outputs(absent(positions), sample, 0))
    release(drawn)
    release(positions)


@inline
def chao_estimate(distinct: int, once: int, twice: int) -> int:
    """A row's distinct keys, from a sample's, and from those that it has just once or twice."""
    return distinct + quotient(once * once, 2 * twice + 1)


@driver
def sample_positions(length: int, size: int) -> np.ndarray:
    positions = empty(size, np.int64)
    draw_positions(length, 0, positions)
    return positions


@driver
def draw_sorted(row: Nullable, size: int) -> np.ndarray:
    sample = empty(size, row.keys.dtype)
    draw_into(row, 0, sample)
    return sample


@kernel
def margin_for(share: float, size: float, deviations: float) -> float:
    """If that `share` of a row lies before a key, about `share * size` of a sample does too.

    By Bernstein's inequality, it is too high by this margin with a chance of at most
    `exp(-deviations**2 / 2)`, and likewise too low. In the middle of a sample the margin is that
    many standard deviations. Near the ends the count is skewed, and needs a few keys more.
    """
    square = deviations * deviations
    skew = square / 6.0
    return skew + sqrt(skew * skew + square * size * share * (1.0 - share))
