"""The argument `by`: a label for each place along an axis, which turns groups into segments."""

import functools
import math

import numpy as np

from kvsort._containers import as_columns
from kvsort._containers._indexes import check_indexes
from kvsort._encoding.nulls import NO_NULLS
from kvsort._encoding.rules import UNSIGNED
from kvsort._grouping.labels import first_positions, labels_of
from kvsort._grouping.runs import first_of_runs
from kvsort._grouping.scatter import (
    GATHER_ITEMS,
    SCATTER_ITEMS,
    SCATTER_POSITIONS,
    cursors_for,
    move_by_label,
)
from kvsort._jit.dialect.absence import is_present
from kvsort._keys.forms import is_several
from kvsort._keys.keys import Keys
from kvsort._sort.layout import NO_POSITIONS, Rows


class Grouping:
    """A *grouped* array is flat. It has each line along the axis in turn, group after group."""

    def __init__(self, by: object, length: int, offsets: object, threads: int) -> None:
        if offsets is not None:
            raise TypeError("by cannot go with offsets: pass one or the other")
        self._threads = threads
        if isinstance(by, list) and is_several(tuple(by[:1])):
            raise ValueError(
                "by must be 1-D, but is a list of sequences: to group by several columns, pass a "
                "tuple of them, or a frame"
            )
        self._by = Keys(as_columns(by, "by") or by, None, False, "numpy", None, threads, name="by")
        if self._by.shape != (length,):
            raise ValueError(
                f"by must be 1-D, with a label for each of the {length} places along the axis, "
                f"not of shape {self._by.shape}: pass the column itself, or a tuple of several"
            )
        self.labels, self.bound = labels_of(self._by.encoded, threads)

    @functools.cached_property
    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        """The cursors of a scatter, and the offsets of the groups that have any rows."""
        cursors, offsets = cursors_for(self.labels, self.bound, self._threads)
        return cursors, offsets[: first_of_runs(offsets, UNSIGNED, NO_POSITIONS)]

    @property
    def count(self) -> int:
        return self._places[1].size - 1

    @classmethod
    def of_keys(cls, by: object, keys: Keys) -> "Grouping":
        check_indexes(keys.given | {"by": by}, keys.layout.axis)
        rows = keys.layout.rows
        return cls(
            by, rows.length, rows.offsets if is_present(rows.offsets) else None, keys.threads
        )

    def _firsts(self) -> np.ndarray:
        return first_positions(self.labels, NO_NULLS, self.bound, self.count)

    def keys(self) -> object:
        return self._by.like_given(self._by.take(self._firsts()))

    def name(self, group: int) -> str:
        """What an error calls it."""
        labels = self._by.items(self._firsts()[group : group + 1])
        return f"the group {', '.join(str(label[0]) for label in labels)}"

    def rows(self, size: int) -> Rows:
        """The segments of a grouped array of that size."""
        length, offsets = self.labels.size, self._places[1]
        if size != length:
            offsets = np.append(offsets[:-1] + np.arange(0, size, length or 1)[:, None], size)
        return Rows(size, 1, offsets.view(np.uint64))

    def _move(self, move: int, rows: np.ndarray, grouped: np.ndarray) -> None:
        cursors = self._places[0].copy()
        chunks = len(cursors)
        move_by_label.in_parallel(chunks, chunks, self.labels, chunks, cursors, move, rows, grouped)

    def positions(self) -> np.ndarray:
        """The labels' stable argsort."""
        positions = np.empty(self.labels.size, np.int64)
        self._move(SCATTER_POSITIONS, positions, positions)
        return positions

    def gathered(self, array: np.ndarray, axis: int) -> np.ndarray:
        """An array of numbers in grouped order."""
        if self.count == 1:
            return np.moveaxis(array, axis, -1).ravel()
        if array.size != self.labels.size:
            return np.moveaxis(array, axis, -1).take(self.positions(), -1).reshape(-1)
        grouped = np.empty(array.size, array.dtype)
        self._move(SCATTER_ITEMS, array.ravel(), grouped)
        return grouped

    def restored(self, grouped: np.ndarray, shape: tuple[int, ...], axis: int) -> np.ndarray:
        """Undo `gathered`."""
        result = np.empty(shape, grouped.dtype)
        if math.prod(shape) == self.labels.size:
            self._move(GATHER_ITEMS, result, grouped)
        else:
            lines = np.moveaxis(result, axis, -1)
            lines[..., self.positions()] = grouped.reshape(lines.shape)
        return result
