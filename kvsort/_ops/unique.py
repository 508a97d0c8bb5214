"""`unique`."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload
from numpy.lib.array_utils import normalize_axis_index

from kvsort._columns.column import Categories, Complex, Records, holds_nan, if_any
from kvsort._columns.encode import ASCENDING, encode, mark_missing
from kvsort._columns.text import Text
from kvsort._encoding.nulls import NO_NULLS
from kvsort._encoding.rules import UNSIGNED, KeyArrays
from kvsort._grouping.distinct import distinct_keys, distinct_rows, labelled
from kvsort._grouping.labels import first_positions
from kvsort._grouping.runs import describe_runs, sorted_runs
from kvsort._grouping.tally import Distinct
from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.compiler.operands import is_operand
from kvsort._jit.declare import compiled_as, driver
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import bits_of_array, empty
from kvsort._keys.keys import Keys
from kvsort._keys.options import integer
from kvsort._njit.checks import require, require_vector
from kvsort._njit.forms import NUMPY, with_dtype_of, with_own_dtype
from kvsort._njit.keys import Given, as_vector, encoded, keys_of
from kvsort._sort.layout import Outputs

_EXTRAS = ("return_index", "return_inverse", "return_counts")


def _with_missing_apart(
    arrays: KeyArrays, missing: np.ndarray, inverse: np.ndarray, threads: int
) -> Distinct:
    """Each missing key is distinct. It follows any others that it ties with, which stay one."""
    positions = np.empty(missing.size, np.int64)
    marks = sorted_runs((*arrays, (missing, UNSIGNED)), positions, threads)
    marks[:-1] |= missing[positions]
    return describe_runs(Outputs(positions, absent(arrays[0][0]), 0), marks, True, inverse, threads)


def _distinct_items(
    keys: Keys, wanted: tuple[bool, bool], equal_nan: bool, inverse: np.ndarray
) -> Distinct:
    """As in NumPy, complex NaNs are all one, and records that hold a NaN equal nothing."""
    column, arrays = None if keys.is_plain else keys.columns[0], keys.encoded
    missing = None
    if not equal_nan:
        missing = mark_missing(arrays)
    elif type(column) is Records:
        missing = if_any(holds_nan(column))
    elif isinstance(column, Complex) and (nans := mark_missing(arrays)) is not None:
        labels, distinct = labelled(arrays, keys.threads)
        lowest = labels[nans].min()  # They sort last, and the lowest stands for all.
        joined = ((np.minimum(labels, lowest), UNSIGNED),)
        found = distinct_rows(joined, (True, True), inverse, keys.threads)
        found.firsts[-1] = distinct.firsts[lowest]
        return found
    if missing is None:
        return distinct_of(keys, wanted, inverse)
    return _with_missing_apart(arrays, missing, inverse, keys.threads)


def _distinct_slices(keys: Keys, axis: int, inverse: np.ndarray) -> Distinct:
    """A slice is a compound key, with an array for each of its items."""
    bits, order = keys.as_one_array(marks_missing=True)
    slices = np.ascontiguousarray(np.moveaxis(bits.reshape(keys.shape), axis, -1))
    lines = slices.reshape(math.prod(slices.shape[:-1]), keys.shape[axis])
    if not lines.size:
        lines = np.zeros((1, keys.shape[axis]), bits.dtype)
    arrays, missing = tuple((line, order) for line in lines), mark_missing(((slices, order),))
    if missing is None:
        return distinct_rows(arrays, (True, True), inverse, keys.threads)
    return _with_missing_apart(
        arrays, np.asarray(missing.reshape(lines.shape).any(0)), inverse, keys.threads
    )


def _one_of_each_entry(column: Categories) -> np.ndarray:
    """The positions of a few keys among which are all the distinct ones."""
    entries, nulls = column.dictionary.size, NO_NULLS if column.nulls is None else column.nulls
    firsts = first_positions(np.ascontiguousarray(column.indices), nulls, entries, entries)
    return np.append(firsts, np.argmax(nulls)) if is_present(nulls) else firsts


def distinct_of(keys: Keys, wanted: tuple[bool, bool], inverse: np.ndarray) -> Distinct:
    """As `distinct_keys`."""
    return distinct_rows(keys.encoded, wanted, inverse, keys.threads)


@compiled_as(distinct_of)
@driver
def _distinct_of(keys: Given, wanted: tuple[bool, bool], inverse: np.ndarray) -> Distinct:
    bits, order = encoded(keys)[0]
    return distinct_keys(bits, order, wanted, inverse, 1)


def distinct_result(keys: Keys, found: Distinct) -> Any:
    """The distinct keys, in the form that they came."""
    wrap = keys.wrap() if found.keys.size >= found.firsts.size else None
    return keys.like_given([wrap(found.keys)] if wrap else keys.take(found.firsts))


@compiled_as(distinct_result)
@driver
def _distinct_result(keys: Given, found: Distinct) -> Any:
    return with_dtype_of(keys.first, found.keys, (found.keys.size,))


def unique(
    ar: object, wanted: tuple[bool, bool, bool], axis: int | None, equal_nan: bool, threads: Any
) -> Any:
    """Interpreted only. `wanted` asks for the firsts, the inverse and the counts."""
    keys = Keys(ar, None, False, "numpy", None, threads, name="ar", compound=False)
    if axis is not None:
        axis = normalize_axis_index(integer(axis, "axis"), len(keys.shape))
    needed = wanted[0] or not keys.wrap(), wanted[2]
    column = None if keys.is_plain or any(wanted) or not equal_nan else keys.columns[0]
    if isinstance(column, Categories) and isinstance(column.dictionary, Text):
        few = _one_of_each_entry(column)
        entries = encode(column.take(few), ASCENDING, keys.threads)
        return keys.take(few[labelled(entries, keys.threads)[1].firsts])[0]
    if axis is None or len(keys.shape) == 1:
        inverse = np.empty(keys.shape if wanted[1] else 0, np.intp)
        found = _distinct_items(keys, needed, equal_nan, inverse.reshape(-1))
        distinct = distinct_result(keys, found)
    else:
        inverse = np.empty(keys.shape[axis] * wanted[1], np.intp)
        found = _distinct_slices(keys, axis, inverse)
        distinct = keys.items()[0].reshape(keys.shape).take(found.firsts, axis)
    extras = zip((found.firsts, inverse, found.counts), wanted, strict=True)
    return (distinct, *(each for each, asked in extras if asked)) if any(wanted) else distinct


def _like_keys(ar: Any, inverse: np.ndarray) -> Any:
    """`@njit` callers get an inverse only of 1-D keys, so that all the extras have one type."""


@overload(_like_keys, strict=False)
def _typed_like_keys(ar: Any, inverse: Any) -> Any:
    if is_operand(ar):
        return lambda ar, inverse: with_own_dtype(ar, inverse, ar.shape)
    return lambda ar, inverse: inverse


@driver
def _with_extras(ar: Any, wants_index: bool, wants_inverse: bool, wants_counts: bool) -> Any:
    """The distinct keys, their firsts, the inverse and the counts. Only those wanted are filled."""
    keys = keys_of(ar, None, False, NUMPY, None, None, None)
    inverse = empty(keys.size * wants_inverse, np.intp)
    found = distinct_of(keys, (wants_index, wants_counts), bits_of_array(inverse))
    firsts, counts = as_vector(keys, found.firsts), as_vector(keys, found.counts)
    return distinct_result(keys, found), (firsts, _like_keys(ar, inverse), counts)


# A compiled function has one type of result, so there is one for each length of tuple.
@driver
def _unique_alone(ar: Any) -> Any:
    return _with_extras(ar, False, False, False)[0]


@driver
def _unique_and_one(ar: Any, return_index: bool, return_inverse: bool, return_counts: bool) -> Any:
    keys, extras = _with_extras(ar, return_index, return_inverse, return_counts)
    return keys, extras[return_inverse + 2 * return_counts]


@driver
def _unique_and_two(ar: Any, return_index: bool, return_inverse: bool, return_counts: bool) -> Any:
    keys, extras = _with_extras(ar, return_index, return_inverse, return_counts)
    return keys, extras[1 - return_index], extras[1 + return_counts]


@driver
def _unique_and_all(ar: Any) -> Any:
    keys, extras = _with_extras(ar, True, True, True)
    return keys, extras[0], extras[1], extras[2]


def form_for(kinds: Kinds) -> Any:
    for name in _EXTRAS:
        require(isinstance(kinds[name], types.BooleanLiteral), name, "a constant bool", kinds[name])
    require(kinds["axis"] == types.none, "axis", "left out", kinds["axis"])
    require(kinds["equal_nan"] == types.literal(True), "equal_nan", "left out", kinds["equal_nan"])
    if kinds["return_inverse"].literal_value:
        require_vector(kinds, "ar")
    forms = _unique_alone, _unique_and_one, _unique_and_two, _unique_and_all
    return forms[sum(kinds[name].literal_value for name in _EXTRAS)]
