"""Runs of tied keys in sorted rows, and the ranks that statisticians give them."""

from kvsort._encoding.codes import code_of, is_nan_at
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import kernel, parallel
from kvsort._jit.scalar import float_bits
from kvsort._jit.simd import LANES, load, store
from kvsort._jit.span import Span, part

METHODS = ("average", "min", "max", "dense", "ordinal")
_AVERAGE, _MIN, _MAX, _DENSE, _ORDINAL = range(len(METHODS))
_NAN = float("nan")


@parallel
@kernel
def mark_changes(start: int, stop: int, sorted_keys: Span, order: KeyOrder, marks: Span) -> None:
    """For each neighbouring pair `i`, `i + 1` that does not tie, set `marks[i + 1]`."""
    size = stop - start
    earlier, later = part(sorted_keys, start, size), part(sorted_keys, start + 1, size)
    target = part(marks, start + 1, size)
    for i in range(0, size, LANES):
        differ = code_of(load(earlier, i), order) != code_of(load(later, i), order)
        store(target, i, load(target, i) | differ)


@parallel
@kernel
def assign_ranks(
    first_row: int,
    end_row: int,
    sorted_keys: Span,
    order: KeyOrder,
    has_nan: bool,
    marks: Span,
    positions: Span,
    length: int,
    method: int,
    ranks: Span,
) -> None:
    for row in range(first_row, end_row):
        start, stop = row * length, (row + 1) * length
        first, counted, distinct = start, 0, 0
        while first < stop:
            end = first + 1
            while end < stop and not marks[end] and method != _ORDINAL:
                end += 1
            value = _NAN
            if not (has_nan and is_nan_at(sorted_keys, first, order)):
                lowest, counted, distinct = counted + 1, counted + end - first, distinct + 1
                low = distinct if method == _DENSE else counted if method == _MAX else lowest
                value = 0.5 * (low + (counted if method == _AVERAGE else low))
            for i in range(first, end):
                ranks[start + positions[i]] = float_bits(value)
            first = end
