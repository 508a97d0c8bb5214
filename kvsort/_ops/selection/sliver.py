"""The pass that counts keys by their ranges, and keeps those in brackets."""

from kvsort._encoding.codes import code_of
from kvsort._encoding.limits import comparable, is_above, set_limits
from kvsort._encoding.nulls import Nullable, key_at, last_key, nullable_at
from kvsort._jit.declare import inline, kernel
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.atomics import fetch_add
from kvsort._jit.dialect.loads_and_stores import load_whole, store_whole
from kvsort._jit.dialect.scalar import below, bit_count, least, trailing_zeros
from kvsort._jit.dialect.simd import LANES, Vector, as_lanes, lane, select, sum_of_lanes, top_bits
from kvsort._jit.dialect.span import (
    Span,
    as_items,
    bits_of,
    clear,
    copy,
    on_stack,
    prefetch,
    subspan,
)
from kvsort._jit.parallel import parallel
from kvsort._ops.selection.brackets import MAX_BOUNDS, Brackets
from kvsort._sort.take import READ_AHEAD_KEYS

# Hard limits: a block's marks are whole words, and its counts fit lanes of a byte.
_BLOCK = 1024
assert _BLOCK % 64 == 0 and _BLOCK // LANES < 256
# Threads take turns to add to the sliver, this many keys or more at a time.
_HANDFUL = 256
_ROOMY_BLOCK, _TALLIES, _MARKS = _BLOCK + _HANDFUL + 4, MAX_BOUNDS * LANES, _BLOCK // 64


@inline
def _comparable_at(block: Nullable, index: int, fill: int, as_floats: bool) -> Vector:
    keys = load_whole(block.keys, index)
    if is_present(block.nulls):
        keys = select(load_whole(block.nulls, index) != 0, fill, keys)
    return comparable(keys, block.order, as_floats)


@inline
def _mark(given: Nullable, fill: int, limits: Brackets, as_floats: bool, marks: Span) -> None:
    """Set a bit for each key to keep, of a multiple of 64. `limits` has a vector of counts a bound.

    The ranges that are kept begin and end at bounds, so a key's bit flips at each of those that it
    is above.
    """
    block, (bounds, kept, tallies) = given.keys, limits
    is_wide = bits_of(block) == 64  # Four registers of keys meet each bound together.
    for i in range(0, block.size, 2 * LANES if is_wide else 4 * LANES):
        prefetch(block, i + READ_AHEAD_KEYS)
        prefetch(block, i + READ_AHEAD_KEYS + (LANES if is_wide else 2 * LANES))
        a = c = _comparable_at(given, i, fill, as_floats)
        b = d = _comparable_at(given, i + LANES, fill, as_floats)
        if not is_wide:
            c = _comparable_at(given, i + 2 * LANES, fill, as_floats)
            d = _comparable_at(given, i + 3 * LANES, fill, as_floats)
        in_a = in_b = in_c = in_d = as_lanes(-(kept & 1), block)
        for number in range(bounds.size):
            limit = bounds[number]
            e, f = is_above(a, limit, as_floats), is_above(b, limit, as_floats)
            g, h = is_above(c, limit, as_floats), is_above(d, limit, as_floats)
            tally = load_whole(tallies, number * LANES) - (e + f)
            store_whole(tallies, number * LANES, tally if is_wide else tally - (g + h))
            if (kept ^ kept >> 1) >> number & 1:
                in_a, in_b, in_c, in_d = in_a ^ e, in_b ^ f, in_c ^ g, in_d ^ h
        marks[i >> 3], marks[(i >> 3) + 1] = top_bits(in_a), top_bits(in_b)
        if not is_wide:
            marks[(i >> 3) + 2], marks[(i >> 3) + 3] = top_bits(in_c), top_bits(in_d)


@inline
def _list_marked(marks: Span, first: int, positions: Span, count: int) -> int:
    for word in range(marks.size):
        marked, at, start = marks[word], count, first + 64 * word
        count += bit_count(marked)
        while True:  # Four at a time, wanted or not, so that most words take no hard branch.
            for i in range(4):
                positions[at + i] = start + trailing_zeros(marked)
                marked &= marked - 1
            at += 4
            if not marked:
                break
    return count


@parallel
@kernel
def keep_sliver(
    start: int, stop: int, row: Nullable, brackets: Brackets, sliver: Span, at: Span
) -> None:
    """Add to the counts, and put keys in `sliver`, or else their positions in `at`, in any order.

    What would not fit is counted only.
    """
    (keys, _, order), (bounds, kept, above) = row, brackets
    fill, last, waiting = last_key(keys, order), bounds.size - 1, 0
    marks, totals = on_stack(_MARKS, 64), on_stack(MAX_BOUNDS, 64)
    limits = Brackets(subspan(on_stack(MAX_BOUNDS, keys), 0, last), kept, on_stack(_TALLIES, keys))
    as_floats, held = set_limits(bounds, order, limits.bounds), on_stack(_ROOMY_BLOCK, 64)
    clear(totals)
    for first in range(start, stop, _BLOCK):
        end = least(first + _BLOCK, stop)
        whole = (end - first) & -64
        block = nullable_at(row, first, whole)
        clear(subspan(limits.above, 0, last * LANES))
        if as_floats:  # As a constant, it costs the loop nothing.
            _mark(block, fill, limits, True, as_items(marks, 8))
        else:
            _mark(block, fill, limits, False, as_items(marks, 8))
        for number in range(last):
            totals[number] += sum_of_lanes(as_lanes(load_whole(limits.above, number * LANES), 32))
        waiting = _list_marked(subspan(marks, 0, whole >> 6), first, held, waiting)
        for position in range(first + whole, end):  # The last few keys go one at a time.
            code, number = lane(code_of(as_lanes(key_at(row, position, fill), keys), order), 0), 0
            while below(bounds[number], code):
                totals[number], number = totals[number] + 1, number + 1
            held[waiting], waiting = position, waiting + (kept >> number & 1)
        if waiting >= _HANDFUL or end == stop:
            place = fetch_add(above, last, waiting)
            if place + waiting <= at.size:
                copy(subspan(held, 0, waiting), subspan(at, place, waiting))
            for i in range(waiting if place + waiting <= sliver.size else 0):
                sliver[place + i] = key_at(row, held[i], fill)
            waiting = 0
    for number in range(last):
        fetch_add(above, number, totals[number])
