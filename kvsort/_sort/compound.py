"""Sorting by several columns: pack as many as fit in 64 bits, sort, and go on with the ties."""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.packing import pack_columns
from kvsort._encoding.rules import UNSIGNED, KeyArrays
from kvsort._jit.declare import driver, kernel
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.scalar import remainder
from kvsort._jit.dialect.span import Span
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import threads_for
from kvsort._sort.dispatch import sort_rows
from kvsort._sort.layout import (
    Outputs,
    Rows,
    contiguous_row,
    next_row_start,
    rows_before,
    rows_of_length,
)
from kvsort._sort.take import take


class Ties(NamedTuple):
    places: Span  # In the result, run after run.
    offsets: Span  # Of the runs, among those.


@kernel
def _list_ties(in_order: Span, rows: Rows, places: Span, ties: Ties) -> tuple[int, int]:
    """Returns how much of each part of `ties` is used. `places`, if any, are the keys' own."""
    count, runs, block, place = 0, 0, 0, 0
    for row in range(rows_before(in_order.size, rows)):
        first, size = (
            contiguous_row(row, rows) if rows.stride == 1 else (block + place, rows.length)
        )
        block, place = next_row_start(block, place, rows)
        tied = False
        for step in range(size):
            at = first + step * rows.stride
            goes_on = step + 1 < size and in_order[at] == in_order[at + rows.stride]
            if tied or goes_on:
                ties.offsets[runs], ties.places[count] = (
                    count,
                    places[at] if is_present(places) else at,
                )
                runs, count = runs + (not tied), count + 1
            tied = goes_on
    ties.offsets[runs] = count
    return count, runs + 1


@parallel
@kernel
def _fetch_tied(
    start: int, stop: int, packed: Span, rows: Rows, positions: Span, places: Span, fetched: Span
) -> None:
    block = rows.length * rows.stride
    for i in range(start, stop):
        place, first = places[i], 0
        if rows.length < packed.size:
            first = place - remainder(place, block) + remainder(place, rows.stride)
        fetched[i] = packed[first + positions[place] * rows.stride]


@parallel
@kernel
def _put(start: int, stop: int, items: Span, moves: Span, places: Span, target: Span) -> None:
    for i in range(start, stop):
        target[places[i]] = items[moves[i]]


@driver
def _sort_packed(
    packed: np.ndarray, rows: Rows, positions: np.ndarray, ties: Ties, more: bool, threads: int
) -> Ties:
    """Sort the `ties`, or with none all the rows. Returns those that remain, if `more` follows."""
    places, size = ties.places, ties.places.size or packed.size
    in_order = empty(size if more else 0, packed.dtype)
    if is_present(places):
        threads = threads_for(size, threads)
        fetched, moves = empty(size, packed.dtype), empty(size, np.uint64)
        _fetch_tied.in_parallel(threads, size, packed, rows, positions, places, fetched)
        rows = Rows(size, 1, ties.offsets)
        sort_rows(fetched, UNSIGNED, rows, Outputs(moves, in_order, 0), threads)
        former = empty(size, positions.dtype)
        take.in_parallel(threads, size, positions, places, rows_of_length(positions.size), former)
        _put.in_parallel(threads, size, former, moves, places, positions)
    else:
        sort_rows(packed, UNSIGNED, rows, Outputs(positions, in_order, 0), threads)
    if not more:
        return ties
    room = Ties(empty(size, np.uint64), empty(size // 2 + 2, np.uint64))
    count, runs = _list_ties(in_order, rows, places, room)
    return Ties(room.places[:count], room.offsets[:runs])


@driver
def _sort_compound(columns: KeyArrays, rows: Rows, positions: np.ndarray, threads: int) -> None:
    size, threads = positions.size, threads_for(positions.size, threads)
    packed, first, more = empty(size, np.uint64), 0, True
    ties = Ties(absent(packed), absent(packed))
    while more:
        first, _ = pack_columns(columns, first, 64, packed, threads)
        more = first < len(columns)
        ties = _sort_packed(packed, rows, positions, ties, more, threads)
        more = more and is_present(ties.places)


@driver
def sort_columns(columns: KeyArrays, rows: Rows, outputs: Outputs, threads: int) -> None:
    """As `sort_rows`, with the first column primary. Several columns give positions only."""
    if len(columns) == 1:
        keys, order = columns[0]
        sort_rows(keys, order, rows, outputs, threads)
    elif outputs.positions.size:
        _sort_compound(columns, rows, outputs.positions, threads)
