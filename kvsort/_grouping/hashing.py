"""A hash table that numbers strings from 1, in the order in which it first meets them.

It takes a key as a *record* of four 64-bit words. The first two hold a short string's bytes, and
the last two its length and address. A string that is too long for two words has its first bytes
and its hash there, and is compared in full only where those match.

The seed comes from an address, which varies from run to run, so keys cannot be chosen to collide.
"""

from typing import NamedTuple

import numpy as np

from kvsort._jit.declare import inline, kernel, routine, unrolled
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.foreign import address_of, word_at
from kvsort._jit.dialect.scalar import (
    bit_length,
    chunk_range,
    folded_product,
    least,
    most,
    quotient,
    shift_right,
)
from kvsort._jit.dialect.span import Span, Span64, clear, copy, on_stack, prefetch, subspan
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import threads_for
from kvsort._sort.sampling import chao_estimate

RECORD_WORDS = 4
MAX_BYTES_IN_RECORD = 8 * (RECORD_WORDS - 2)  # All but the length and the address.
# This many keys take each step together, so that their cache misses overlap.
BLOCK = 128
assert BLOCK <= 256  # A hard limit: a byte says which of them is unsettled.
BLOCK_WORDS = BLOCK * RECORD_WORDS
GOLDEN_RATIO = -0x61C8864680B583EB  # 2**64 over the golden ratio, whose multiples spread well.
# A second probe is a mispredicted branch, so a table is sparse for as long as it stays in cache.
_SPARSE_SLOTS_PER_KEY, MAX_SPARSE_SLOTS, _MIN_SLOTS_PER_KEY = 64, 1 << 15, 3

# A sample of this size estimates how many keys are distinct.
MAX_SAMPLE_LENGTH = 1 << 12
assert MAX_SAMPLE_LENGTH < 1 << 16  # A hard limit: its keys are counted in 16 bits.
# Each thread's distinct keys must still be sorted, so hashing pays only while they are this rare.
MIN_KEYS_PER_DISTINCT = 8
# A larger table leaves the last cache, and is then slower than a sort.
MAX_HASHED_KEYS = 1 << 19

# The fields of record 0, which no key has: a length of -1 matches nothing.
_COUNT, _SLOT_COUNT, _NO_LENGTH, _SEED = range(RECORD_WORDS)


class HashTable(NamedTuple):
    slots: Span  # As uint32: a record's number, or 0. Only the first `_SLOT_COUNT` are in use.
    records: Span64


@kernel
def slots_for(count: int) -> int:
    sparse = least(count * _SPARSE_SLOTS_PER_KEY, MAX_SPARSE_SLOTS)
    return 1 << bit_length(most(count * _MIN_SLOTS_PER_KEY, sparse) - 1)


def new_tables(count: int, capacity: int) -> HashTable:
    """Room for `count` tables of `capacity` keys each. Its pages are touched only as needed."""
    room = capacity + BLOCK + 1
    slots = empty(count * slots_for(room), np.uint32)
    return HashTable(slots, empty(count * room * RECORD_WORDS, np.uint64))


@inline
def one_table(tables: HashTable, number: int, count: int) -> HashTable:
    slots, words = quotient(tables.slots.size, count), quotient(tables.records.size, count)
    return HashTable(
        subspan(tables.slots, number * slots, slots), subspan(tables.records, number * words, words)
    )


@inline
def start_table(table: HashTable) -> None:
    header, address = table.records, address_of(table.records)
    header[_COUNT], header[_SLOT_COUNT], header[_NO_LENGTH] = 0, 0, -1
    header[_SEED] = folded_product(folded_product(address, GOLDEN_RATIO), GOLDEN_RATIO)


@inline
def seed_of(table: HashTable) -> int:
    return table.records[_SEED]


@inline
def keys_in(table: HashTable) -> int:
    return table.records[_COUNT]


@inline
def _hash(records: Span, at: int, seed: int) -> int:
    second = (records[at + 1] ^ seed * GOLDEN_RATIO) + records[at + 2]
    return folded_product(records[at] ^ seed, second) * GOLDEN_RATIO


@inline
def _difference(first: Span, at: int, second: Span, other: int) -> int:
    lead = (first[at] ^ second[other]) | (first[at + 1] ^ second[other + 1])
    return lead | (first[at + 2] ^ second[other + 2])


@inline
def _are_equal(first: Span, at: int, second: Span, other: int) -> bool:
    difference, length = _difference(first, at, second, other), first[at + 2]
    if length > MAX_BYTES_IN_RECORD and not difference:
        for offset in range(8, length, 8):
            start = least(offset, length - 8)  # The last word overlaps the one before.
            difference |= word_at(first[at + 3] + start) ^ word_at(second[other + 3] + start)
    return not difference


@routine
def _make_room(table: HashTable) -> bool:
    """Grow the slots, if a block of new keys would crowd them. False if the table is full."""
    slots, records = table
    count, size = records[_COUNT] + BLOCK, records[_SLOT_COUNT]
    if (count + 1) * RECORD_WORDS > records.size:
        return False
    if size >= slots_for(count):
        return True
    size = records[_SLOT_COUNT] = slots_for(count)
    clear(subspan(slots, 0, size))
    for number in range(1, records[_COUNT] + 1):
        hashed = _hash(records, number * RECORD_WORDS, records[_SEED])
        slot = shift_right(hashed, 65 - bit_length(size))
        while slots[slot]:
            slot = (slot + 1) & (size - 1)
        slots[slot] = number
    return True


@unrolled
@routine
def look_up(keys: Span, table: HashTable, adds: bool, numbers: Span) -> bool:
    """Write the numbers of up to `BLOCK` records. A new key is added if `adds`, or else gets 0.

    Returns False, and does nothing, if the table is full. The first call on a table must add.
    """
    if adds and not _make_room(table):
        return False
    slots, records = table
    size, seed = records[_SLOT_COUNT], records[_SEED]
    homes, unsettled, count = on_stack(BLOCK, 32), on_stack(BLOCK, 8), 0
    shift = 65 - bit_length(size)
    for i in range(numbers.size):
        homes[i] = shift_right(_hash(keys, i * RECORD_WORDS, seed), shift)
        prefetch(slots, homes[i])
    for i in range(numbers.size if size > MAX_SPARSE_SLOTS else 0):
        prefetch(records, slots[homes[i]] * RECORD_WORDS)
    # Most searches end at their first slot, which is tried without a branch.
    for i in range(numbers.size):
        at, number = i * RECORD_WORDS, slots[homes[i]]
        differs = _difference(keys, at, records, number * RECORD_WORDS) != 0
        numbers[i], unsettled[count] = number, i
        count += (differs | (keys[at + 2] > MAX_BYTES_IN_RECORD)) & (adds | (number != 0))
    for each in range(count):
        i = unsettled[each]
        at, slot = i * RECORD_WORDS, homes[i]
        while slots[slot] and not _are_equal(keys, at, records, slots[slot] * RECORD_WORDS):
            slot = (slot + 1) & (size - 1)
        if adds and not slots[slot]:
            records[_COUNT] += 1
            slots[slot] = records[_COUNT]
            added = subspan(records, records[_COUNT] * RECORD_WORDS, RECORD_WORDS)
            copy(subspan(keys, at, RECORD_WORDS), added)
        numbers[i] = slots[slot]
    return True


@kernel
def estimate_distinct(sample_numbers: Span) -> int:
    counts, once, twice, distinct = on_stack(MAX_SAMPLE_LENGTH, 16), 0, 0, 0
    clear(counts)
    for i in range(sample_numbers.size):
        counts[sample_numbers[i] - 1] += 1
    for i in range(sample_numbers.size):
        distinct, once = distinct + (counts[i] > 0), once + (counts[i] == 1)
        twice += counts[i] == 2
    return chao_estimate(distinct, once, twice)


def sample_length(key_count: int) -> int:
    return min(key_count // 16, MAX_SAMPLE_LENGTH)


def tables_worth_filling(key_count: int, distinct: int, threads: int) -> tuple[int, int]:
    """How many tables should share the keys, or 0, and the keys at which one should give up."""
    if distinct > MAX_HASHED_KEYS:
        return 0, 0
    count = min(threads_for(key_count, threads), key_count // (distinct * MIN_KEYS_PER_DISTINCT))
    # The estimate is low for skewed keys, so a table has room for twice what would be worthwhile.
    return count, min(2 * key_count // (max(count, 1) * MIN_KEYS_PER_DISTINCT), MAX_HASHED_KEYS)


@kernel
def list_extents(tables: HashTable, counts: Span64, extents: Span64) -> None:
    """Write the address and the length of each string of each table in turn."""
    at = 0
    for chunk in range(counts.size):
        records = one_table(tables, chunk, counts.size).records
        for record in range(RECORD_WORDS, (counts[chunk] + 1) * RECORD_WORDS, RECORD_WORDS):
            extents[at], extents[at + 1], at = records[record + 3], records[record + 2], at + 2


@parallel
@kernel
def renumber(first: int, end: int, old: Span, counts: Span64, lookup: Span, new: Span) -> None:
    """Replace each chunk's own numbers by those that `lookup` has, for one chunk after another."""
    before = 0
    for chunk in range(end):
        start, stop = chunk_range(chunk, counts.size, old.size)
        for i in range(start, stop if chunk >= first else start):
            new[i] = lookup[before + old[i]]
        before += counts[chunk]
