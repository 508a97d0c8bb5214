"""Keys that repeat are counted in a small table, so that only the *rest* needs sorting.

Each bit pattern has one slot. A key that does not find itself there joins the rest, and takes the
slot if nothing has been counted in it. So the rest has the first key of every pattern, in input
order. There is no probing: keys that collide only make the rest longer.
"""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import code_at
from kvsort._encoding.rules import UNSIGNED, KeyOrder
from kvsort._jit.declare import driver, inline, kernel, unrolled
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.histograms import histogram
from kvsort._jit.dialect.loads_and_stores import gather, load_whole, store_whole
from kvsort._jit.dialect.scalar import (
    bit_count,
    bit_length,
    chunk_range,
    least,
    most,
    quotient,
    sqrt,
    trailing_zeros,
    truncate,
)
from kvsort._jit.dialect.simd import LANES, Vector, as_lanes, lane, lane_bits, select
from kvsort._jit.dialect.span import (
    Span,
    Span64,
    allocate,
    bits_of,
    clear,
    copy,
    on_stack,
    prefetch,
    release,
    subspan,
)
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import threads_for
from kvsort._sort.sampling import chao_estimate, draw_into
from kvsort._sort.take import READ_AHEAD_KEYS

# A shorter row is sorted in about the time that its sample and its table take.
MIN_LENGTH_TO_COUNT_REPEATS = 1 << 12
# A hard limit: a count has the width of a key, which is at least 32 bits.
_MAX_LENGTH = (1 << 32) - 1
# A key of the rest is handled three times, so counting pays only while distinct keys are this rare.
# Keys of 64 bits take over twice as long to sort, and need a quarter as many repeats.
MIN_REPEATS = 32
# The count gives way once the rest is this part of the keys, and has then cost a third of a sort.
KEYS_PER_REST = 3
# More slots mean fewer collisions, until the table leaves the second-level cache.
_SLOTS_PER_KEY, _MIN_SLOTS, _MAX_SLOTS = 16, 1 << 11, 1 << 17
# The table changes only between blocks, so that the lookups of one need not wait for each other.
# A hard limit: one word has a bit for each key of a block.
_BLOCK = 64
assert _BLOCK <= 64
_GOLDEN_RATIO = 0x9E3779B1  # 2**32 over it. The top bit is set, so the key 1 never has slot 0.


class Counted(NamedTuple):
    chunks: int
    tables: Span  # One for each chunk, with a key and its count in each slot.
    rest: Span  # Absent if the keys do not repeat enough.


@kernel
def _plan_table(keys: Span, threads: int) -> tuple[int, int]:
    """How many chunks a sample shows to be worth a table of their own, and the slots of each."""
    # If keys repeat just enough, this holds about two dozen equal pairs, whatever the length.
    size = truncate(2.0 * sqrt(1.0 * keys.size))
    sample, distinct, once, twice, first = allocate(size, keys), 0, 0, 0, 0
    draw_into(keys, UNSIGNED, 0, sample)
    for end in range(1, size + 1):
        if end == size or sample[end] != sample[first]:
            once, twice = once + (end - first == 1), twice + (end - first == 2)
            distinct, first = distinct + 1, end
    release(sample)
    estimate = chao_estimate(distinct, once, twice)
    if 4 * (once + 2 * twice) < 3 * size and 2 * twice < once:
        # Rare keys beside common ones are a heavy tail, for which Chao's estimate is far too low.
        # Their count grows as a power of the length, and the exponent is `1 - 2 * twice / once`.
        doublings = quotient((once - 2 * twice) * bit_length(quotient(keys.size, size)), once)
        estimate = most(estimate, once << doublings)
    distinct = estimate
    repeats = MIN_REPEATS if bits_of(keys) == 32 else MIN_REPEATS >> 2
    chunks = least(threads, quotient(keys.size, distinct * repeats))
    slots = least(least(distinct * _SLOTS_PER_KEY, _MAX_SLOTS), quotient(keys.size, 4 * threads))
    return chunks if 2 * distinct <= _MAX_SLOTS else 0, 1 << bit_length(most(slots, _MIN_SLOTS) - 1)


@inline
def _slots_of(bits: Vector, table: Span) -> Vector:
    """Where in the table each key belongs. Floats often differ only in their high bits."""
    folded = as_lanes(bits, 32)
    if bits_of(bits) == 64:  # With a plain xor, each negative integer would meet a positive one.
        folded += as_lanes(bits >> 32, 32) * _GOLDEN_RATIO
    return ((folded ^ folded >> 15) * _GOLDEN_RATIO) >> (34 - bit_length(table.size)) << 1


@parallel
@unrolled
@kernel
def _count_chunks(first: int, end: int, keys: Span, counted: Counted, used: Span64) -> None:
    """Each chunk has an equal share of the rest, and notes how much it used, or -1."""
    chunks, tables, rest = counted
    width, room = quotient(tables.size, chunks), quotient(rest.size, chunks)
    slots, counters = on_stack(_BLOCK, 32), on_stack(_BLOCK, 32)
    for chunk in range(first, end):
        start, stop = chunk_range(chunk, chunks, keys.size)
        table, own = subspan(tables, chunk * width, width), subspan(rest, chunk * room, room)
        clear(table)
        table[0], count = 1, 0  # Now no key finds itself, not even 0.
        while start + _BLOCK <= stop and count + _BLOCK <= room:
            block, missed = subspan(keys, start, _BLOCK), 0
            for i in range(0, _BLOCK, LANES):
                prefetch(block, i + READ_AHEAD_KEYS)
                bits = load_whole(block, i)
                own_slots = _slots_of(bits, table)
                is_missed = gather(table, own_slots) != bits
                missed |= lane_bits(is_missed) << i
                store_whole(slots, i, own_slots)
                store_whole(counters, i, select(is_missed, 0, own_slots) + 1)
            histogram(counters, table)  # Misses count in slot 0, and are now taken back.
            table[1] -= bit_count(missed)
            while missed:
                i, missed = trailing_zeros(missed), missed & (missed - 1)
                key, at = block[i], slots[i]
                if table[at] == key:  # It took the slot earlier in this block.
                    table[at + 1] += 1
                    continue
                table[at] = table[at] if table[at + 1] else key
                own[count], count = key, count + 1
            start += _BLOCK
        used[chunk] = -1
        if count + stop - start <= room:
            copy(subspan(keys, start, stop - start), subspan(own, count, stop - start))
            used[chunk] = count + stop - start


@kernel
def _join_rest(rest: Span, used: Span64) -> int:
    """Close the gaps between the chunks' shares. Returns the length, or 0 if one gave way."""
    size, room = 0, quotient(rest.size, used.size)
    for chunk in range(used.size):
        if used[chunk] < 0:
            return 0
        copy(subspan(rest, chunk * room, used[chunk]), subspan(rest, size, used[chunk]))
        size += used[chunk]
    return size


@driver
def count_repeats(keys: np.ndarray, threads: int) -> Counted:
    chunks, slots = 0, 0
    if keys.itemsize >= 4 and MIN_LENGTH_TO_COUNT_REPEATS <= keys.size <= _MAX_LENGTH:
        chunks, slots = _plan_table(keys, threads_for(keys.size, threads))
    tables = empty(2 * slots * chunks, keys.dtype)
    if not chunks:
        return Counted(0, tables, tables)
    rest, used = empty(keys.size // KEYS_PER_REST, keys.dtype), empty(chunks, np.int64)
    _count_chunks.in_parallel(chunks, chunks, keys, Counted(chunks, tables, rest), used)
    return Counted(chunks, tables, rest[: _join_rest(rest, used)])


@kernel
def add_counts(counted: Counted, order: KeyOrder, in_order: Span, starts: Span64) -> int:
    """Keep one key of each run of ties in the sorted rest, and return how many there are.

    `starts` gets the place of each in the whole sort, and then the end. The tables are emptied.
    """
    chunks, tables, _ = counted
    width, count, place, previous = quotient(tables.size, chunks), 0, 0, 0
    for i in range(in_order.size):
        key = in_order[i]
        if not i or key != previous:
            if not i or code_at(in_order, i, order) != code_at(in_order, count - 1, order):
                in_order[count], starts[count], count = key, place, count + 1
            slot = lane(_slots_of(as_lanes(key, tables), subspan(tables, 0, width)), 0)
            for at in range(slot, tables.size, width):
                hits = tables[at + 1] if tables[at] == key else 0
                place, tables[at + 1] = place + hits, tables[at + 1] - hits
        place, previous = place + 1, key
    starts[count] = place
    return count
