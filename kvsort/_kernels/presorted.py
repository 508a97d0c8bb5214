"""Rows that are in order already, or in strictly the opposite order."""

from kvsort._kernels.declare import kernel, parallel
from kvsort._kernels.ranks import rank_at, rank_of
from kvsort._kernels.scalar import below, least, quotient
from kvsort._kernels.simd import LANES, lane_bits, lane_numbers, load, store
from kvsort._kernels.span import Span, copy, part
from kvsort._ordering import KeyOrder

# Random keys pass this many comparisons too rarely to matter, and threads stay asleep meanwhile.
PROBES = 32
# Keys are checked and then written in stretches that stay in the first-level cache.
STRETCH = 2048


@kernel
def trend(keys: Span, order: KeyOrder) -> int:
    """1 if a few evenly spaced keys never fall, -1 if they always do, and 0 otherwise."""
    falls = 0
    previous = rank_at(keys, 0, order)
    for probe in range(1, PROBES + 1):
        rank = rank_at(keys, quotient((keys.size - 1) * probe, PROBES), order)
        falls += below(rank, previous)
        previous = rank
    return (falls == 0) - (falls == PROBES)


@parallel
@kernel
def copy_if_monotone(
    start: int,
    stop: int,
    keys: Span,
    order: KeyOrder,
    step: int,
    broken: Span,
    origin: int,
    positions: Span,
    sorted_keys: Span,
) -> None:
    """Write the outputs as if the keys followed the trend `step`. Sets `broken[0]` if not."""
    for first in range(start, stop, STRETCH):
        size = least(STRETCH, stop - first)
        pairs = least(size, keys.size - 1 - first)
        earlier, later = part(keys, first, pairs), part(keys, first + 1, pairs)
        wrong, expected = 0, 0 if step > 0 else (1 << LANES) - 1
        for i in range(0, pairs, LANES):
            falls = rank_of(load(later, i), order) < rank_of(load(earlier, i), order)
            wrong |= lane_bits(falls) ^ expected
        if wrong or broken[0]:
            broken[0] = 1
            return
        place, source = (first, first) if step > 0 else (keys.size - first - size, first + size - 1)
        if positions.size:
            target, run = part(positions, place, size), lane_numbers() * step + (origin + source)
            for i in range(0, size, LANES):
                store(target, i, run + i * step)
        if sorted_keys.size and step > 0:
            copy(part(keys, first, size), part(sorted_keys, first, size))
        elif sorted_keys.size:
            for i in range(size):
                sorted_keys[place + i] = keys[source - i]
