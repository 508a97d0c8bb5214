"""Finding the missing keys of a sorted column, which libraries put at either end or at both."""

from kvsort._encoding.codes import is_nan_at
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import kernel, routine
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.moves import strided_item
from kvsort._jit.dialect.scalar import below, bit_length, shift_right
from kvsort._jit.dialect.span import Bytes, Span, Span64, bits_of
from kvsort._sort.search import StridedKeys

_PRESENT, _NULL, _NAN = range(3)  # A NaN with the sign bit is one more.


@routine
def _class_at(among: StridedKeys, order: KeyOrder, nulls: Bytes, place: int) -> int:
    keys, stride, swapped, sorter = among
    position = sorter[place] if is_present(sorter) else place
    if not below(position, keys.size):  # The search reports a bad sorter, if it meets it.
        return _PRESENT
    if is_present(nulls) and nulls[position]:
        return _NULL
    bits = strided_item(keys, position, stride, swapped)
    is_nan = order.nan_limit != 0 and below(order.nan_limit, bits & order.nan_mask ^ order.nan_xor)
    return _NAN + shift_right(bits, bits_of(keys) - 1) if is_nan else _PRESENT


@routine
def _first_change(
    among: StridedKeys, order: KeyOrder, nulls: Bytes, low: int, high: int, classes: int
) -> int:
    """The first place from `low` whose class is not among the bits of `classes`, by bisection."""
    while low < high:
        middle = low + ((high - low) >> 1)
        is_within = classes >> _class_at(among, order, nulls, middle) & 1
        low, high = (middle + 1, high) if is_within else (low, middle)
    return low


@routine
def _any_present(among: StridedKeys, order: KeyOrder, nulls: Bytes, low: int, high: int) -> int:
    """The place of a key that is not missing, or -1, in a range that is not empty."""
    first, last = _class_at(among, order, nulls, low), _class_at(among, order, nulls, high - 1)
    if first == _PRESENT or last == _PRESENT:
        return low if first == _PRESENT else high - 1
    if first != last:  # A sort put one class at one end, and the values lie next to it.
        after = _first_change(among, order, nulls, low, high - 1, 1 << first)
        before = _first_change(among, order, nulls, low + 1, high, ~(1 << last)) - 1
        if _class_at(among, order, nulls, after) == _PRESENT:
            return after
        if _class_at(among, order, nulls, before) == _PRESENT:
            return before
    # Nothing says where values might lie, so the probes get denser until one is met.
    step = 1 << bit_length(high - low)
    while step > 1:
        for place in range(low + (step >> 1), high, step):
            if _class_at(among, order, nulls, place) == _PRESENT:
                return place
        step >>= 1
    return -1


@kernel
def present_range(
    among: StridedKeys, order: KeyOrder, nulls: Bytes, low: int, high: int
) -> tuple[int, int]:
    """The places from `low` to `high` of keys that are not missing. With none, it is at `low`."""
    found = _any_present(among, order, nulls, low, high) if low < high else -1
    if found < 0:
        return low, low
    start = _first_change(among, order, nulls, low, found, ~(1 << _PRESENT))
    if _class_at(among, order, nulls, high - 1) == _PRESENT:
        return start, high
    return start, _first_change(among, order, nulls, found, high, 1 << _PRESENT)


@kernel
def set_missing_apart(
    among: StridedKeys, order: KeyOrder, nulls: Bytes, are_missing: Bytes, ranges: Span64
) -> bool:
    """Shrink each query's range to the keys that are missing, if it is, and else to the others.

    Returns whether every range that is not empty had a key that is not missing.
    """
    count, known, present, had_values = are_missing.size, (0, 0), (0, 0), True
    for i in range(count):
        low, high = ranges[i], ranges[count + i]
        if low != known[0] or high != known[1]:
            known, present = (low, high), present_range(among, order, nulls, low, high)
        start, end = present
        had_values &= (start < end) | (low >= high)
        if are_missing[i]:
            start, end = (low, start) if end == high and low < start else (end, high)
        ranges[i], ranges[count + i] = start, end
    return had_values


@kernel
def place_missing(queries: Span, order: KeyOrder, place: int, places: Span64) -> None:
    for i in range(queries.size):
        places[i] = place if is_nan_at(queries, i, order) else places[i]
