"""A *window*: the places of a row's result that are wanted, and where they are written."""

from typing import NamedTuple

from kvsort._encoding.codes import key_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, routine, unrolled
from kvsort._jit.dialect.scalar import least, most
from kvsort._jit.dialect.simd import (
    WIDE,
    as_lanes,
    load_whole_wide,
    load_wide,
    store,
    store_whole,
)
from kvsort._jit.dialect.span import Span, as_items, bits_of, part
from kvsort._sort.layout import Outputs
from kvsort._sort.take import ask_for


class Window(NamedTuple):
    first: int
    end: int
    positions: Span  # As 32-bit words, so that one compilation serves both dtypes.
    keys: Span
    origin: int


@inline
def window_of(outputs: Outputs, first: int) -> Window:
    """For outputs that begin at place `first` of the result, and may end before it does."""
    positions, keys, origin = outputs
    end = first + most(positions.size, keys.size)
    return Window(first, end, as_items(positions, 32), keys, origin)


@inline
def ask_for_places(window: Window, start: int, count: int) -> None:
    """Prefetch where results will be written, while they are still being sorted."""
    first, wanted, words = start - window.first, window.end - window.first, window.positions.size
    ask_for(window.keys, first, count, bits_of(window.keys) >> 3 if window.keys.size else 0)
    ask_for(window.positions, first, count, 8 if words > wanted else 4 if words else 0)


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
    keys: Span, order: KeyOrder, indices: Span, codes: Span, start: int, window: Window
) -> None:
    """Write sorted keys from place `start`: decoded from `codes`, or fetched if that is empty."""
    first = most(start, window.first)
    size, at = least(start + indices.size, window.end) - first, first - window.first
    if size <= 0:
        return
    # The last vector overlaps the one before, since masked stores are slow.
    indices, last = part(indices, first - start, size), most(size - WIDE, 0)
    if window.positions.size > window.end - window.first:
        wide = part(as_items(window.positions, 64), at, size)
        for i in range(0, size, WIDE):
            store(
                wide,
                least(i, last),
                as_lanes(load_wide(indices, least(i, last)), 64) + window.origin,
            )
    elif window.positions.size:
        narrow = part(window.positions, at, size)
        for i in range(0, size, WIDE):
            store(narrow, least(i, last), load_wide(indices, least(i, last)) + window.origin)
    if not window.keys.size:
        return
    target = part(window.keys, at, size)
    if bits_of(keys) <= 32 and codes.size:
        for i in range(0, size, WIDE):
            code = load_wide(part(codes, first - start, size), least(i, last))
            store(target, least(i, last), key_of(as_lanes(code, keys), order))
    else:
        for i in range(size):
            target[i] = keys[indices[i]]
