"""Long rows that are in order but for an appended tail or a rotation, or that strictly fall."""

from kvsort._encoding.codes import code_at, code_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import kernel, parallel
from kvsort._jit.scalar import below, chunk_range, least, quotient, trailing_zeros
from kvsort._jit.simd import LANES, lane_bits, lane_numbers, load, store
from kvsort._jit.span import Span, copy, part
from kvsort._sort.layout import Outputs

# Random keys pass this many comparisons too rarely to matter, and threads stay asleep meanwhile.
PROBES = 32
# Sorting a tail and finding its keys' places beats sorting everything up to about this share.
KEYS_PER_TAIL_KEY = 8

UNORDERED, RISING, FALLING, ROTATED = range(4)


@kernel
def trend(keys: Span, order: KeyOrder) -> int:
    """What evenly spaced keys before the tail suggest: one of the four trends above."""
    falls, stop = 0, keys.size - quotient(keys.size, KEYS_PER_TAIL_KEY)
    previous = code_at(keys, 0, order)
    for probe in range(1, PROBES + 1):
        code = code_at(keys, quotient((stop - 1) * probe, PROBES), order)
        falls += below(code, previous)
        previous = code
    if falls == 1 and below(code_at(keys, keys.size - 1, order), code_at(keys, 0, order)):
        return ROTATED
    return RISING if falls == 0 else FALLING if falls == PROBES else UNORDERED


@parallel
@kernel
def find_turns(
    first_chunk: int, end_chunk: int, keys: Span, order: KeyOrder, rising: bool, turns: Span
) -> None:
    """For each chunk, note the first key that goes the other way, or the number of keys."""
    expected = 0 if rising else (1 << LANES) - 1
    for chunk in range(first_chunk, end_chunk):
        first, end = chunk_range(chunk, turns.size, keys.size - 1)
        earlier, later = part(keys, 0, end), part(keys, 1, end)
        turns[chunk] = keys.size
        for i in range(first, end, LANES):
            falls = code_of(load(later, i), order) < code_of(load(earlier, i), order)
            if lane_bits(falls) != expected:
                turns[chunk] = i + 1 + trailing_zeros(lane_bits(falls) ^ expected)
                break


@parallel
@kernel
def write_reversed(start: int, stop: int, keys: Span, outputs: Outputs) -> None:
    positions, sorted_keys, origin = outputs
    if positions.size:
        for i in range(start, stop, LANES):
            store(part(positions, 0, stop), i, (origin + keys.size - 1 - i) - lane_numbers())
    if sorted_keys.size:
        for i in range(start, stop):
            sorted_keys[i] = keys[keys.size - 1 - i]


@parallel
@kernel
def merge_tail(
    start: int,
    stop: int,
    keys: Span,
    tail_positions: Span,
    gaps: Span,
    outputs: Outputs,
) -> None:
    """Write a range of the output. Before the sorted tail's key `i` come `gaps[i]` other keys."""
    positions, sorted_keys, origin = outputs
    taken, high = 0, gaps.size
    while taken < high:
        middle = (taken + high) >> 1
        taken, high = (middle + 1, high) if gaps[middle] + middle < start else (taken, middle)
    while start < stop:
        source, end = start - taken, stop
        if taken < gaps.size:
            end = least(gaps[taken] + taken, stop)
            if end <= start:
                source, end, taken = tail_positions[taken], start + 1, taken + 1
        if positions.size:
            # Lanes past `end` are written again by the next turn.
            for i in range(start, end, LANES):
                store(part(positions, 0, stop), i, lane_numbers() + (origin + source + i - start))
        if sorted_keys.size:
            copy(part(keys, source, end - start), part(sorted_keys, start, end - start))
        start = end
