"""A call's keys and the options that go with them: checked, flattened and encoded."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kvsort._args.adapters import as_column
from kvsort._args.encoders import Direction, encode, encoder_for
from kvsort._args.foreign import (
    Categories,
    Foreign,
    has_numbers,
    is_masked,
    materialized,
    nulls_as_nan,
)
from kvsort._args.forms import is_several
from kvsort._args.layout import Layout, read_layout, with_contiguous_rows
from kvsort._args.options import ORDERINGS, choice, directions, flag, thread_limit
from kvsort._args.shared import shared_columns as shared_columns
from kvsort._encoding.codes import mark_nans
from kvsort._encoding.rules import Column, Columns
from kvsort._sort.dispatch import MIN_KEYS_PER_THREAD


def key_array(keys: Any, name: str) -> Any:
    """An ndarray, masked if it was or has integers or bools with nulls, or a `Foreign` column."""
    if type(keys) is np.ndarray:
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
        contiguous_rows: bool = False,
    ) -> None:
        choice(ordering, "ordering", ORDERINGS)
        self.several = several = primary < 0 or (type(keys) is not np.ndarray and is_several(keys))
        if several:
            arrays = [key_array(each, f"keys[{number}]") for number, each in enumerate(keys)]
            check_same_shapes(arrays)
            first, each_descending = arrays[0], directions(descending, len(arrays))
            if primary < 0:
                arrays, each_descending = arrays[::-1], each_descending[::-1]
        else:
            first, descending = key_array(keys, "keys"), flag(descending, "descending")
        layout = read_layout(first, axis, offsets)
        self.layout = layout = with_contiguous_rows(layout) if contiguous_rows else layout
        self.shape = first.shape
        # Finding how many CPUs there are takes as long as sorting a few hundred keys.
        is_small = threads is None and first.size < MIN_KEYS_PER_THREAD
        self.threads = 1 if is_small else thread_limit(threads)
        if not several and type(first) is np.ndarray:
            flat: Any = first.ravel() if first.ndim == 1 else layout.flat(first, first.ndim)
            self._flat = [flat]
            self.columns = encoder_for(flat.dtype, descending, ordering, "keys")(flat, self.threads)
            return
        if not several:
            arrays, each_descending = [first], [descending]
        self._flat = []
        columns: list[Column] = []
        for array, down in zip(arrays, each_descending, strict=True):
            flat = array if isinstance(array, Foreign) else layout.flat(array, first.ndim)
            self._flat.append(flat)
            if type(flat) is np.ndarray:
                columns += encoder_for(flat.dtype, down, ordering, "keys")(flat, self.threads)
            else:
                columns += encode(flat, Direction(down, ordering, "keys"), self.threads)
        self.columns = tuple(columns)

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
