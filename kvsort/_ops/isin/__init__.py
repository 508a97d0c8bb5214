"""`isin`: of any keys, and then of an array's numbers when compiled."""

from typing import Any

import numpy as np

from kvsort._columns.arrays import column_of
from kvsort._columns.column import Categories, Column
from kvsort._columns.encode import by_dictionary
from kvsort._encoding.codes import is_nan_at
from kvsort._encoding.rules import KeyOrder, key_order
from kvsort._grouping.distinct import labelled
from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.declare import driver, kernel
from kvsort._jit.dialect.arrays import bits_of_array, empty
from kvsort._jit.dialect.span import Bytes, Span
from kvsort._keys.compare import Field, NumberField, joint_arrays, matchable, matched_for_equality
from kvsort._keys.keys import threads_for_keys
from kvsort._keys.queries import read_queries
from kvsort._njit.checks import require_comparable
from kvsort._njit.forms import as_flat, kind_of, order_for, with_own_dtype
from kvsort._njit.queries import rounded_to
from kvsort._ops.isin.members import mark_codes
from kvsort._text.hashing import mark_members, table_of


def _mark_in_field(field: Field, can_match: np.ndarray, found: np.ndarray, threads: int) -> None:
    """What lies under a null is looked up like any key, which is quicker than skipping it."""
    if isinstance(field, NumberField):
        keys, order = field.keys.native(), key_order(field.queries.values.dtype, False, "numpy")
        codes = field.queries.values[can_match]
        mark_codes(keys, codes, order, found, threads)
    else:
        text = field.queries if can_match.all() else field.queries.take(np.flatnonzero(can_match))
        mark_members(field.keys.strings, table_of(text.strings, text.size)[0], found, threads)
        field.keys.check()
        text.check()
    if field.keys.nulls is not None:
        np.greater(found, field.keys.nulls, out=found)


def _are_among(keys: Column, candidates: Column, threads: int) -> np.ndarray:
    if not keys.size or not candidates.size:
        return np.zeros(keys.size, np.bool_)
    if isinstance(keys, Categories):
        if keys.dictionary.size > keys.size:
            return _are_among(keys.expanded(), candidates, threads)
        table = np.append(_are_among(keys.dictionary, candidates, threads), False)
        return by_dictionary(keys, table.astype(np.uint32), np.bool_, threads)
    fields = matched_for_equality(keys, candidates, "test_elements")
    can_match, found = matchable(fields), np.zeros(keys.size, np.bool_)
    if len(fields) > 1:
        labels, distinct = labelled(joint_arrays(fields, threads), threads)
        is_member = np.zeros(distinct.counts.size, np.bool_)
        is_member[labels[keys.size :][can_match]] = True
        return is_member[labels[: keys.size]]
    if np.count_nonzero(can_match):
        _mark_in_field(fields[0], can_match, found, threads)
    return found


def isin(element: object, test_elements: object, threads: Any) -> np.ndarray:
    keys = column_of(read_queries(element, "element"), "element")
    candidates = column_of(read_queries(test_elements, "test_elements", keys), "test_elements")
    limit = threads_for_keys(threads, keys.size + candidates.size)
    return _are_among(keys, candidates, limit).reshape(keys.shape)


@kernel
def _keep_matchable(nears: Span, order: KeyOrder, error_signs: Bytes, members: Span) -> int:
    """Copy those that lost nothing and are not NaN, and count them."""
    count = 0
    for i in range(nears.size):
        members[count] = nears[i]
        is_nan = order.nan_limit != 0 and is_nan_at(members, count, order)
        count += not (is_nan or error_signs[i if error_signs.size > 1 else 0])
    return count


@driver
def _in_array(element: Any, test_elements: Any, invert: bool) -> Any:
    bits, order = bits_of_array(as_flat(element)), order_for(kind_of(element), 2)
    nears, error_signs = rounded_to(element, bits, test_elements, False, False)
    members, found = empty(nears.size, nears.dtype), empty(bits.size, np.bool_)
    count = _keep_matchable(nears, order, error_signs, members)
    if count:
        mark_codes(bits, members[:count], order, bits_of_array(found), 1)
    for i in range(found.size * (invert or not count)):
        found[i] = invert != (count > 0 and found[i])
    return with_own_dtype(element, found, element.shape)


def form_for(kinds: Kinds) -> Any:
    require_comparable(kinds, "element", "test_elements")
    return _in_array
