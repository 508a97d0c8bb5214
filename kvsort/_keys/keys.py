"""A call's keys and the options that go with them: checked, flattened and encoded."""

import functools
import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from numpy import ndarray

from kvsort._columns.arrays import column_of
from kvsort._columns.column import (
    ALL,
    Categories,
    Column,
    Decimals,
    Numbers,
    Positions,
    Scalars,
    by_value,
)
from kvsort._columns.encode import ASCENDING, Direction, encode, mark_missing, numbered
from kvsort._containers import as_keys, as_values
from kvsort._encoding.rules import KeyArray, KeyArrays, KeyOrder, is_number, key_order
from kvsort._grouping.distinct import labelled
from kvsort._jit.thread_counts import MIN_KEYS_PER_THREAD
from kvsort._keys.forms import is_several, named_values
from kvsort._keys.layout import Layout, layout_of, with_offsets
from kvsort._keys.options import CACHED_CALLS, ORDERINGS, choice, directions, flag, thread_limit
from kvsort._sort.layout import Rows
from kvsort._sort.take import items_at

BarePlan = tuple[KeyOrder, Rows]
_NO_DTYPE = np.dtype(object)


def read_keys(keys: object, name: str) -> ndarray | Column:
    """A column, or an array if that says as much. Categories of numbers become those numbers."""
    found = as_keys(keys, name)
    if not isinstance(found, Column):
        return found
    column = by_value(found)
    if isinstance(column, Numbers) and column.nulls is column.source is None:
        says_more = column.is_zoned is not None or column.meaning
        return column if says_more else column.values.reshape(column.shape)
    return column


def as_real(column: Column) -> Column:
    """To interpolate between: categories by value, and decimals as the nearest float64."""
    if isinstance(column, Categories):
        column = column.expanded()
    if isinstance(column, Decimals):
        return column.as_floats()
    if isinstance(column, Scalars) and Decimal in map(type, column.values):
        return Numbers(shape=column.shape, values=column.values.astype(float), nulls=column.nulls)
    return column


def threads_for_keys(threads: Any, key_count: int) -> int:
    """As `thread_limit`. Counting the CPUs takes longer than a few keys do, so it is left out."""
    return 1 if threads is None and key_count < MIN_KEYS_PER_THREAD else thread_limit(threads)


def check_same_shapes(arrays: Sequence[Any], name: str = "keys") -> None:
    for array in arrays:
        if array.shape != arrays[0].shape:
            shapes = ", ".join(str(array.shape) for array in arrays)
            raise ValueError(f"the arrays in {name} must all have one shape, not {shapes}")


def check_value_shape(values: Any, name: str, shape: tuple[int, ...]) -> None:
    if values.shape[: len(shape)] != shape:
        raise ValueError(
            f"the shape of {name} must begin with that of the keys, {shape}, but is {values.shape}"
        )


def read_values(values: Any, shape: tuple[int, ...]) -> list[np.ndarray]:
    if type(values) is ndarray and values.shape == shape:
        return [values]
    arrays = {name: as_values(given, name) for name, given in named_values(values).items()}
    for name, array in arrays.items():
        check_value_shape(array, name, shape)
    return [*arrays.values()]


@functools.lru_cache(CACHED_CALLS)
def plain_order(dtype: np.dtype, descending: bool, ordering: str) -> KeyOrder | None:
    """The rules for an array that kernels can take as it is, or None."""
    return key_order(dtype, descending, ordering) if is_number(dtype) and dtype.isnative else None


@functools.lru_cache(CACHED_CALLS, typed=True)
def _plan(
    dtype: np.dtype,
    shape: tuple[int, ...],
    is_fortran: bool,
    axis: Any,
    descending: Any,
    ordering: Any,
    threads: Any,
) -> tuple[Layout, KeyOrder | None, bool]:
    """Check the options, and find the layout, the `plain_order`, and whether one thread will do."""
    choice(ordering, "ordering", ORDERINGS)
    order = plain_order(dtype, flag(descending, "descending"), ordering)
    thread_limit(threads)
    is_alone = threads == 1 or math.prod(shape) < MIN_KEYS_PER_THREAD
    return layout_of(shape, is_fortran, axis), order, is_alone


def bare_plan(
    keys: ndarray, axis: Any, descending: Any, ordering: Any, threads: Any
) -> BarePlan | None:
    """None unless one thread takes these numbers in C's order, and results have their shape."""
    shape = keys.shape
    if axis is None or (len(shape) > 1 and keys.flags.fnc):
        return None
    try:
        layout, order, is_alone = _plan(
            keys.dtype, shape, False, axis, descending, ordering, threads
        )
    except TypeError:  # `Keys` tells a wrong option from one that only cannot be hashed.
        return None
    return (order, layout.rows) if order and is_alone else None


def _is_plain(keys: ndarray | Column) -> bool:
    if isinstance(keys, Numbers):
        return keys.nulls is keys.source is None and keys.values.dtype.isnative
    return type(keys) is ndarray


class Keys:
    """What every operation starts from. `primary=-1` reads any sequence as `lexsort` does.

    Plain arrays of numbers are sorted as they are. Any other key is a column, which is encoded only
    if the operation asks for `encoded`.
    """

    __slots__ = ("_encoded", "_parts", "is_plain", "layout", "several", "shape", "threads")

    _parts: list[tuple[ndarray | Column, bool, str]]  # Each flat, with its direction.
    _encoded: KeyArrays  # Empty until it is needed.
    is_plain: bool  # Whether the keys that a sort writes are the result, with none to fetch.
    layout: Layout
    several: bool
    shape: tuple[int, ...]  # As given.
    threads: int

    def __init__(
        self,
        keys: Any,
        axis: Any,
        descending: Any,
        ordering: Any,
        offsets: Any,
        threads: Any,
        primary: int = 0,
        name: str = "keys",
    ) -> None:
        self.several = several = primary < 0 or (type(keys) is not ndarray and is_several(keys))
        if several:
            given, each = keys, directions(descending, len(keys))
            keys, descending = given[primary], each[primary]
        if type(keys) is not ndarray:
            keys = read_keys(keys, f"{name}[{primary % len(given)}]" if several else name)
        self.shape = shape = keys.shape
        dtype = keys.dtype if type(keys) is ndarray else _NO_DTYPE
        is_fortran = len(shape) > 1 and isinstance(keys, ndarray) and keys.flags.fnc
        try:
            plan = _plan(dtype, shape, is_fortran, axis, descending, ordering, threads)
        except TypeError:  # Perhaps only because an option cannot be hashed.
            plan = None
        if plan is None:
            plan = _plan.__wrapped__(dtype, shape, is_fortran, axis, descending, ordering, threads)
        layout, order, is_alone = plan
        self.layout = layout if offsets is None else with_offsets(layout, offsets, shape)
        self.threads = 1 if is_alone else thread_limit(threads)
        if order and not several:  # The usual call, which must take few steps.
            flat = layout.flat(keys, len(shape)) if is_fortran else keys.ravel()
            self._parts, self._encoded = [(flat, descending, ordering)], ((flat, order),)
            self.is_plain = True
            return
        self._parts, plain = [], []
        for at in range(len(given))[:: primary or 1] if several else [0]:
            if self._parts:
                keys, descending = given[at], each[at]
                keys = keys if type(keys) is ndarray else read_keys(keys, f"{name}[{at}]")
                if keys.shape != shape:
                    check_same_shapes([keys, self] if primary else [self, keys], name)
            if type(keys) is ndarray and (order := plain_order(keys.dtype, descending, ordering)):
                keys = layout.flat(keys, len(shape)) if layout.transposed else keys.ravel()
                plain.append((keys, order))
            else:
                keys = self._flat_column(keys, name)
            self._parts.append((keys, descending, ordering))
        self._encoded = tuple(plain) if len(plain) == len(self._parts) else ()
        self.is_plain = len(self._parts) == 1 and _is_plain(keys)

    def _flat_column(self, keys: ndarray | Column, name: str) -> Column:
        if not isinstance(keys, Column):
            return column_of(
                self.layout.flat(keys, keys.ndim) if keys.ndim > 1 else keys.ravel(), name
            )
        if not self.layout.transposed:
            return keys
        positions = np.arange(keys.size).reshape(keys.shape)
        return keys.take(self.layout.flat(positions, positions.ndim))

    @property
    def encoded(self) -> KeyArrays:
        if not self._encoded:
            arrays: list[Any] = []
            for keys, descending, ordering in self._parts:
                if isinstance(keys, Column):
                    arrays += encode(keys, Direction(descending, ordering), self.threads)
                else:
                    arrays.append((keys, plain_order(keys.dtype, descending, ordering)))
            self._encoded = tuple(arrays)
        return self._encoded

    @encoded.setter
    def encoded(self, arrays: KeyArrays) -> None:
        """The frameworks put in orderings of their own."""
        self._encoded = arrays

    @property
    def directions(self) -> list[Direction]:
        return [Direction(descending, ordering) for _, descending, ordering in self._parts]

    @property
    def columns(self) -> list[Column]:
        return [column_of(keys, "keys") for keys, _, _ in self._parts]

    def items(self, positions: Positions = ALL) -> list[ndarray]:
        """For each array of the key, its items at some flat positions, as results hold them."""
        return [
            keys.items(positions)
            if isinstance(keys, Column)
            else items_at(keys, positions, self.threads)
            for keys, _, _ in self._parts
        ]

    def like_given(self, results: Sequence[ndarray]) -> Any:
        return tuple(results) if self.several else results[0]

    def require_vector(self, name: str) -> None:
        if len(self.shape) != 1:
            raise ValueError(f"{name} must be 1-D, not of shape {self.shape}: ravel them first")

    def as_one_array(self, marks_missing: bool = False) -> KeyArray:
        """One array that sorts as the keys do. `marks_missing` makes NaN of a key with a NaN."""
        if len(self.encoded) == 1:
            return self.encoded[0]
        labels, distinct = labelled(self.encoded, self.threads)
        labels += 1
        if marks_missing and (missing := mark_missing(self.encoded)) is not None:
            labels[missing] = distinct.counts.size + 1
        return numbered(labels, distinct.counts.size, ASCENDING)
