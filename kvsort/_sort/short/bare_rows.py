"""Contiguous rows of narrow keys that carry nothing. Whole codes fit a network's words."""

from kvsort._encoding.codes import code_of, key_of, restore_ties
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver, inline, kernel, parallel
from kvsort._jit.scalar import bit_length, most
from kvsort._jit.simd import (
    LANES,
    as_lanes,
    gather,
    lane_numbers,
    load,
    select,
    store,
    store_whole,
)
from kvsort._jit.span import Span, copy, on_stack, part
from kvsort._sort.cached.words import MAX_NETWORK_LENGTH, rising_end
from kvsort._sort.layout import Rows, rows_before
from kvsort._sort.network import GROUP, merge_columns, sort_columns

# Shorter rows are mostly padding in the smallest tile, and do better eight at a time in lanes.
MIN_BARE_LENGTH = 48
# Beyond this, radix passes catch up. They do so sooner on 8- and 16-bit keys, which need fewer.
MAX_BARE_LENGTH = 4 * MAX_NETWORK_LENGTH


@driver
def suits_bare_network(key_bytes: int, length: int) -> bool:
    longest = MAX_BARE_LENGTH if key_bytes == 4 else MAX_NETWORK_LENGTH
    return key_bytes <= 4 and MIN_BARE_LENGTH <= length <= longest


@inline
def _sort_bare_row(keys: Span, order: KeyOrder, sorted_keys: Span) -> None:
    tile = on_stack(MAX_BARE_LENGTH, 32)
    slots = 1 << bit_length(most(keys.size, GROUP * LANES) - 1)
    for i in range(0, slots, LANES):
        code = as_lanes(code_of(load(keys, i if i < keys.size else 0), order), 32)
        store_whole(tile, i, select(as_lanes(lane_numbers(), 32) + i < keys.size, code, -1))
    if rising_end(tile, 0, keys.size) == keys.size:
        copy(keys, sorted_keys)
        return
    sort_columns(tile, (keys.size + LANES - 1) >> 3)
    merge_columns(tile, slots >> 3)
    slot = 0
    for i in range(0, keys.size, LANES):
        code = gather(part(tile, slot, tile.size - slot), lane_numbers() * LANES)
        store(sorted_keys, i, key_of(as_lanes(code, keys), order))
        slot += LANES * LANES
        if slot >= slots:  # The run goes on at the top of the next lane.
            slot += 1 - slots
    restore_ties(keys, order, sorted_keys)


@parallel
@kernel
def sort_bare_rows(
    start: int, stop: int, keys: Span, order: KeyOrder, rows: Rows, sorted_keys: Span
) -> None:
    for row in range(rows_before(start, rows), rows_before(stop, rows)):
        first, size = row * rows.length, rows.length
        _sort_bare_row(part(keys, first, size), order, part(sorted_keys, first, size))
