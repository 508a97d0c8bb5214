"""The arguments of medians and quantiles: the axes that they reduce, `q`, `weights` and `out`."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from kvsort._containers import as_array


class Reduction(NamedTuple):
    shape: tuple[int, ...]  # Of the keys.
    axes: tuple[int, ...]  # In the order given.

    def kept(self, keepdims: bool = False) -> tuple[int, ...]:
        each = enumerate(self.shape)
        return tuple(
            1 if at in self.axes else n for at, n in each if keepdims or at not in self.axes
        )

    def as_rows(self, array: np.ndarray) -> np.ndarray:
        """A block `[outer, length, stride]`. Adjacent axes need no copy."""
        axes = sorted(self.axes)
        length = math.prod(self.shape[axis] for axis in axes)
        if axes and axes[-1] - axes[0] < len(axes):
            outer, stride = self.shape[: axes[0]], self.shape[axes[-1] + 1 :]
            return array.reshape(math.prod(outer), length, math.prod(stride))
        moved = np.moveaxis(array, axes, range(-len(axes), 0))
        return moved.reshape(math.prod(self.kept()), length, 1)


def read_axes(shape: tuple[int, ...], axis: Any) -> Reduction:
    if axis is None:
        return Reduction(shape, tuple(range(len(shape))))
    try:
        return Reduction(shape, normalize_axis_tuple(axis, len(shape), "axis"))
    except TypeError:
        raise TypeError(f"axis must be an integer, a tuple of them or None, not {axis!r}") from None


def _real_array(value: Any, name: str) -> np.ndarray:
    array = as_array(value, name)
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        raise TypeError(f"{name} must be real numbers of up to 64 bits, not {array.dtype}")
    return array


def read_q(q: Any, whole: int = 1) -> np.ndarray:
    given = _real_array(q, "q")
    if given.ndim > 2:
        raise ValueError(f"q must be a number or a sequence of them, not of shape {given.shape}")
    outside = given[~((given >= 0) & (given <= whole))]
    if outside.size:
        raise ValueError(f"q must be in the range [0, {whole}], not {outside[0]}")
    return given


def read_weights(weights: Any, reduction: Reduction, has_axis: bool) -> np.ndarray:
    """As float64, in the shape of the keys."""
    given, (shape, axes) = _real_array(weights, "weights"), reduction
    if given.shape != shape:
        along = tuple(shape[axis] for axis in axes)
        if not has_axis:
            raise TypeError(f"weights of shape {given.shape} need an axis, since a has {shape}")
        if given.shape != along:
            raise ValueError(f"weights must have the shape {shape} or {along}, not {given.shape}")
        spread = given.reshape(along + (1,) * (len(shape) - len(axes)))
        given = np.moveaxis(spread, range(len(axes)), axes)
    if (given < 0).any():
        raise ValueError(f"weights must be non-negative, but one is {given[given < 0][0]}")
    return np.broadcast_to(given.astype(np.float64, copy=False), shape)


def check_out(out: Any, shape: tuple[int, ...]) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if out.shape != shape:
        raise ValueError(f"out must have the result's shape, {shape}, not {out.shape}")
    if not out.flags.writeable:
        raise ValueError("out must be writable, but is read-only")
