"""Sorting keys with payloads, which move in one of the ways that `movement_for` chooses among."""

import numpy as np

from kvsort._encoding.rules import KeyArray, KeyArrays
from kvsort._jit.declare import driver
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.arrays import as_bytes, empty
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import threads_for, threads_in_row
from kvsort._sort.cached.sheets import sort_sheets
from kvsort._sort.compound import sort_columns
from kvsort._sort.dispatch import sort_panel, sort_rows
from kvsort._sort.layout import Outputs, Rows, copy_panel, panels_in, rows_in_panel
from kvsort._sort.long.sample_sort import carry, classify_keys, sort_keys_apart, sorted_sample
from kvsort._sort.strategies import (
    BATCHED,
    CARRIED,
    FETCHED,
    IN_PANELS,
    IN_SHEETS,
    KEYS_IN_BATCH,
    Payloads,
    movement_for,
)
from kvsort._sort.take import take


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
    if not is_present(positions):
        column = columns[0]
        movement = movement_for(column, rows, payloads, threads) if len(columns) == 1 else FETCHED
        if movement == IN_SHEETS:
            (keys, order), (source, target) = column, payloads[0]
            sort_sheets.in_parallel(
                threads, size, keys, order, rows.length, outputs, source, target
            )
            return
        if movement == CARRIED:
            _sort_and_carry(column, outputs.keys, payloads, threads_in_row(size, threads))
            return
        if movement == BATCHED:
            blocks = size // (rows.length * rows.stride)
            _sort_batches.in_parallel(threads, blocks, column, rows, outputs, payloads)
            return
        if movement == IN_PANELS:
            panels = panels_in(size, rows.length)
            _sort_in_panels.in_parallel(threads, panels, column, rows, outputs, payloads)
            return
        positions = empty(size, positions.dtype)
        outputs = Outputs(positions, outputs.keys, 0)
    sort_columns(columns, rows, outputs, threads)
    for source, target in payloads:
        if target.nbytes:
            take.in_parallel(threads, size, source, positions, rows, target)


@driver
def _sort_and_carry(column: KeyArray, wanted: np.ndarray, payloads: Payloads, threads: int) -> None:
    keys, order = column
    classified = classify_keys(keys, order, sorted_sample(keys, order), threads)
    sorted_keys = wanted if is_present(wanted) else empty(keys.size, keys.dtype)
    moves = empty(keys.size, np.uint32)
    sort_keys_apart(classified, keys, order, sorted_keys, moves, threads)
    for source, target in payloads:
        if target.nbytes:
            carry(classified, moves, as_bytes(source), 0, as_bytes(target), threads)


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
                take(0, positions.size, items, positions, rows, moved)


@driver
def _copy_items(
    items: np.ndarray, size: int, rows: Rows, first: int, panel: np.ndarray, to_panel: bool
) -> None:
    """`copy_panel`, for bytes that are items of 1, 2, 4 or 8."""
    length = rows.length
    if size == 8:
        copy_panel(0, length, items.view(np.uint64), rows, first, panel.view(np.uint64), to_panel)
    elif size == 4:
        copy_panel(0, length, items.view(np.uint32), rows, first, panel.view(np.uint32), to_panel)
    elif size == 2:
        copy_panel(0, length, items.view(np.uint16), rows, first, panel.view(np.uint16), to_panel)
    else:
        copy_panel(0, length, items, rows, first, panel, to_panel)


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
                take(0, size, items, positions, contiguous, moved)
                _copy_items(as_bytes(target), item, rows, first, moved, False)
