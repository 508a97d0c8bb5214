"""Selection in a long row. A sample brackets each place, and one pass keeps what the brackets hold.

That *sliver* leaves out common keys at a bracket's ends, which are only counted. So it is a small
part of the row, whatever the duplicates.
"""

from typing import NamedTuple

from kvsort._encoding.codes import code_at, key_of
from kvsort._encoding.limits import comparable, is_above, set_limits
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import inline, kernel, parallel
from kvsort._jit.scalar import (
    below,
    bit_count,
    least,
    most,
    quotient,
    shift_right,
    trailing_zeros,
    whole_root,
)
from kvsort._jit.simd import (
    LANES,
    as_lanes,
    lane,
    load_whole,
    store_whole,
    sum_of_lanes,
    top_bits,
)
from kvsort._jit.span import (
    Span,
    add_at_once,
    as_items,
    bits_of,
    clear,
    copy,
    on_stack,
    part,
    prefetch,
)

# The hardware's own prefetching starts anew on each page.
READ_AHEAD_KEYS = 1024
# Each bound costs three instructions a vector. With more of them, another pass adds little.
MAX_BOUNDS = 32
# A block's counts fit lanes of a byte.
_BLOCK = 1024
# Threads take turns to add to the sliver, this many keys or more at a time.
_HANDFUL = 256
_ROOMY_BLOCK, _TALLIES, _MARKS = _BLOCK + _HANDFUL + 4, MAX_BOUNDS * LANES, _BLOCK // 64
# The sample may underrate a sliver by about this many of its own keys.
_SPARE_SAMPLES = 48


class Brackets(NamedTuple):
    """Range `i` holds the codes above `bounds[i - 1]`, up to `bounds[i]`. They cover all codes."""

    bounds: Span
    kept: int  # Bit i says whether range i goes to the sliver.
    above: Span  # The count of keys above each bound. The last, which has none, counts the sliver.


class Pending(NamedTuple):
    """What is still to be found."""

    places: Span  # Rising.
    slots: Span  # Where each one's key goes.


@inline
def _add_range(bounds: Span, count: int, kept: int, bound: int, is_kept: bool) -> tuple[int, int]:
    if count and not below(bounds[count - 1], bound):
        return count, kept
    bounds[count] = bound
    return count + 1, kept | is_kept << count


@kernel
def choose_brackets(
    sample: Span,
    order: KeyOrder,
    stretch: int,
    places: Span,
    reach: float,
    limit: int,
    bounds: Span,
) -> tuple[int, int, int, int]:
    """For the first place, and as many more as keep the sliver under `limit` keys.

    The sorted sample has one key in `stretch`, and `reach` is in standard deviations. Returns the
    counts of places and of `bounds` used, which ranges are kept, and room enough for the sliver.
    """
    size, highest = sample.size, shift_right(-1, 64 - bits_of(sample))
    taken, count, kept, covered, end = 0, 0, 0, _SPARE_SAMPLES, 0
    while taken < places.size and count + 5 <= MAX_BOUNDS:
        middle = least(quotient(places[taken], stretch), size - 1)
        margin = whole_root(reach * reach * (middle * (size - middle) / size + reach * reach))
        first, last = middle - margin, middle + margin
        more = least(last + 1, size) - most(first, end)
        if taken and (covered + more) * stretch > limit:
            break
        low = code_at(sample, first, order) if first > 0 else 0
        high = code_at(sample, last, order) if last < size - 1 else highest
        # A bracket that meets the one before lengthens it.
        if count and first < end and kept >> (count - 1):
            count -= 1
            kept ^= 1 << count
        elif low:
            count, kept = _add_range(bounds, count, kept, low - 1, False)
        if code_at(sample, most(first - 1, 0), order) == low and first >= end:
            count, kept = _add_range(bounds, count, kept, low, False)
        is_common = code_at(sample, least(last + 1, size - 1), order) == high
        if high or not is_common:
            count, kept = _add_range(bounds, count, kept, high - is_common, True)
        count, kept = _add_range(bounds, count, kept, high, False)
        taken, covered, end = taken + 1, covered + most(more, 0), most(end, least(last + 1, size))
    count, kept = _add_range(bounds, count, kept, highest, False)
    return taken, count, kept, (covered + (covered >> 3)) * stretch


@inline
def _mark(block: Span, order: KeyOrder, limits: Brackets, as_floats: bool, marks: Span) -> None:
    """Set a bit for each key to keep. The counts of `limits` are a vector for each bound."""
    bounds, kept, tallies = limits
    is_wide = bits_of(block) == 64  # Four registers of keys meet each bound together.
    for i in range(0, block.size, 2 * LANES if is_wide else 4 * LANES):
        prefetch(block, i + READ_AHEAD_KEYS)
        prefetch(block, i + READ_AHEAD_KEYS + (LANES if is_wide else 2 * LANES))
        a = c = comparable(load_whole(block, i), order, as_floats)
        b = d = comparable(load_whole(block, i + LANES), order, as_floats)
        if not is_wide:
            c = comparable(load_whole(block, i + 2 * LANES), order, as_floats)
            d = comparable(load_whole(block, i + 3 * LANES), order, as_floats)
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
    start: int, stop: int, keys: Span, order: KeyOrder, brackets: Brackets, sliver: Span, at: Span
) -> None:
    """Add to the counts, and put keys in `sliver`, or else their positions in `at`, in any order.

    What would not fit is counted only.
    """
    bounds, kept, above = brackets
    last, waiting, marks, totals = (
        bounds.size - 1,
        0,
        on_stack(_MARKS, 64),
        on_stack(MAX_BOUNDS, 64),
    )
    limits = Brackets(part(on_stack(MAX_BOUNDS, keys), 0, last), kept, on_stack(_TALLIES, keys))
    as_floats, held = set_limits(bounds, order, limits.bounds), on_stack(_ROOMY_BLOCK, 64)
    clear(totals)
    for first in range(start, stop, _BLOCK):
        end = least(first + _BLOCK, stop)
        block = part(keys, first, (end - first) & -64)
        clear(part(limits.above, 0, last * LANES))
        if as_floats:
            _mark(block, order, limits, True, as_items(marks, 8))
        else:
            _mark(block, order, limits, False, as_items(marks, 8))
        for number in range(last):
            totals[number] += sum_of_lanes(as_lanes(load_whole(limits.above, number * LANES), 32))
        waiting = _list_marked(part(marks, 0, block.size >> 6), first, held, waiting)
        for position in range(first + block.size, end):
            code, number = code_at(keys, position, order), 0
            while below(bounds[number], code):
                totals[number], number = totals[number] + 1, number + 1
            held[waiting], waiting = position, waiting + (kept >> number & 1)
        if waiting >= _HANDFUL or end == stop:
            place = add_at_once(above, last, waiting)
            if place + waiting <= at.size:
                copy(part(held, 0, waiting), part(at, place, waiting))
            for i in range(waiting if place + waiting <= sliver.size else 0):
                sliver[place + i] = keys[held[i]]
            waiting = 0
    for number in range(last):
        add_at_once(above, number, totals[number])


@kernel
def locate(
    brackets: Brackets, order: KeyOrder, size: int, room: int, pending: Pending, found: Span
) -> tuple[int, int]:
    """Write the keys of places in ranges of one code, and make the others places in the sliver.

    Returns how many of those remain, and the sliver's size. If a place was in no bracket, or the
    sliver had too little `room`, nothing is changed and the first is -1.
    """
    bounds, kept, above = brackets
    places, slots = pending
    last, left = bounds.size - 1, 0
    for is_checked in range(2):
        number, start, dropped, low = 0, 0, 0, 0
        for i in range(places.size):
            while number < last and places[i] >= size - above[number]:
                end = size - above[number]
                dropped += 0 if kept >> number & 1 else end - start
                number, start, low = number + 1, end, bounds[number] + 1
            is_known = low == bounds[number]
            if above[last] > room or not (is_known or kept >> number & 1):
                return -1, 0
            if is_checked and is_known:
                found[slots[i]] = lane(key_of(as_lanes(low, found), order), 0)
            elif is_checked:
                places[left], slots[left], left = places[i] - dropped, slots[i], left + 1
    return left, above[last]
