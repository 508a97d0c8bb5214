"""A set of codes, in a hash table that a vector of keys can probe at once.

Empty slots hold the first key's code, so they need no flag: a search ends at its own code or at
that one, and the first key is found in any of them.
"""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import code_at, code_of
from kvsort._encoding.packing import code_range
from kvsort._encoding.rules import KeyOrder
from kvsort._grouping.hashing import GOLDEN_RATIO, MAX_SPARSE_SLOTS, slots_for
from kvsort._grouping.tally import look_up_codes
from kvsort._jit.declare import driver, inline, kernel
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.foreign import address_of
from kvsort._jit.dialect.loads_and_stores import gather, load, load_whole, store, store_whole
from kvsort._jit.dialect.scalar import bit_length, least, trailing_zeros
from kvsort._jit.dialect.simd import LANES, as_lanes, lane_bits, select
from kvsort._jit.dialect.span import Bytes, Span, clear, on_stack, prefetch, subspan
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import threads_for
from kvsort._sort.take import READ_AHEAD_KEYS

# This many keys prefetch their slots together, so that their cache misses overlap.
_BLOCK = 64
assert _BLOCK <= 64 and _BLOCK % LANES == 0  # A hard limit: its vectors share a 64-bit mask.
# Comparing a key with each of this many members takes no longer than hashing it.
MAX_MEMBERS_COMPARED = 16
# Members of a small range get a byte for each code instead, while that takes no more of the cache.
FLAGS_PER_SLOT_BYTE = 1


class CodeSet(NamedTuple):
    slots: Span  # Codes. Their count is a power of two.
    vacant: int


@inline
def _hash_block(keys: Span, order: KeyOrder, table: CodeSet, codes: Span, homes: Span) -> None:
    # An address varies from run to run, so no input can be built to collide.
    shift, seed = 65 - bit_length(table.slots.size), address_of(table.slots)
    for i in range(0, keys.size, LANES):
        code = as_lanes(code_of(load(keys, i), order), 64)
        mixed = (code ^ seed) * GOLDEN_RATIO
        store_whole(codes, i, code)
        store_whole(homes, i, ((mixed ^ (mixed >> 32)) * GOLDEN_RATIO) >> shift)
    for i in range(keys.size if table.slots.size > MAX_SPARSE_SLOTS else 0):
        prefetch(table.slots, homes[i])


@inline
def _slot_of(code: int, slot: int, table: CodeSet) -> int:
    while table.slots[slot] != table.vacant and table.slots[slot] != code:
        slot = (slot + 1) & (table.slots.size - 1)
    return slot


@kernel
def _fill(keys: Span, order: KeyOrder, slots: Span) -> int:
    codes, homes = on_stack(_BLOCK, 64), on_stack(_BLOCK, 64)
    table = CodeSet(slots, code_at(keys, 0, order))
    for i in range(0, slots.size, LANES):
        store_whole(slots, i, table.vacant)
    for first in range(0, keys.size, _BLOCK):
        block = subspan(keys, first, least(_BLOCK, keys.size - first))
        _hash_block(block, order, table, codes, homes)
        for i in range(block.size):
            slots[_slot_of(codes[i], homes[i], table)] = codes[i]
    return table.vacant


@parallel
@kernel
def _look_up(
    start: int, stop: int, keys: Span, order: KeyOrder, table: CodeSet, found: Bytes
) -> None:
    codes, homes = on_stack(_BLOCK, 64), on_stack(_BLOCK, 64)
    for first in range(start, stop, _BLOCK):
        block = subspan(keys, first, least(_BLOCK, stop - first))
        _hash_block(block, order, table, codes, homes)
        # Most searches end at their first slot, which is tried without a branch.
        answers, unsettled = subspan(found, first, block.size), 0
        for i in range(0, block.size, LANES):
            home = load_whole(homes, i)
            held = gather(table.slots, home)
            is_found = held == load_whole(codes, i)
            unsettled |= lane_bits((is_found ^ 1) & (held != table.vacant)) << i
            store(answers, i, is_found)
        while unsettled and trailing_zeros(unsettled) < block.size:
            i, unsettled = trailing_zeros(unsettled), unsettled & (unsettled - 1)
            answers[i] = table.slots[_slot_of(codes[i], homes[i], table)] == codes[i]


@parallel
@kernel
def _compare_with_each(
    start: int, stop: int, keys: Span, members: Span, order: KeyOrder, found: Bytes
) -> None:
    codes, own = on_stack(MAX_MEMBERS_COMPARED, keys), subspan(found, start, stop - start)
    for each in range(members.size):
        codes[each] = code_at(members, each, order)
    for i in range(start, stop, LANES):
        prefetch(keys, i + READ_AHEAD_KEYS)
        some, matches = code_of(load(keys, i), order), as_lanes(0, keys)
        for each in range(members.size):
            matches |= select(some == codes[each], as_lanes(-1, keys), 0)
        store(own, i - start, matches & 1)


@kernel
def _flag_each(members: Span, order: KeyOrder, low: int, flags: Bytes) -> None:
    """The members are our own copy, so all are in the range that was found for them."""
    clear(flags)
    for i in range(members.size):
        flags[code_at(members, i, order) - low] = 1


@driver
def mark_codes(
    keys: np.ndarray, members: np.ndarray, order: KeyOrder, found: np.ndarray, threads: int
) -> None:
    """Write whether each key is among the `members`, of which there is at least one."""
    threads = threads_for(keys.size, threads)
    if members.size <= MAX_MEMBERS_COMPARED:
        _compare_with_each.in_parallel(threads, keys.size, keys, members, order, found)
        return
    (low, bits), size = code_range(members, order, 1), slots_for(members.size)
    if bits < 32 and 1 << bits <= FLAGS_PER_SLOT_BYTE * size * keys.itemsize:
        flags = empty((1 << bits) + 1, np.uint8)
        _flag_each(members, order, low, flags)
        look_up_codes.in_parallel(threads, keys.size, keys, order, low, flags, found)
        return
    slots = empty(size, keys.dtype)
    table = CodeSet(slots, _fill(members, order, slots))
    _look_up.in_parallel(threads, keys.size, keys, order, table, found)
