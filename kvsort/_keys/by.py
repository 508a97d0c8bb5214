"""The argument `by`: a label for each place along an axis, which turns groups into segments."""

import math

import numpy as np

from kvsort._grouping.distinct import labelled
from kvsort._grouping.scatter import (
    GATHER_ITEMS,
    SCATTER_ITEMS,
    SCATTER_POSITIONS,
    cursors_for,
    move_by_label,
)
from kvsort._jit.dialect.absence import is_present
from kvsort._keys.keys import Keys
from kvsort._sort.layout import Rows


class Grouping:
    """A *grouped* array is flat. It has each line along the axis in turn, group after group."""

    def __init__(self, by: object, length: int, offsets: object, threads: int) -> None:
        if offsets is not None:
            raise TypeError("by cannot go with offsets: pass one or the other")
        self._by = Keys(by, None, False, "numpy", None, threads, name="by")
        if self._by.shape != (length,):
            raise ValueError(
                f"by must be 1-D, with a label for each of the {length} places along the axis, "
                f"not of shape {self._by.shape}"
            )
        self._labels, distinct = labelled(self._by.encoded, threads)
        self._firsts, self.count = distinct.firsts, distinct.firsts.size
        self._cursors, self._offsets = cursors_for(self._labels, self.count, threads)

    @classmethod
    def of_keys(cls, by: object, keys: Keys) -> "Grouping":
        rows = keys.layout.rows
        return cls(
            by, rows.length, rows.offsets if is_present(rows.offsets) else None, keys.threads
        )

    def keys(self) -> object:
        return self._by.like_given(self._by.items(self._firsts))

    def rows(self, size: int) -> Rows:
        """The segments of a grouped array of that size."""
        length = self._labels.size
        starts = self._offsets[:-1] + np.arange(0, size, length or 1)[:, None]
        return Rows(size, 1, np.append(starts, size).view(np.uint64))

    def _move(self, move: int, rows: np.ndarray, grouped: np.ndarray) -> None:
        chunks = len(self._cursors)
        move_by_label.in_parallel(
            chunks, chunks, self._labels, chunks, self._cursors.copy(), move, rows, grouped
        )

    def positions(self) -> np.ndarray:
        """The labels' stable argsort."""
        positions = np.empty(self._labels.size, np.int64)
        self._move(SCATTER_POSITIONS, positions, positions)
        return positions

    def gathered(self, array: np.ndarray, axis: int) -> np.ndarray:
        """An array of numbers in grouped order."""
        if array.size != self._labels.size:
            return np.moveaxis(array, axis, -1).take(self.positions(), -1).reshape(-1)
        grouped = np.empty(array.size, array.dtype)
        self._move(SCATTER_ITEMS, array.ravel(), grouped)
        return grouped

    def restored(self, grouped: np.ndarray, shape: tuple[int, ...], axis: int) -> np.ndarray:
        """Undo `gathered`."""
        result = np.empty(shape, grouped.dtype)
        if math.prod(shape) == self._labels.size:
            self._move(GATHER_ITEMS, result, grouped)
        else:
            lines = np.moveaxis(result, axis, -1)
            lines[..., self.positions()] = grouped.reshape(lines.shape)
        return result
