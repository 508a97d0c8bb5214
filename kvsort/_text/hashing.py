"""Strings in the hash table: finding them among others, and numbering those that repeat."""

import numpy as np

from kvsort._grouping.hashing import (
    BLOCK,
    BLOCK_WORDS,
    GOLDEN_RATIO,
    MAX_BYTES_IN_RECORD,
    RECORD_WORDS,
    HashTable,
    keys_in,
    look_up,
    new_tables,
    one_table,
    seed_of,
    start_table,
)
from kvsort._jit.declare import inline, kernel, routine, unrolled
from kvsort._jit.dialect.foreign import PAGE_BYTES, address_of, bytes_at, word_at
from kvsort._jit.dialect.loads_and_stores import load, store
from kvsort._jit.dialect.scalar import chunk_range, folded_product, least, most, shift_right
from kvsort._jit.dialect.simd import LANES, minimum
from kvsort._jit.dialect.span import Bytes, Span, Span64, as_items, copy, on_stack, subspan
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import threads_for
from kvsort._text.extents import Strings, locate

_EXTENT_WORDS, _MASK_WORDS = 2 * BLOCK, 2 * MAX_BYTES_IN_RECORD + 2


@inline
def _hash_long(address: int, length: int, seed: int) -> int:
    """Sixteen bytes at a time. The last step overlaps the one before."""
    state = seed * GOLDEN_RATIO
    for offset in range(0, length, 16):
        at = address + least(offset, length - 16)
        state = folded_product(word_at(at) ^ seed, word_at(at + 8) ^ state)
    return state


@unrolled
@routine
def _read_records(strings: Strings, first: int, count: int, seed: int, records: Span) -> None:
    extents, masks, spare = on_stack(_EXTENT_WORDS, 64), on_stack(_MASK_WORDS, 64), on_stack(2, 64)
    for length in range(MAX_BYTES_IN_RECORD + 1):
        masks[2 * length] = shift_right(-1, 64 - 8 * least(length, 8)) if length else 0
        masks[2 * length + 1] = shift_right(-1, 128 - 8 * most(length, 9)) if length > 8 else 0
    locate(strings, first, subspan(extents, 0, 2 * count))
    for i in range(count):
        address, length, at = extents[2 * i], extents[2 * i + 1], i * RECORD_WORDS
        records[at + 2], records[at + 3] = length, address
        if length > MAX_BYTES_IN_RECORD:
            records[at], records[at + 1] = word_at(address), _hash_long(address, length, seed)
            continue
        # Reading past a string's end cannot fault within a page that holds one of its bytes.
        source = address if length else address_of(spare)
        if source & (PAGE_BYTES - 1) > PAGE_BYTES - MAX_BYTES_IN_RECORD:
            copy(bytes_at(source, length), as_items(spare, 8))
            source = address_of(spare)
        records[at] = word_at(source) & masks[2 * length]
        records[at + 1] = word_at(source + 8) & masks[2 * length + 1]


@parallel
@kernel
def hash_strings(
    first: int, end: int, strings: Strings, tables: HashTable, counts: Span64, numbers: Span
) -> None:
    """Each chunk numbers its strings in its own table, and counts them, or gives up with -1."""
    block = on_stack(BLOCK_WORDS, 64)
    for chunk in range(first, end):
        start, stop = chunk_range(chunk, counts.size, numbers.size)
        table, has_room = one_table(tables, chunk, counts.size), True
        start_table(table)
        while start < stop and has_room:
            size = least(BLOCK, stop - start)
            _read_records(strings, start, size, seed_of(table), block)
            has_room = look_up(block, table, True, subspan(numbers, start, size))
            start += size
        counts[chunk] = keys_in(table) if has_room else -1


def table_of(strings: Strings, count: int) -> tuple[HashTable, np.ndarray]:
    """A table of all the strings, of which there is at least one, and each one's number in it."""
    table, numbers = new_tables(1, count), np.empty(count, np.uint32)
    hash_strings(0, 1, strings, table, np.empty(1, np.int64), numbers)
    return table, numbers


@parallel
@kernel
def _mark_members(start: int, stop: int, strings: Strings, table: HashTable, found: Bytes) -> None:
    block, numbers = on_stack(BLOCK_WORDS, 64), on_stack(BLOCK, 32)
    for first in range(start, stop, BLOCK):
        size = least(BLOCK, stop - first)
        _read_records(strings, first, size, seed_of(table), block)
        look_up(block, table, False, subspan(numbers, 0, size))
        for i in range(0, size, LANES):
            store(subspan(found, first, size), i, minimum(load(numbers, i), 1))


def mark_members(strings: Strings, table: HashTable, found: np.ndarray, threads: int) -> None:
    _mark_members.in_parallel(threads_for(found.size, threads), found.size, strings, table, found)
