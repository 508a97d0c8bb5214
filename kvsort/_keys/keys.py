"""A call's keys and the options that go with them: checked, flattened and encoded."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from kvsort._containers import as_column, as_values
from kvsort._encoding.codes import mark_nans
from kvsort._encoding.rules import Columns
from kvsort._keys.encoders import Direction, Encoder, encode, encoder_for
from kvsort._keys.foreign import (
    Categories,
    Foreign,
    has_numbers,
    is_masked,
    materialized,
    nulls_as_nan,
)
from kvsort._keys.forms import is_several, named_values
from kvsort._keys.layout import Layout, layout_of, with_offsets
from kvsort._keys.options import ORDERINGS, choice, directions, flag, thread_limit
from kvsort._keys.shared import shared_columns as shared_columns
from kvsort._sort.dispatch import MIN_KEYS_PER_THREAD

# Checking a call takes longer than sorting a hundred keys, and loops repeat their calls.
_CACHED_CALLS = 1024


def key_array(keys: Any, name: str) -> Any:
    """An ndarray, masked if it was or has integers or bools with nulls, or a `Foreign` column."""
    if type(keys) is ndarray or isinstance(keys, Foreign):
        return keys
    column = as_column(keys, name)
    if isinstance(column, Foreign):
        # Outside tables, categories of numbers go by value, whatever order they declare.
        by_value = isinstance(column.source, Categories) and has_numbers(column.source.values)
        return column.array() if by_value else column
    return column if is_masked(keys) else nulls_as_nan(column)


def check_same_shapes(arrays: Sequence[Any]) -> None:
    for array in arrays:
        if array.shape != arrays[0].shape:
            shapes = ", ".join(str(array.shape) for array in arrays)
            raise ValueError(f"the arrays in keys must all have one shape, not {shapes}")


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


@functools.lru_cache(_CACHED_CALLS, typed=True)
def _plan(
    dtype: np.dtype,
    shape: tuple[int, ...],
    is_fortran: bool,
    axis: Any,
    descending: Any,
    ordering: Any,
    threads: Any,
) -> tuple[Layout, Encoder, bool]:
    """Check the options, and find the layout, the encoder, and whether one thread will do."""
    choice(ordering, "ordering", ORDERINGS)
    encoder = encoder_for(dtype, flag(descending, "descending"), ordering, "keys")
    thread_limit(threads)
    is_alone = threads == 1 or math.prod(shape) < MIN_KEYS_PER_THREAD
    return layout_of(shape, is_fortran, axis), encoder, is_alone


class Keys:
    """What every operation starts from. `primary=-1` reads any sequence as `lexsort` does."""

    __slots__ = ("_flat", "columns", "layout", "several", "shape", "threads")

    _flat: list[Any]
    columns: Columns  # What the arrays are ordered by.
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
    ) -> None:
        self.several = several = primary < 0 or (type(keys) is not ndarray and is_several(keys))
        if several:
            given, each = keys, directions(descending, len(keys))
            keys, descending = given[primary], each[primary]
        if type(keys) is not ndarray:
            keys = key_array(keys, f"keys[{primary % len(given)}]" if several else "keys")
        self.shape = shape = keys.shape
        dtype, is_fortran = keys.dtype, len(shape) > 1 and keys.flags.fnc
        try:
            plan = _plan(dtype, shape, is_fortran, axis, descending, ordering, threads)
        except TypeError:  # Perhaps only because an option cannot be hashed.
            plan = None
        if plan is None:
            plan = _plan.__wrapped__(dtype, shape, is_fortran, axis, descending, ordering, threads)
        layout, encoder, is_alone = plan
        self.layout = layout if offsets is None else with_offsets(layout, offsets, shape)
        self.threads = threads = 1 if is_alone else thread_limit(threads)
        if type(keys) is ndarray:
            flat = layout.flat(keys, len(shape)) if is_fortran else keys.ravel()
            self._flat, self.columns = [flat], encoder(flat, threads)
        else:
            self._flat, self.columns = [], ()
            self._add(keys, descending, ordering)
        if several:
            for at in range(len(given) - 2, -1, -1) if primary else range(1, len(given)):
                keys = given[at]
                if type(keys) is not ndarray:
                    keys = key_array(keys, f"keys[{at}]")
                if keys.shape != shape:
                    check_same_shapes([key_array(array, "keys") for array in given])
                self._add(keys, each[at], ordering)

    def _add(self, keys: Any, descending: bool, ordering: str) -> None:
        if type(keys) is ndarray:
            flat: Any = self.layout.flat(keys, keys.ndim) if keys.ndim > 1 else keys.ravel()
            columns = encoder_for(flat.dtype, descending, ordering, "keys")(flat, self.threads)
        else:
            flat = keys if type(keys) is Foreign else self.layout.flat(keys, len(self.shape))
            columns = encode(flat, Direction(descending, ordering, "keys"), self.threads)
        self._flat.append(flat)
        self.columns += columns

    @property
    def arrays(self) -> list[np.ndarray]:
        """Flat, and perhaps masked. Results are made of their items."""
        self._flat = list(map(materialized, self._flat))
        return self._flat

    def is_own_column(self) -> bool:
        """Whether the keys that a driver writes are the result, with no need to fetch them."""
        return len(self.columns) == 1 and self.columns[0][0] is self._flat[0]

    def missing(self) -> np.ndarray | None:
        """Which keys are NaN, NaT or null, in any of their columns. None if there are none."""
        marks = np.zeros(self.columns[0][0].size, np.bool_)
        for bits, order in self.columns:
            if order.nan_limit:  # True is one class of many patterns, but is not missing.
                mark_nans(bits, order, marks)
        return marks if marks.any() else None

    def like_given(self, results: Sequence[np.ndarray]) -> Any:
        return tuple(results) if self.several else results[0]
