"""Sorting keys with payloads: the one place that decides how payloads move."""

from collections.abc import Sequence

import numpy as np

from kvsort._encoding.rules import KeyArray, KeyArrays
from kvsort._jit.declare import driver
from kvsort._jit.dialect.arrays import as_bytes, empty
from kvsort._jit.parallel import parallel
from kvsort._sort.cached.sheets import sort_sheets
from kvsort._sort.compound import sort_columns
from kvsort._sort.dispatch import (
    MIN_JOBS_PER_THREAD,
    PANELS,
    SHEETS,
    panels_in,
    rows_in_panel,
    sort_panel,
    sort_rows,
    strategy_for,
    threads_for,
)
from kvsort._sort.layout import Outputs, Rows, copy_panel
from kvsort._sort.long.dispatch import threads_in_row
from kvsort._sort.long.plan import carry, plan_partition, sort_keys_apart, sorted_sample
from kvsort._sort.presorted import UNORDERED, trend
from kvsort._sort.take import take

# For each payload, its C-contiguous source and target, with an item of plain bytes for each key.
Payloads = Sequence[tuple[np.ndarray, np.ndarray]]

# Values of up to 8 bytes can follow their keys through the partition, in two passes that stream.
# Fetching them by position is one pass, and quicker while they fit in cache or are nearly in order.
MIN_LENGTH_TO_CARRY = 1 << 19
# Many rows are sorted in batches, so that their positions never leave the cache. A batch costs some
# microseconds under the GIL.
KEYS_IN_BATCH = 1 << 15

FETCHED, CARRIED, BATCHED, IN_PANELS = range(4)


@driver
def movement_for(column: KeyArray, rows: Rows, payloads: Payloads, threads: int) -> int:
    keys, order = column
    if rows.offsets.size:
        return FETCHED
    is_narrow = True
    for source, _ in payloads:
        is_narrow = is_narrow and source.nbytes // keys.size in (0, 1, 2, 4, 8)
    if keys.size == rows.length >= MIN_LENGTH_TO_CARRY:
        return CARRIED if is_narrow and trend(keys, order) == UNORDERED else FETCHED
    enough = MIN_JOBS_PER_THREAD * threads
    if is_narrow and strategy_for(keys.size, rows) == PANELS:
        return IN_PANELS if panels_in(keys.size, rows.length) >= enough else FETCHED
    return (
        BATCHED if keys.size >= enough * max(rows.length * rows.stride, KEYS_IN_BATCH) else FETCHED
    )


@driver
def sort_pairs(
    columns: KeyArrays, rows: Rows, outputs: Outputs, payloads: Payloads, threads: int
) -> None:
    """As `sort_columns`, and fill the payloads' targets in the same order."""
    positions, size = outputs.positions, columns[0][0].size
    if not size:
        return
    if threads > 1:
        threads = threads_for(size, threads)
    if len(columns) == 1 == len(payloads) and strategy_for(size, rows) == SHEETS:
        (keys, order), (source, target) = columns[0], payloads[0]
        sort_sheets(threads, size, keys, order, rows.length, outputs, source, target)
        return
    if not positions.size:
        has_choice = len(columns) == 1 and size > KEYS_IN_BATCH
        movement = movement_for(columns[0], rows, payloads, threads) if has_choice else FETCHED
        if movement == CARRIED:
            _sort_and_carry(columns[0], outputs.keys, payloads, threads_in_row(size, threads))
            return
        if movement == BATCHED:
            blocks = size // (rows.length * rows.stride)
            _sort_batches(threads, blocks, columns[0], rows, outputs, payloads)
            return
        if movement == IN_PANELS:
            panels = panels_in(size, rows.length)
            _sort_in_panels(threads, panels, columns[0], rows, outputs, payloads)
            return
        positions = empty(size, positions.dtype)
        outputs = Outputs(positions, outputs.keys, 0)
    sort_columns(columns, rows, outputs, threads)
    for source, target in payloads:
        if target.nbytes:
            take(threads, size, source, positions, rows, target)


@driver
def _sort_and_carry(column: KeyArray, wanted: np.ndarray, payloads: Payloads, threads: int) -> None:
    keys, order = column
    partition = plan_partition(keys, order, sorted_sample(keys, order), threads)
    sorted_keys = wanted if wanted.size else empty(keys.size, keys.dtype)
    moves = empty(keys.size, np.uint32)
    sort_keys_apart(partition, keys, order, sorted_keys, moves, threads)
    for source, target in payloads:
        if target.nbytes:
            carry(partition, moves, as_bytes(source), 0, as_bytes(target), threads)


@parallel
@driver
def _sort_batches(
    start: int, stop: int, column: KeyArray, rows: Rows, outputs: Outputs, payloads: Payloads
) -> None:
    keys, order = column
    block = rows.length * rows.stride
    step = max(KEYS_IN_BATCH // block, 1) * block
    room = empty(step, outputs.positions.dtype)
    for first in range(start * block, stop * block, step):
        end = min(first + step, stop * block)
        positions = room[: end - first]
        sort_rows(keys[first:end], order, rows, Outputs(positions, outputs.keys[first:end], 0), 1)
        for source, target in payloads:
            if target.nbytes:
                size = target.nbytes // keys.size
                where = slice(first * size, end * size)
                items, moved = as_bytes(source)[where], as_bytes(target)[where]
                take(1, positions.size, items, positions, rows, moved)


@driver
def _copy_items(
    items: np.ndarray, size: int, rows: Rows, first: int, panel: np.ndarray, to_panel: bool
) -> None:
    """`copy_panel`, for bytes that are items of 1, 2, 4 or 8."""
    length = rows.length
    if size == 8:
        copy_panel(1, length, items.view(np.uint64), rows, first, panel.view(np.uint64), to_panel)
    elif size == 4:
        copy_panel(1, length, items.view(np.uint32), rows, first, panel.view(np.uint32), to_panel)
    elif size == 2:
        copy_panel(1, length, items.view(np.uint16), rows, first, panel.view(np.uint16), to_panel)
    else:
        copy_panel(1, length, items, rows, first, panel, to_panel)


@parallel
@driver
def _sort_in_panels(
    start: int, stop: int, column: KeyArray, rows: Rows, outputs: Outputs, payloads: Payloads
) -> None:
    keys, contiguous = column[0], Rows(rows.length, 1, rows.offsets)
    for number in range(start, stop):
        positions = sort_panel(column, rows, number, outputs, True, 1)
        first, size = number * rows_in_panel(rows.length), positions.size
        for source, target in payloads:
            item = target.nbytes // keys.size
            if item:
                items, moved = empty(size * item, np.uint8), empty(size * item, np.uint8)
                _copy_items(as_bytes(source), item, rows, first, items, True)
                take(1, size, items, positions, contiguous, moved)
                _copy_items(as_bytes(target), item, rows, first, moved, False)
