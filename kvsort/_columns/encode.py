"""From a column to the key arrays that the sort takes. A new kind of column adds a case here."""

import graphlib
import itertools
from typing import NamedTuple

import numpy as np

from kvsort._columns.column import (
    Categories,
    Column,
    Complex,
    Numbers,
    Records,
    Scalars,
    Unordered,
    if_any,
    numbers,
)
from kvsort._columns.exact import short_decimals, spell_numbers
from kvsort._columns.text import Text
from kvsort._columns.times import TIMES
from kvsort._encoding.codes import mark_nans
from kvsort._encoding.nulls import NO_NULLS, fill_nulls
from kvsort._encoding.packing import code_range
from kvsort._encoding.rules import (
    UNSIGNED,
    KeyArray,
    KeyArrays,
    KeyOrder,
    key_order,
    numbered_order,
    order_with_null,
)
from kvsort._grouping.distinct import labelled
from kvsort._grouping.tally import look_up_indices
from kvsort._jit.thread_counts import threads_for


class Direction(NamedTuple):
    descending: bool
    ordering: str
    nulls_after_nans: bool = False  # As in tables. Elsewhere a null is a NaN.
    either_end: bool = False  # Whether missing keys may lie at either end. Only a search sets it.


ASCENDING = Direction(False, "numpy")


def filled(values: np.ndarray, nulls: np.ndarray, fill: int, threads: int) -> np.ndarray:
    """A copy of contiguous values, with those bits in the place of each null."""
    target, bits = np.empty(values.size, values.dtype), (fill + 2**63) % 2**64 - 2**63
    fill_nulls.in_parallel(
        threads_for(values.size, threads), values.size, values, nulls, bits, target
    )
    return target


def mark_missing(arrays: KeyArrays) -> np.ndarray | None:
    """Which keys are NaN, NaT or null, in any of their arrays. None if there are none."""
    with_nan = [(bits, order) for bits, order in arrays if order.nan_limit]
    marks = np.zeros(arrays[0][0].size if with_nan else 0, np.bool_)
    for bits, order in with_nan:
        mark_nans(bits, order, marks)
    return if_any(marks)


def numbered(order_numbers: np.ndarray, count: int, direction: Direction) -> KeyArray:
    """Keys numbered from 1 to `count`, where the next number stands for a null."""
    return order_numbers, numbered_order(order_numbers.itemsize, count, *direction[:2])


def null_flags(nulls: np.ndarray, direction: Direction) -> KeyArray:
    return numbered(np.add(nulls, 1, dtype=np.uint8), 1, direction)


def _with_null_code(
    integers: np.ndarray, nulls: np.ndarray, order: KeyOrder, direction: Direction, threads: int
) -> KeyArray | None:
    """Nulls take a code just outside the keys' range, if there is one. The range stays small."""
    low, bits = code_range(integers, order, threads_for(integers.size, threads))
    low, are_first = low % 2**64, direction.descending and direction.ordering == "total"
    code = low - 1 if are_first else low + (1 << bits)
    if not 0 <= code < 1 << 8 * integers.itemsize:
        return None
    order, null = order_with_null(order, integers.itemsize, code)
    return filled(integers, nulls, null, threads), order


def _encode_numbers(column: Numbers, direction: Direction, threads: int) -> KeyArrays:
    values, nulls = column.native(), column.nulls
    order = key_order(values.dtype, *direction[:2])
    if nulls is None or not values.size:
        return ((values, order),)
    if order.nan_limit:
        as_nan = filled(values, nulls, order.usual_nan, threads), order
        is_apart = direction.nulls_after_nans and values.dtype.kind not in "mM"
        return (null_flags(nulls, direction), as_nan) if is_apart else (as_nan,)
    if values.dtype.kind == "b":
        from_one = np.add(values, 1, dtype=np.uint8)
        return (numbered(filled(from_one, nulls, 3, threads), 2, direction),)
    if marked := _with_null_code(values, nulls, order, direction, threads):
        return (marked,)
    # What lies under the nulls may have taken that room.
    tied = filled(values, nulls, int(values[np.argmin(nulls)]), threads)
    if marked := _with_null_code(tied, nulls, order, direction, threads):
        return (marked,)
    return null_flags(nulls, direction), (tied, order)


def _implied_order(chains: list[np.ndarray], count: int) -> np.ndarray:
    """Each label's place in the only order that agrees with every chain of distinct labels."""
    graph: dict[int, list[int]] = {label: [] for label in np.concatenate(chains).tolist()}
    for chain in {chain.tobytes(): chain for chain in chains}.values():
        for earlier, later in itertools.pairwise(chain.tolist()):
            graph[later].append(earlier)
    try:
        order = [*graphlib.TopologicalSorter(graph).static_order()]
    except graphlib.CycleError:
        raise ValueError("the chunks of a column declare different orders: unify them") from None
    if not all(earlier in graph[later] for earlier, later in itertools.pairwise(order)):
        raise ValueError(
            "the chunks of a column do not declare the order of all its categories: unify them"
        )
    places = np.full(count, len(order))
    places[order] = np.arange(len(order))
    return places


def entry_places(dictionary: Column, declared: tuple[int, ...] | None, threads: int) -> np.ndarray:
    """Numbers that equal entries share. They rise in the declared order, or else as first met."""
    if isinstance(dictionary, Unordered):
        return np.arange(dictionary.size)
    labels, distinct = labelled(encode(dictionary, Direction(False, "total"), threads), threads)
    if declared is None or len(declared) <= 1:
        return distinct.firsts[labels]
    chains = []
    for own in np.split(np.arange(labels.size), np.cumsum(declared)[:-1]):
        present = labels[own if dictionary.nulls is None else own[~dictionary.nulls[own]]]
        chains.append(np.fromiter(dict.fromkeys(present.tolist()), np.int64))
    return _implied_order(chains, distinct.counts.size)[labels]


def declared_numbers(column: Categories, threads: int) -> np.ndarray:
    """Each entry's place in the declared order, from 1."""
    if column.declared == ():
        return np.arange(1, column.entries + 1, dtype=np.uint32)
    return (entry_places(column.dictionary, column.declared, threads) + 1).astype(np.uint32)


def by_dictionary(column: Categories, table: np.ndarray, dtype: type, threads: int) -> np.ndarray:
    """Each key's item of a uint32 table, which has one for each entry and then one for a null."""
    result: np.ndarray = np.empty(column.size, dtype)
    nulls = NO_NULLS if column.nulls is None else column.nulls
    indices = np.ascontiguousarray(column.indices)
    look_up_indices.in_parallel(
        threads_for(column.size, threads), column.size, indices, nulls, table, result
    )
    return result


def _encode_categories(column: Categories, direction: Direction, threads: int) -> KeyArrays:
    """Only the dictionary is sorted."""
    is_small = 0 < column.entries <= column.size
    if column.declared is not None and column.entries:
        places = declared_numbers(column, threads)
    elif is_small and isinstance(column.dictionary, Text):
        places = column.dictionary.order_numbers(threads)[0]
    elif is_small and isinstance(column.dictionary, Records | Scalars):
        places = labelled(encode(column.dictionary, ASCENDING, threads), threads)[0] + 1
    else:
        return encode(column.expanded(), direction, threads)
    table = np.empty(column.entries + 1, np.uint32)
    table[:-1], count = places, int(places[places.argmax()])
    table[-1] = count + 1
    dtype = np.uint8 if count < 255 else np.uint32
    return (numbered(by_dictionary(column, table, dtype, threads), count, direction),)


def nan_classes(column: Complex) -> Numbers:
    """NumPy has R + Rj, then R + NaNj, NaN + Rj and NaN + NaNj."""
    parts = [field.values for field in column.fields if isinstance(field, Numbers | Scalars)]
    real, imaginary = ((part != part).view(np.uint8) for part in parts)
    return numbers(2 * real + imaginary)


def _encode_records(column: Records, direction: Direction, threads: int) -> KeyArrays:
    fields, arrays = list(column.fields), []
    if isinstance(column, Complex) and direction.ordering == "numpy":
        classes = nan_classes(column)
        fields[:0] = [classes] if (classes.values & 1).any() else []
    if column.nulls is not None:
        arrays.append(null_flags(column.nulls, direction))
    for number, field in enumerate(fields):
        # The classes keep their order in both directions, so that NaNs stay last.
        own = ASCENDING if number < len(fields) - len(column.fields) else direction
        arrays += encode(field.with_nulls(column.nulls), own, threads)
    return tuple(arrays) or ((np.zeros(column.size, np.uint8), UNSIGNED),)


def encode(column: Column, direction: Direction, threads: int) -> KeyArrays:
    """Arrays that sort as the column does, the first primary."""
    match column:
        case Numbers():
            return _encode_numbers(column, direction, threads)
        case Text():
            return (numbered(*column.order_numbers(threads), direction),)
        case Categories():
            return _encode_categories(column, direction, threads)
        case Records():
            return _encode_records(column, direction, threads)
        case Scalars():
            items = column.values.tolist()
            if any(issubclass(kind, TIMES) for kind in set(map(type, items))):
                raise TypeError("keys are times that no one dtype can hold: use one unit")
            stand_ins = short_decimals(items) or spell_numbers(items, "keys")
            return encode(stand_ins.with_nulls(column.nulls), direction, threads)
        case Unordered():
            raise TypeError(column.refusal)
    raise NotImplementedError(type(column))
