"""The range of a row's result that is wanted, and writing to it. `top_k` wants only its start."""

from typing import NamedTuple

from kvsort._encoding.codes import key_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, routine, unrolled
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.loads_and_stores import load_whole_wide, load_wide, store, store_whole
from kvsort._jit.dialect.scalar import least, most
from kvsort._jit.dialect.simd import WIDE, as_lanes
from kvsort._jit.dialect.span import Span, as_items, bits_of, subspan
from kvsort._sort.layout import Outputs
from kvsort._sort.take import prefetch_items


class OutputRange(NamedTuple):
    """The places from `first` to `end`. An output is absent, or has one item for each of them."""

    first: int
    end: int
    positions: Span  # As 32-bit words, so that one compilation serves both dtypes.
    keys: Span
    origin: int


@inline
def output_range(outputs: Outputs, first: int) -> OutputRange:
    """For outputs that begin at place `first` of the result, and may end before it does."""
    positions, keys, origin = outputs
    end = first + most(positions.size, keys.size)
    return OutputRange(first, end, as_items(positions, 32), keys, origin)


@inline
def prefetch_outputs(wanted: OutputRange, start: int, count: int) -> None:
    """Prefetch where results will be written, while they are still being sorted."""
    first, places, words = start - wanted.first, wanted.end - wanted.first, wanted.positions.size
    prefetch_items(
        wanted.keys, first, count, bits_of(wanted.keys) >> 3 if is_present(wanted.keys) else 0
    )
    prefetch_items(wanted.positions, first, count, 8 if words > places else 4 if words else 0)


@routine
def write_decoded(words: Span, base: int, order: KeyOrder, target: Span) -> None:
    """Fill `target` with the keys whose codes are `base` above the words, which have room after."""
    last = target.size - WIDE
    for i in range(0, last, WIDE):
        store_whole(target, i, key_of(as_lanes(load_whole_wide(words, i), target) + base, order))
    if target.size:
        at = most(last, 0)
        store(target, at, key_of(as_lanes(load_whole_wide(words, at), target) + base, order))


@unrolled
@routine
def write_part(
    keys: Span, order: KeyOrder, indices: Span, codes: Span, start: int, wanted: OutputRange
) -> None:
    """Write sorted keys from place `start`: decoded from `codes`, or fetched if that is absent."""
    first = most(start, wanted.first)
    size, at = least(start + indices.size, wanted.end) - first, first - wanted.first
    if size <= 0:
        return
    # The last vector overlaps the one before, since masked stores are slow.
    indices, last = subspan(indices, first - start, size), most(size - WIDE, 0)
    if wanted.positions.size > wanted.end - wanted.first:  # They have 64 bits.
        wide = subspan(as_items(wanted.positions, 64), at, size)
        for i in range(0, size, WIDE):
            store(
                wide,
                least(i, last),
                as_lanes(load_wide(indices, least(i, last)), 64) + wanted.origin,
            )
    elif is_present(wanted.positions):
        narrow = subspan(wanted.positions, at, size)
        for i in range(0, size, WIDE):
            store(narrow, least(i, last), load_wide(indices, least(i, last)) + wanted.origin)
    if not is_present(wanted.keys):
        return
    target = subspan(wanted.keys, at, size)
    if bits_of(keys) <= 32 and is_present(codes):
        for i in range(0, size, WIDE):
            code = load_wide(subspan(codes, first - start, size), least(i, last))
            store(target, least(i, last), key_of(as_lanes(code, keys), order))
    else:
        for i in range(size):
            target[i] = keys[indices[i]]
