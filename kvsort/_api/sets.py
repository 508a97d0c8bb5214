"""`unique` and `isin`."""

import math
from typing import Any

import numpy as np
from numba import types
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, NDArray

from kvsort._api.operation import operation
from kvsort._encoding.codes import mark_nans
from kvsort._encoding.rules import UNSIGNED, Column
from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.declare import driver
from kvsort._jit.dialect.arrays import bits_of_array, empty
from kvsort._keys.keys import Keys, key_array, shared_columns
from kvsort._keys.options import choice, integer, thread_limit
from kvsort._keys.queries import can_round, check_zones, read_queries, rounded
from kvsort._keys.stand_ins import as_numpy_keys, is_plain, numbered
from kvsort._njit.checks import require, require_vector
from kvsort._njit.keys import columns_of
from kvsort._ops.distinct import Distinct, describe_runs, distinct_keys, distinct_of_columns
from kvsort._ops.runs import sorted_runs
from kvsort._ops.table import look_up
from kvsort._sort.layout import Outputs, copy_bytes

_EXTRAS = ("return_index", "return_inverse", "return_counts")


@driver
def _distinct(ar: np.ndarray, wanted: tuple[bool, bool, bool]) -> Any:
    """The distinct keys, and a list of the other results that are wanted."""
    bits, order = columns_of((ar,), False, 1)[0]
    found = distinct_keys(bits, order, wanted, 1)
    keys, extras = empty(found.keys.size, ar.dtype), (found.firsts, found.inverse, found.counts)
    copy_bytes(found.keys, bits_of_array(keys))
    return keys, [extras[i] for i in range(3) if wanted[i]]


# A compiled function has one type of result, so there is one for each length of tuple.
@driver
def _unique_alone(ar: np.ndarray) -> Any:
    return _distinct(ar, (False, False, False))[0]


@driver
def _unique_and_one(
    ar: np.ndarray, return_index: bool, return_inverse: bool, return_counts: bool
) -> Any:
    keys, extras = _distinct(ar, (return_index, return_inverse, return_counts))
    return keys, extras[0]


@driver
def _unique_and_two(
    ar: np.ndarray, return_index: bool, return_inverse: bool, return_counts: bool
) -> Any:
    keys, extras = _distinct(ar, (return_index, return_inverse, return_counts))
    return keys, extras[0], extras[1]


@driver
def _unique_and_all(ar: np.ndarray) -> Any:
    keys, extras = _distinct(ar, (True, True, True))
    return keys, extras[0], extras[1], extras[2]


def _compiled_form(kinds: Kinds) -> Any:
    for name in _EXTRAS:
        require(isinstance(kinds[name], types.BooleanLiteral), name, "a constant bool", kinds[name])
    require(kinds["axis"] == types.none, "axis", "left out", kinds["axis"])
    require(kinds["equal_nan"] == types.literal(True), "equal_nan", "left out", kinds["equal_nan"])
    if kinds["return_inverse"].literal_value:
        require_vector(kinds, "ar")
    forms = _unique_alone, _unique_and_one, _unique_and_two, _unique_and_all
    return forms[sum(kinds[name].literal_value for name in _EXTRAS)]


def _distinct_with_nan(keys: Keys, wanted: tuple[bool, bool, bool], joins_nan: bool) -> Distinct:
    """Keys that count as NaN are all one, or all apart."""
    positions = np.empty(keys.arrays[0].size, np.int64)
    marks = sorted_runs(keys.columns, positions, keys.threads)
    places = np.flatnonzero(keys.missing()[positions])  # type: ignore[index]
    marks[places[1:]] = not joins_nan
    done = Outputs(positions, keys.columns[0][0][:0], 0)
    return describe_runs(done, marks, (True, *wanted[1:]), keys.threads)


def _distinct_of(keys: Keys, wanted: tuple[bool, bool, bool], equal_nan: bool) -> Distinct:
    """The result's `keys` are there only where they are their own column, and else its `firsts`."""
    dtype = keys.arrays[0].dtype
    # As in NumPy, records and slices that hold a NaN equal nothing, and complex NaNs are all one.
    joins_nan = equal_nan and not keys.several and dtype.names is None
    if not joins_nan or dtype.kind == "c":
        missing = keys.missing()
        if missing is not None and missing.any():
            return _distinct_with_nan(keys, wanted, joins_nan)
    needs_firsts = wanted[0] or keys.several or not keys.is_own_column()
    return distinct_of_columns(keys.columns, (needs_firsts, *wanted[1:]), keys.threads)


def _slices_as_keys(keys: Keys, axis: int) -> Keys:
    """A compound key with an array for each item of a slice."""
    items = keys.arrays[0] if is_plain(keys.arrays[0]) else numbered(keys)[0]
    slices = np.moveaxis(items.reshape(keys.shape), axis, -1)
    lines = slices.reshape(math.prod(slices.shape[:-1]), keys.shape[axis])
    arrays = tuple(lines) or (np.zeros(keys.shape[axis]),)
    return Keys(arrays, None, False, "numpy", None, keys.threads)


def _warm_up_unique(call: Any, keys: np.ndarray) -> None:
    for each in keys, keys & 7:
        call(each), call(each, True, True, True)


@operation(compiled=_unique_and_two, by_types=_compiled_form, warm_up=_warm_up_unique)
def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
    threads: int | None = None,
) -> Any:
    """As `np.unique`: the distinct keys in order, or a tuple of those and what else is asked for.

    Parameters
    ----------
    ar : array_like
        Keys of any key type. Of those that tie, such as the two zeros, the first stands for all.
    return_index : bool
        Also return where each distinct key first occurs.
    return_inverse : bool
        Also return each key's index among the distinct ones.
    return_counts : bool
        Also return how often each occurs.
    axis : int, optional
        Compare whole slices along this axis. None flattens the keys.
    equal_nan : bool
        Whether NaNs, NaTs and nulls count as one key.
    sorted : bool
        Has no effect: the result is always sorted.
    $threads

    Examples
    --------
    >>> unique([7, 3, 7], return_inverse=True, return_counts=True)
    (array([3, 7]), array([1, 0, 1]), array([1, 2]))
    """
    wanted = bool(return_index), bool(return_inverse), bool(return_counts)
    keys = as_numpy_keys(key_array(ar, "ar"), None, threads)
    if axis is not None:
        axis = normalize_axis_index(integer(axis, "axis"), len(keys.shape))
    if axis is None or len(keys.shape) == 1:
        found = _distinct_of(keys, wanted, equal_nan)
        is_whole = keys.is_own_column() and found.keys.size >= found.firsts.size
        distinct = found.keys if is_whole else keys.arrays[0][found.firsts]
        inverse = found.inverse.reshape(keys.shape) if return_inverse else found.inverse
    else:
        found = _distinct_of(_slices_as_keys(keys, axis), wanted, equal_nan)
        distinct, inverse = (
            keys.arrays[0].reshape(keys.shape).take(found.firsts, axis),
            found.inverse,
        )
    extras = zip((found.firsts, inverse, found.counts), wanted, strict=True)
    return (distinct, *(each for each, asked in extras if asked)) if any(wanted) else distinct


def _among(column: Column, members: np.ndarray, threads: int) -> np.ndarray:
    found = np.zeros(column[0].size, np.bool_)
    if members.size:
        look_up(column[0], members, column[1], found, threads)
    return found


def _numbers_among(keys: Keys, candidates: np.ndarray) -> np.ndarray:
    """Only the candidates that the keys' dtype holds exactly can match."""
    near, leans = rounded(candidates, keys.columns[0][0].dtype, False, "numpy", "test_elements")
    with np.errstate(invalid="ignore"):
        matches = (leans == 0) & (near == near)
    return _among(keys.columns[0], near if matches.all() else near[matches], keys.threads)


def _others_among(keys: Any, candidates: Any, threads: int) -> np.ndarray:
    try:
        ours, theirs = shared_columns(keys, candidates, False, "numpy", threads)
    except TypeError as error:
        raise TypeError(f"test_elements must be keys that compare with element: {error}") from None
    if len(ours) == 1:
        found = _among(ours[0], theirs[0][0], threads)
    else:
        joined = tuple(
            (np.append(a, b), order) for (a, order), (b, _) in zip(ours, theirs, strict=True)
        )
        numbers = distinct_of_columns(joined, (False, True, False), threads).inverse
        found = _among((numbers[: keys.size], UNSIGNED), numbers[keys.size :], threads)
    missing = np.zeros(keys.size, np.bool_)
    for bits, order in ours:
        if order.nan_limit:
            mark_nans(bits, order, missing)
    return found & ~missing


@operation(warm_up=lambda call, keys: call(keys, keys.ravel()[:9]))
def isin(
    element: ArrayLike,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
    threads: int | None = None,
) -> NDArray[np.bool_]:
    """As `np.isin`: whether each key equals one of `test_elements`. Comparisons are exact.

    Parameters
    ----------
    element : array_like
        Keys of any key type. The result has their shape. NaN, NaT and nulls match nothing.
    test_elements : array_like or set
        What to look for, in any dtype or time unit.
    assume_unique : bool
        Has no effect.
    invert : bool
        Whether to mark the keys that match nothing instead.
    kind : None, "sort" or "table"
        Has no effect.
    $threads

    Examples
    --------
    >>> isin([2**53, 2**53 + 1, 5], [2.0**53, 5.5])
    array([ True, False, False])
    """
    if kind is not None:
        choice(kind, "kind", ("sort", "table"))
    if isinstance(test_elements, set | frozenset):
        test_elements = list(test_elements)
    keys, candidates = (
        read_queries(element, "element"),
        read_queries(test_elements, "test_elements"),
    )
    check_zones((element, keys), (test_elements, candidates), "test_elements")
    limit = thread_limit(threads)
    if not keys.size or not candidates.size:
        found = np.zeros(keys.size, np.bool_)
    elif is_plain(keys) and can_round(candidates):
        found = _numbers_among(Keys(keys, None, False, "numpy", None, limit), candidates)
    elif is_plain(candidates) and can_round(keys):
        near, leans = rounded(keys, candidates.dtype.newbyteorder("="), False, "numpy", "element")
        found = _numbers_among(Keys(near, None, False, "numpy", None, limit), candidates) & (
            leans == 0
        )
    elif can_round(keys) and can_round(candidates):  # Python's own numbers and times hash exactly.
        members = {each for each in candidates.flat if each == each}
        found = np.fromiter((each in members for each in keys.flat), np.bool_, keys.size)
    else:
        found = _others_among(keys, candidates, limit)
    return (np.logical_not(found, found) if invert else found).reshape(keys.shape)
