"""Keys that repeat are counted in a small table, so that only the *rest* needs sorting.

Each code has one slot. A key that does not find its code there joins the rest, and takes the slot
if nothing has been counted in it. Later keys that find it are counted with it, and may be
*labelled* with its number in the rest. There is no probing: keys that collide only make the rest
longer. It stays in input order, so its stable sort gives the order of ties.
"""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import code_at, code_of
from kvsort._encoding.nulls import as_nullable
from kvsort._encoding.rules import UNSIGNED, KeyOrder
from kvsort._jit.declare import driver, inline, kernel, unrolled
from kvsort._jit.dialect.absence import absent, is_present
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
from kvsort._jit.dialect.simd import LANES, Vector, as_lanes, lane_bits, select
from kvsort._jit.dialect.span import (
    Span,
    Span64,
    allocate,
    bits_of,
    clear,
    on_stack,
    prefetch,
    release,
    subspan,
)
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import threads_for
from kvsort._sort.layout import Outputs
from kvsort._sort.long.counting import join_shares
from kvsort._sort.long.scatter import BLOCK, scatter_positions
from kvsort._sort.sampling import chao_estimate, draw_into
from kvsort._sort.take import READ_AHEAD_KEYS

# A shorter row is sorted in about the time that its sample and its table take.
MIN_LENGTH_TO_COUNT_REPEATS = 1 << 12
# A hard limit: a count has 32 bits.
_MAX_LENGTH = (1 << 32) - 1
# A key of the rest is handled three times, so counting pays only while distinct keys are this rare.
# Keys of 32 bits with no positions sort in under half the time, and so need more repeats.
MIN_REPEATS, MIN_REPEATS_OF_WORDS = 12, 32
# The count gives way once the rest is this part of the keys, and has then cost a third of a sort.
KEYS_PER_REST = 3
# One thread counts about as fast as this many sort.
_THREADS_PER_CHUNK = 3
# More slots mean fewer collisions, until the table leaves the second-level cache.
_SLOTS_PER_KEY, _MIN_SLOTS, _MAX_SLOTS = 16, 1 << 11, 1 << 17
# The table changes only between blocks, so that the lookups of one need not wait for each other.
# A hard limit: one word has a bit for each key of a block.
_BLOCK = 64
assert _BLOCK <= 64
_GOLDEN_RATIO = 0x9E3779B1  # 2**32 over it. The top bit is set, so the key 1 never has slot 0.


class Counted(NamedTuple):
    rest: Span  # Absent if the keys do not repeat enough.
    counts: Span  # As uint32: how many keys each of those stands for.
    used: Span64  # How much of both each chunk has.
    labels: Span  # As uint32, or absent: each key's number in its own chunk's part of them.


@kernel
def _plan_table(keys: Span, repeats: int, threads: int) -> tuple[int, int]:
    """How many chunks a sample shows to be worth a table of their own, and the slots of each."""
    # If keys repeat just enough, this holds about two dozen equal pairs, whatever the length.
    size = truncate(2.0 * sqrt(1.0 * keys.size))
    sample, distinct, once, twice, first, longest = allocate(size, keys), 0, 0, 0, 0, 0
    draw_into(as_nullable(keys, UNSIGNED), 0, sample)
    for end in range(1, size + 1):
        if end == size or sample[end] != sample[first]:
            once, twice = once + (end - first == 1), twice + (end - first == 2)
            distinct, first, longest = distinct + 1, end, most(longest, end - first)
    release(sample)
    distinct = chao_estimate(distinct, once, twice)
    if 4 * (once + 2 * twice) < 3 * size and 2 * twice < once:
        # Rare keys beside common ones are a heavy tail, for which Chao's estimate is far too low.
        # Their count grows as a power of the length, and the exponent is `1 - 2 * twice / once`.
        doublings = quotient((once - 2 * twice) * bit_length(quotient(keys.size, size)), once)
        distinct = most(distinct, once << doublings)
    chunks = least(threads, quotient(keys.size, distinct * repeats))
    slots = least(least(distinct * _SLOTS_PER_KEY, _MAX_SLOTS), quotient(keys.size, 4 * threads))
    # Each count of a dominant key would wait for the one before, and a sort sets it apart at once.
    pays = 2 * distinct <= _MAX_SLOTS and 3 * longest < 2 * size
    pays = pays and chunks * _THREADS_PER_CHUNK >= threads
    return chunks if pays else 0, 1 << bit_length(most(slots, _MIN_SLOTS) - 1)


@inline
def _slots_of(bits: Vector, table: Span) -> Vector:
    """Where in the table each key belongs. Floats often differ only in their high bits."""
    folded = as_lanes(bits, 32)
    if bits_of(bits) == 64:  # With a plain xor, each negative integer would meet a positive one.
        folded += as_lanes(bits >> 32, 32) * _GOLDEN_RATIO
    return ((folded ^ folded >> 15) * _GOLDEN_RATIO) >> (34 - bit_length(table.size)) << 1


@inline
def _count_block(keys: Span, order: KeyOrder, table: Span, codes: Span, slots: Span) -> int:
    """Count the keys that find their codes, and return a mask of the others."""
    counters, missed = on_stack(_BLOCK, 32), 0
    for i in range(0, _BLOCK, LANES):
        prefetch(keys, i + READ_AHEAD_KEYS)
        some = code_of(load_whole(keys, i), order)
        own_slots = _slots_of(some, table)
        is_missed = gather(table, own_slots) != some
        missed |= lane_bits(is_missed) << i
        store_whole(codes, i, some)
        store_whole(slots, i, own_slots)
        store_whole(counters, i, select(is_missed, 0, own_slots) + 1)
    histogram(counters, table)  # Misses count in slot 0, and are now taken back.
    table[1] -= bit_count(missed)
    return missed


@parallel
@unrolled
@kernel
def _count_chunks(
    first: int, end: int, keys: Span, order: KeyOrder, size: int, counted: Counted
) -> None:
    """Each chunk has an equal share of the rest, and notes how much it used, or -1.

    The table has a code and its count in each of `size` slots. Until the end, `counts` has slots.
    """
    rest, counts, used, labels = counted
    table, owners = allocate(2 * size, keys), allocate(size, 32)
    codes, slots, room = (
        on_stack(_BLOCK, keys),
        on_stack(_BLOCK, 32),
        quotient(rest.size, used.size),
    )
    for chunk in range(first, end):
        start, stop = chunk_range(chunk, used.size, keys.size)
        share = chunk_range(chunk, used.size, rest.size)[0]
        own, homes = subspan(rest, share, room), subspan(counts, share, room)
        clear(table)
        table[0], count = 1, 0  # Now no key finds its code, not even 0.
        while start + _BLOCK <= stop and count + _BLOCK <= room:
            missed = _count_block(subspan(keys, start, _BLOCK), order, table, codes, slots)
            for i in range(_BLOCK if is_present(labels) else 0):
                labels[start + i] = owners[slots[i] >> 1]
            while missed:
                i, missed = trailing_zeros(missed), missed & (missed - 1)
                at, label = slots[i], count
                if table[at] == codes[i]:  # It took the slot earlier in this block.
                    table[at + 1], label = table[at + 1] + 1, owners[at >> 1]
                else:
                    if not table[at + 1]:
                        table[at], owners[at >> 1] = codes[i], count
                    own[count], homes[count], count = keys[start + i], at, count + 1
                if is_present(labels):
                    labels[start + i] = label
            start += _BLOCK
        used[chunk] = count + stop - start if count + stop - start <= room else -1
        for i in range(least(count, used[chunk])):
            homes[i] = 1 + (table[homes[i] + 1] if owners[homes[i] >> 1] == i else 0)
        for i in range(count, used[chunk]):  # The last few keys all join the rest.
            own[i], homes[i] = keys[start + i - count], 1
            if is_present(labels):
                labels[start + i - count] = i
    release(owners)
    release(table)


@driver
def count_repeats(keys: np.ndarray, order: KeyOrder, wants_labels: bool, threads: int) -> Counted:
    """With labels, keys that tie are counted together. Without, the rest has every bit pattern."""
    chunks, slots = 0, 0
    if keys.itemsize >= 4 and MIN_LENGTH_TO_COUNT_REPEATS <= keys.size <= _MAX_LENGTH:
        repeats = MIN_REPEATS if wants_labels or keys.itemsize > 4 else MIN_REPEATS_OF_WORDS
        chunks, slots = _plan_table(keys, repeats, threads_for(keys.size, threads))
    if not chunks:
        return Counted(absent(keys), absent(np.uint32), absent(np.int64), absent(np.uint32))
    room, labels = keys.size // KEYS_PER_REST, empty(keys.size * wants_labels, np.uint32)
    found = Counted(
        empty(room, keys.dtype), empty(room, np.uint32), empty(chunks, np.int64), labels
    )
    _count_chunks.in_parallel(
        chunks, chunks, keys, order if wants_labels else UNSIGNED, slots, found
    )
    size = min(join_shares(found.rest, found.used), join_shares(found.counts, found.used))
    return Counted(found.rest[:size], found.counts[:size], found.used, labels)


@kernel
def place_rest(counts: Span, order: KeyOrder, done: Outputs, starts: Span64) -> int:
    """From the rest's sort, turn each count into the place of the first key that it stands for.

    Of each run of ties one sorted key is kept, and `starts` gets its place, and then the end.
    Returns how many runs there are.
    """
    (ranking, in_order, _), count, place, previous = done, 0, 0, 0
    for i in range(in_order.size):
        code = code_at(in_order, i, order)
        in_order[count], starts[count] = in_order[i], place
        count, previous = count + ((i == 0) | (code != previous)), code
        counts[ranking[i]], place = place, place + counts[ranking[i]]
    starts[count] = place
    return count


@parallel
@kernel
def scatter_repeats(first: int, end: int, counted: Counted, origin: int, positions: Span) -> None:
    """Write the argsort, once `place_rest` has turned the counts into places."""
    (_, places, used, labels), before = counted, 0
    for chunk in range(end):
        start, stop = chunk_range(chunk, used.size, labels.size)
        own, before = subspan(places, before, used[chunk]), before + used[chunk]
        for at in range(start, stop if chunk >= first else start, BLOCK):
            block = subspan(labels, at, least(BLOCK, stop - at))
            scatter_positions(origin + at, block, own, bits_of(positions) >> 3, positions)
