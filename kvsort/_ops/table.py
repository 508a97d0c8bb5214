"""A hash table of codes, for membership and for numbering a few distinct keys.

Empty slots hold the first key's code, so they need no flag: a search ends at its own code or at
that one, and the first key is found in any of them.
"""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import code_at, code_of
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver, inline, kernel
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.scalar import bit_length, least, trailing_zeros
from kvsort._jit.dialect.simd import (
    LANES,
    as_lanes,
    gather,
    lane_bits,
    load,
    load_whole,
    select,
    store,
    store_whole,
)
from kvsort._jit.dialect.span import Span, on_stack, part, prefetch
from kvsort._jit.parallel import parallel
from kvsort._sort.dispatch import threads_for

# A second probe is a mispredicted branch, so a table is sparse for as long as it stays in cache.
SPARSE_SLOTS_PER_KEY = 64
MAX_SPARSE_SLOTS = 1 << 15
MIN_SLOTS_PER_KEY = 3
# This many keys ask for their slots together, so that their cache misses overlap.
_BLOCK = 64
_GOLDEN = -0x61C8864680B583EB  # 2**64 over the golden ratio.


class Table(NamedTuple):
    slots: Span  # Codes. Their count is a power of two.
    labels: Span  # For each slot, its key's number from 1. Empty if every label is 1.
    vacant: int
    seed: int


@inline
def _hash_block(keys: Span, order: KeyOrder, table: Table, codes: Span, homes: Span) -> None:
    shift = 65 - bit_length(table.slots.size)
    for i in range(0, keys.size, LANES):
        code = as_lanes(code_of(load(keys, i), order), 64)
        mixed = (code ^ table.seed) * _GOLDEN
        store_whole(codes, i, code)
        store_whole(homes, i, ((mixed ^ (mixed >> 32)) * _GOLDEN) >> shift)
    for i in range(keys.size if table.slots.size > MAX_SPARSE_SLOTS else 0):
        prefetch(table.slots, homes[i])


@inline
def _slot_of(code: int, slot: int, table: Table) -> int:
    while table.slots[slot] != table.vacant and table.slots[slot] != code:
        slot = (slot + 1) & (table.slots.size - 1)
    return slot


@kernel
def _fill(keys: Span, order: KeyOrder, slots: Span, labels: Span, seed: int) -> int:
    codes, homes = on_stack(_BLOCK, 64), on_stack(_BLOCK, 64)
    table = Table(slots, labels, code_at(keys, 0, order), seed)
    for i in range(0, slots.size, LANES):
        store_whole(slots, i, table.vacant)
    for i in range(0, labels.size, LANES):
        store_whole(labels, i, 1)
    for first in range(0, keys.size, _BLOCK):
        block = part(keys, first, least(_BLOCK, keys.size - first))
        _hash_block(block, order, table, codes, homes)
        for i in range(block.size):
            slot = _slot_of(codes[i], homes[i], table)
            slots[slot] = codes[i]
            if labels.size:
                labels[slot] = first + i + 1
    return table.vacant


@parallel
@kernel
def _look_up(start: int, stop: int, keys: Span, order: KeyOrder, table: Table, found: Span) -> None:
    codes, homes = on_stack(_BLOCK, 64), on_stack(_BLOCK, 64)
    for first in range(start, stop, _BLOCK):
        block = part(keys, first, least(_BLOCK, stop - first))
        _hash_block(block, order, table, codes, homes)
        # Most searches end at their first slot, which is tried without a branch.
        answers, unsettled = part(found, first, block.size), 0
        for i in range(0, block.size, LANES):
            home = load_whole(homes, i)
            held = gather(table.slots, home)
            is_found = held == load_whole(codes, i)
            unsettled |= lane_bits((is_found ^ 1) & (held != table.vacant)) << i
            label = gather(table.labels, home) if table.labels.size else as_lanes(1, table.labels)
            store(answers, i, select(is_found, label, 0))
        while unsettled and trailing_zeros(unsettled) < block.size:
            i, unsettled = trailing_zeros(unsettled), unsettled & (unsettled - 1)
            slot = _slot_of(codes[i], homes[i], table)
            if table.slots[slot] == codes[i]:
                answers[i] = table.labels[slot] if table.labels.size else 1


@driver
def look_up(
    keys: np.ndarray, members: np.ndarray, order: KeyOrder, found: np.ndarray, threads: int
) -> None:
    """Write 0 for each key that is not among the `members`, of which there is at least one.

    Others get 1 if `found` has bytes, and otherwise their member's number from 1.
    """
    size, sparse = LANES, min(members.size * SPARSE_SLOTS_PER_KEY, MAX_SPARSE_SLOTS)
    while size < max(members.size * MIN_SLOTS_PER_KEY, sparse):
        size *= 2
    slots, labels = empty(size, keys.dtype), empty(size if found.itemsize > 1 else 0, np.uint16)
    # An address varies from run to run, so no input can be built to collide.
    seed = int(np.int64(slots.ctypes.data))
    table = Table(slots, labels, _fill(members, order, slots, labels, seed), seed)
    _look_up(threads_for(keys.size, threads), keys.size, keys, order, table, found)
