"""Comparing strings one at a time, for a search or against a threshold. Both have the same unit."""

from kvsort._jit.declare import inline, kernel
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.foreign import bytes_at, leading_bytes
from kvsort._jit.dialect.scalar import below, least
from kvsort._jit.dialect.span import Bytes, Span, Span64, as_items, on_stack, subspan
from kvsort._jit.parallel import parallel
from kvsort._text.extents import Strings, locate

_BLOCK = 256
_EXTENT_WORDS = 2 * _BLOCK


@inline
def _characters(address: int, count: int, unit: int) -> int:
    """From 1 to 8 bytes of a string, as a number that compares as their characters do."""
    if unit == 1:
        return leading_bytes(address, count)
    characters = as_items(bytes_at(address, count), 32)
    return characters[0] << 32 | (characters[1] if count == 8 else 0)


@inline
def _lead(address: int, length: int, unit: int) -> int:
    """Where the leads of two strings differ, the strings compare as those do."""
    return _characters(address, least(length, 8), unit) if length else 0


@inline
def _compare(address: int, length: int, other: Span, unit: int) -> int:
    """-1, 0 or 1, as the string comes before the `other` extent's, equals it or comes after it."""
    shared = least(length, other[1])
    for at in range(0, shared, 8):
        count = least(shared - at, 8)
        ours = _characters(address + at, count, unit)
        theirs = _characters(other[0] + at, count, unit)
        if ours != theirs:
            return 1 - 2 * below(ours, theirs)
    return (length > other[1]) - (length < other[1])


@parallel
@kernel
def compare_with(
    start: int, stop: int, strings: Strings, threshold: Span64, unit: int, signs: Bytes
) -> None:
    """Write how each string compares with the one whose extent is `threshold`."""
    extents, lead = on_stack(_EXTENT_WORDS, 64), _lead(threshold[0], threshold[1], unit)
    for first in range(start, stop, _BLOCK):
        size = least(_BLOCK, stop - first)
        locate(strings, first, subspan(extents, 0, 2 * size))
        for i in range(size):
            address, length = extents[2 * i], extents[2 * i + 1]
            own = _lead(address, length, unit)
            if own == lead:
                signs[first + i] = _compare(address, length, threshold, unit)
            else:  # As nearly always, and with no branch on the string's length.
                signs[first + i] = 1 - 2 * below(own, lead)


@parallel
@kernel
def bisect_text(
    start: int,
    stop: int,
    keys: Strings,
    sorter: Span64,
    queries: Strings,
    unit: int,
    sign: int,
    ranges: Span64,
) -> None:
    """As `bisect_queries`, for keys that rise if `sign` is 1, or fall if it is -1.

    A null query's range holds only nulls, and any other's holds none.
    """
    key, query, count = on_stack(2, 64), on_stack(2, 64), ranges.size >> 1
    for i in range(start, stop):
        locate(queries, i, query)
        low, end = ranges[i], ranges[count + i]
        for side in range(2):
            high = end
            while 0 <= low < high:
                middle = (low + high) >> 1
                position = sorter[middle] if is_present(sorter) else middle
                if is_present(sorter) and not below(position, sorter.size):
                    low = -1
                    break
                locate(keys, position, key)
                is_before = sign * _compare(key[0], key[1], query, unit) < side
                low, high = (middle + 1, high) if is_before else (low, middle)
            ranges[side * count + i] = low
        ranges[i] = ranges[i] if low >= 0 else -1
