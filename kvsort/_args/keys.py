"""A call's keys and the options that go with them: checked, flattened and encoded."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kvsort._args.adapters import as_array
from kvsort._args.forms import is_several
from kvsort._args.layout import Layout, read_layout, with_contiguous_rows
from kvsort._args.options import ORDERINGS, choice, directions, flag, thread_limit
from kvsort._encoding.encoders import encoder_for
from kvsort._encoding.rules import Column, Columns
from kvsort._sort.dispatch import MIN_KEYS_PER_THREAD


def key_array(keys: Any, name: str) -> np.ndarray:
    if type(keys) is np.ndarray:
        return keys
    if getattr(getattr(keys, "dtype", None), "tz", None):
        keys = keys.to_numpy(keys.dtype.base)  # pandas' times in a zone: UTC, rather than objects.
    return as_array(keys, name)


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

    __slots__ = ("arrays", "columns", "layout", "several", "shape", "threads")

    arrays: list[np.ndarray]  # Flat. Sorted keys are made of their items.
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
        if several:
            self.arrays = [layout.flat(array, first.ndim) for array in arrays]
            columns: list[Column] = []
            for flat, down in zip(self.arrays, each_descending, strict=True):
                columns += encoder_for(flat.dtype, down, ordering, "keys")(flat)
            self.columns = tuple(columns)
        else:
            encode = encoder_for(first.dtype, descending, ordering, "keys")
            self.arrays = [layout.flat(first, first.ndim)]
            self.columns = encode(self.arrays[0])

    def is_own_column(self) -> bool:
        """Whether the keys that a driver writes are the result, with no need to fetch them."""
        return len(self.columns) == 1 and self.columns[0][0] is self.arrays[0]

    def like_given(self, results: Sequence[np.ndarray]) -> Any:
        return tuple(results) if self.several else results[0]
