"""From an array's shape, an axis and offsets to flat rows, and back."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from kvsort._containers import as_array
from kvsort._jit.declare import compiled_as, driver
from kvsort._jit.dialect.checks import check
from kvsort._keys.options import integer
from kvsort._sort.layout import NO_OFFSETS, Rows

# Working a layout out takes longer than sorting a hundred keys, and loops repeat their shapes.
_CACHED_LAYOUTS = 1024


class Layout(NamedTuple):
    shape: tuple[int, ...]  # Of the results.
    axis: int
    rows: Rows
    # The axes in the order that flat memory has them, outermost first. Empty for C's order.
    transposed: tuple[int, ...] = ()

    def flat(self, array: np.ndarray, ndim: int) -> np.ndarray:
        """A C-contiguous array with its first `ndim` dimensions, those of the keys, made one."""
        if self.transposed:
            array = array.transpose(*self.transposed, *range(ndim, array.ndim))
        if array.ndim == ndim:
            return array.ravel()
        return array.ravel().reshape(math.prod(array.shape[:ndim]), *array.shape[ndim:])

    def shaped(self, flat: np.ndarray) -> np.ndarray:
        """A view that undoes `flat`."""
        shape, _, _, transposed = self
        if not transposed:
            return flat.reshape(shape if flat.ndim == 1 else shape + flat.shape[1:])
        array = flat.reshape(*map(shape.__getitem__, transposed), *flat.shape[1:])
        back = map(transposed.index, range(len(shape)))
        return array.transpose(*back, *range(len(shape), array.ndim))

    def with_length(self, length: int) -> "Layout":
        """The layout of results that have another length along the axis."""
        shape, axis, _, transposed = self
        return _layout((*shape[:axis], length, *shape[axis + 1 :]), axis, transposed)


@functools.lru_cache(_CACHED_LAYOUTS)
def _layout(shape: tuple[int, ...], axis: int | None, transposed: tuple[int, ...]) -> Layout:
    if axis is None:
        shape, axis = (math.prod(shape),), 0
    elif not -len(shape) <= axis < len(shape):
        raise np.exceptions.AxisError(axis, len(shape))
    axis %= len(shape)
    in_memory = transposed or tuple(range(len(shape)))
    stride = math.prod(shape[inner] for inner in in_memory[in_memory.index(axis) + 1 :])
    return Layout(shape, axis, Rows(shape[axis], stride, NO_OFFSETS), transposed)


@driver
def check_k(k: int, length: int) -> None:
    check(0 <= k <= length, "k must be from 0 to the axis's length", ", {}, not {}", (length, k))


def _first_fall(offsets: np.ndarray) -> int:
    """The place of the first that is below the one before, or 0."""
    return int(np.argmax(np.append(False, offsets[1:] < offsets[:-1])))


@compiled_as(_first_fall)
@driver
def _compiled_first_fall(offsets: np.ndarray) -> int:
    for i in range(1, offsets.size):
        if offsets[i] < offsets[i - 1]:
            return i
    return 0


@driver
def check_offsets(offsets: np.ndarray, length: int) -> None:
    if not offsets.size:
        raise ValueError("offsets must start with 0, but is empty")
    first, last = offsets[0], offsets[-1]
    details, values = ", which is {}, not from {} to {}", (length, first, last)
    check(first == 0 and last == length, "offsets must run from 0 to len(keys)", details, values)
    at = _first_fall(offsets)
    details, fall = (
        ", but offsets[{}] is {} and offsets[{}] is {}",
        (at - 1, offsets[at - 1], at, offsets[at]),
    )
    check(at == 0, "offsets must never fall", details, fall)


def _read_offsets(offsets: Any, shape: tuple[int, ...]) -> np.ndarray:
    given = as_array(offsets, "offsets")
    if len(shape) != 1:
        raise ValueError(f"offsets needs 1-D keys, not keys of shape {shape}")
    if given.ndim != 1 or not given.size:
        raise ValueError(f"offsets must be 1-D and start with 0, not of shape {given.shape}")
    if given.dtype.kind not in "iu":
        raise TypeError(f"offsets must be integers, not {given.dtype}")
    # A private copy, so that what kernels trust is what was checked.
    own = given.copy()
    check_offsets(own, shape[0])
    return own.astype(np.uint64, copy=False)


def layout_of(shape: tuple[int, ...], is_fortran: bool, axis: Any) -> Layout:
    """Keys in Fortran's order are sorted where they lie, and give results in that order."""
    if axis is None:
        return _layout(shape, None, ())
    return _layout(shape, integer(axis, "axis"), tuple(range(len(shape)))[::-1] * is_fortran)


def with_offsets(layout: Layout, offsets: Any, shape: tuple[int, ...]) -> Layout:
    return layout._replace(rows=Rows(layout.rows.length, 1, _read_offsets(offsets, shape)))


def flat_positions(positions: np.ndarray, rows: Rows, k: int) -> np.ndarray:
    """From `k` positions in each row to positions in the flat array."""
    if positions.size <= k:
        return positions
    blocks = positions.reshape(-1, k, rows.stride)
    starts = np.arange(len(blocks))[:, None, None] * rows.length * rows.stride
    return (starts + np.arange(rows.stride) + rows.stride * blocks.astype(np.int64)).ravel()
