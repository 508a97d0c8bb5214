"""`searchsorted`."""

import datetime
import functools
from typing import Any, Literal

import numpy as np
from numba import types
from numpy.typing import ArrayLike

from kvsort._api.narrowing import BAD_SORTER, Sought, narrow_by
from kvsort._api.operation import AnyKeys, Descending, Indices, Ordering, operation
from kvsort._containers import as_array
from kvsort._encoding.rules import KeyOrder, is_number, key_order
from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.declare import driver
from kvsort._jit.dialect.arrays import bits_of_array, empty
from kvsort._jit.dialect.moves import with_any_stride
from kvsort._keys.forms import is_several, named
from kvsort._keys.keys import check_same_shapes, key_array
from kvsort._keys.options import ORDERINGS, choice, directions, flag, thread_limit
from kvsort._keys.queries import can_round, check_zones, read_queries, round_one
from kvsort._keys.stand_ins import is_plain
from kvsort._njit.checks import require, require_vector
from kvsort._njit.forms import as_flat, order_of, rounded_to, shape_of, shaped
from kvsort._ops.search import place_queries, whole_ranges
from kvsort._sort.layout import NO_POSITIONS
from kvsort._sort.search import Lying, search_one

# These take less time than finding how many CPUs there are would save.
FEW_QUERIES = 4096
_SIDES = ("left", "right")
_SCALARS = frozenset(
    {int, float, bool, datetime.date, datetime.datetime, datetime.timedelta}
    | {np.dtype(code).type for code in "?bBhHiIlLqQefdM"}
)


@driver
def _searchsorted(
    sorted_keys: np.ndarray, queries: Any, side: int, sorter: Any, descending: bool, ordering: int
) -> Any:
    if sorter is None:
        positions = empty(0, np.uint64)
    else:
        if sorter.size != sorted_keys.size:
            raise ValueError("sorter must be as long as sorted_keys")
        positions = bits_of_array(as_flat(sorter))
    keys, order = with_any_stride(sorted_keys), order_of(sorted_keys, descending, ordering != 0)
    near, leans = rounded_to(keys, as_flat(queries), descending, ordering == 0)
    among = Lying(bits_of_array(keys), sorted_keys.strides[0], False, positions)
    sought = bits_of_array(near), -leans if descending else leans
    places = place_queries(among, order, sought, side == 1, 1)
    if positions.size and (places < 0).any():
        raise ValueError(BAD_SORTER)
    return shaped(places, shape_of(queries))


def _compiled_form(kinds: Kinds) -> Any:
    require_vector(kinds, "sorted_keys")
    keys, queries, sorter = kinds["sorted_keys"].dtype, kinds["queries"], kinds["sorter"]
    asked = types.unliteral(queries.dtype if isinstance(queries, types.Array) else queries)
    real = types.Integer | types.Float | types.Boolean
    fits = asked == keys or (isinstance(asked, real) and isinstance(keys, real))
    require(fits, "queries", "real numbers beside real keys, or times in the keys' unit", queries)
    if sorter != types.none:
        require_vector(kinds, "sorter")
        require(sorter.dtype in (types.int32, types.int64), "sorter", "int32 or int64", sorter)
    return _searchsorted


def _read_sorter(sorter: Any, length: int) -> np.ndarray:
    """Only the indices that a search meets are checked, so that it stays logarithmic."""
    if sorter is None:
        return NO_POSITIONS
    given = as_array(sorter, "sorter")
    if given.ndim != 1 or (given.dtype.kind not in "iu" and given.size):
        raise TypeError(
            f"sorter must only contain integers, in 1-D, not {given.dtype} {given.shape}"
        )
    if given.size != length:
        raise ValueError(f"sorter must be as long as sorted_keys, {length}, not {given.size}")
    return np.ascontiguousarray(given, np.int32 if given.dtype == np.int32 else np.int64)


def _read_pairs(sorted_keys: Any, queries: Any) -> tuple[list[Any], list[Any]]:
    """The arrays of the keys and of the queries."""
    ours, theirs = {"sorted_keys": sorted_keys}, {"queries": queries}
    if is_several(sorted_keys):
        if not isinstance(queries, tuple) or len(queries) != len(sorted_keys):
            raise TypeError(f"queries must be a tuple of {len(sorted_keys)}, as sorted_keys is")
        ours, theirs = named(sorted_keys, "sorted_keys"), named(queries, "queries")
    keys = [key_array(each, name) for name, each in ours.items()]
    asked = [read_queries(each, name) for name, each in theirs.items()]
    check_same_shapes(keys)
    if keys[0].ndim != 1:
        raise ValueError(f"sorted_keys must be 1-D, not of shape {keys[0].shape}")
    if len(shapes := {array.shape for array in asked}) > 1:
        raise ValueError(f"the arrays in queries must all have one shape, not {sorted(shapes)}")
    for first, second in zip(
        zip(ours.values(), keys, strict=True), zip(theirs.values(), asked, strict=True), strict=True
    ):
        check_zones(first, second, "queries")
    return keys, asked


@functools.cache
def _order_for_scalars(dtype: np.dtype, descending: bool, ordering: str) -> KeyOrder | None:
    return key_order(dtype, descending, ordering) if is_number(dtype) and dtype.isnative else None


def _warm_up(call: Any, keys: np.ndarray) -> None:
    flat = keys.ravel()
    call(flat, flat[0]), call(flat, flat[:2]), call(flat[::2], flat[:2])


@operation(compiled=_searchsorted, by_types=_compiled_form, warm_up=_warm_up)
def searchsorted(
    sorted_keys: AnyKeys,
    queries: Any,
    /,
    side: Literal["left", "right"] = "left",
    sorter: ArrayLike | None = None,
    *,
    descending: Descending = False,
    ordering: Ordering = "total",
    threads: int | None = None,
) -> Indices:
    """As `np.searchsorted`: where each query would go among the keys. Comparisons are exact.

    Parameters
    ----------
    sorted_keys : 1-D array_like, or a tuple of them
        Keys that were sorted with this same `descending` and `ordering`.
    queries : array_like or scalar, or a tuple of them for a compound key
        The keys to place, in any dtype or time unit. The result has their shape.
    side : "left" or "right"
        Whether a query goes before or after the keys that equal it.
    sorter : 1-D array_like of int, optional
        The argsort of keys that are not sorted themselves.
    $descending
    $ordering
    $threads

    Examples
    --------
    >>> searchsorted([5, 3, 3, 1], [3, 0], "right", descending=True)
    array([3, 4])
    """
    right = choice(side, "side", _SIDES) == "right"
    choice(ordering, "ordering", ORDERINGS)
    # One query takes less time than its arguments would to be read as arrays.
    if type(sorted_keys) is np.ndarray and type(queries) in _SCALARS and sorter is None is threads:
        dtype, down = sorted_keys.dtype, flag(descending, "descending")
        order = _order_for_scalars(dtype, down, ordering)
        if order and sorted_keys.ndim == 1:
            near, lean = round_one(queries, dtype, down, ordering, "queries")
            right = (lean > 0) != down if lean else right
            return np.intp(search_one(sorted_keys, sorted_keys.strides[0], order, near, right))  # type: ignore[return-value]
    keys, asked = _read_pairs(sorted_keys, queries)
    downs = (
        directions(descending, len(keys))
        if is_several(sorted_keys)
        else [flag(descending, "descending")]
    )
    positions, count = _read_sorter(sorter, keys[0].size), asked[0].size
    limit = (
        1
        if threads is None and count + keys[0].size * (not is_plain(keys[0])) < FEW_QUERIES
        else thread_limit(threads)
    )
    if len(keys) == 1 and is_plain(keys[0]) and can_round(asked[0]):
        ((among, rules, sought),) = Sought(keys[0], asked[0], downs[0], ordering).columns(
            positions, limit
        )
        places = place_queries(among, rules, sought, right, limit)
    else:
        ranges = whole_ranges(count, keys[0].size)
        for ours, theirs, down in zip(keys, asked, downs, strict=True) if count else ():
            narrow_by(Sought(ours, theirs, down, ordering), positions, ranges, limit)
        places = ranges[count:] if right else ranges[:count]
    if positions.size and (places < 0).any():
        raise ValueError(BAD_SORTER)
    return places.reshape(asked[0].shape)[()]
