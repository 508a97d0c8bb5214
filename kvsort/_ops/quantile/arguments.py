"""The arguments of medians and quantiles: the axes that they reduce, `q`, `weights` and `out`."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from kvsort._containers import as_array, refuse_losses
from kvsort._keys.options import choice
from kvsort._ops.quantile.definition import INVERTED, LINEAR, MEDIAN, METHODS, NEAREST

# A larger slab of a view leaves the cache, and a smaller one spends more of its time in Python.
KEYS_IN_SLAB = 1 << 19
# NumPy copies longer runs of a view in less time than a transposition takes.
_MAX_SHORT_RUN = 10


class Request(NamedTuple):
    q: np.ndarray
    method: int
    skips_nan: bool
    is_weak: bool  # Whether `q` was one of Python's numbers, which leave the keys' dtype alone.
    weights: object = None
    nan_is_null: bool = False  # As in pandas. Unlike a skipped NaN, a null is no cause to warn.

    def picks_a_key(self) -> bool:
        is_whole = self.method == LINEAR and self.q.dtype.kind != "f"
        return is_whole or INVERTED <= self.method <= NEAREST


class Reduction(NamedTuple):
    shape: tuple[int, ...]  # Of the keys.
    axes: tuple[int, ...]  # In the order given.

    def kept(self, keepdims: bool = False) -> tuple[int, ...]:
        each = enumerate(self.shape)
        return tuple(
            1 if at in self.axes else n for at, n in each if keepdims or at not in self.axes
        )

    def _are_adjacent(self) -> bool:
        return bool(self.axes) and max(self.axes) - min(self.axes) < len(self.axes)

    def block(self) -> tuple[int, int, int]:
        """The shape `[outer, length, stride]` of the rows."""
        length = math.prod(self.shape[axis] for axis in self.axes)
        if not self._are_adjacent():
            return math.prod(self.kept()), length, 1
        outer, inner = self.shape[: min(self.axes)], self.shape[max(self.axes) + 1 :]
        return math.prod(outer), length, math.prod(inner)

    def slabs(self) -> Iterator[tuple[slice, ...]]:
        """Indices that cut the keys into whole rows, about `KEYS_IN_SLAB` keys at a time."""
        rows, cuts = max(KEYS_IN_SLAB // self.block()[1], 1), []
        for axis, length in reversed([*enumerate(self.shape)]):
            step = length if axis in self.axes else min(rows, length)
            rows //= 1 if axis in self.axes else step
            each = [slice(at, at + step) for at in range(0, length, step)]
            cuts.append([slice(None)] if axis in self.axes else each)
        return itertools.product(*cuts[::-1])

    def for_copying(self, view: np.ndarray) -> tuple[np.ndarray, tuple[int, ...]]:
        """The same keys, and their axes. NumPy copies long runs of neighbours far more quickly.

        So short windows that slide along such a run go to the front, to be transposed by a kernel.
        """
        kept = [axis for axis in range(view.ndim) if axis not in self.axes]
        slides = kept and view.strides[kept[-1]] == view.itemsize
        if slides and view.shape[-1] <= _MAX_SHORT_RUN < view.shape[kept[-1]]:
            return view.transpose(*self.axes, *kept), tuple(range(len(self.axes)))
        return view, self.axes

    def flat(self, array: np.ndarray) -> np.ndarray:
        """The items, laid out as `block` says. Adjacent axes need no copy."""
        if array.ndim > 1 and not self._are_adjacent():
            array = np.moveaxis(array, sorted(self.axes), range(-len(self.axes), 0))
        return array.ravel()


def read_axes(shape: tuple[int, ...], axis: Any) -> Reduction:
    if axis is None:
        return Reduction(shape, tuple(range(len(shape))))
    if type(axis) is int:
        return Reduction(shape, (normalize_axis_index(axis, len(shape), "axis"),))
    try:
        return Reduction(shape, normalize_axis_tuple(axis, len(shape), "axis"))
    except TypeError:
        raise TypeError(f"axis must be an integer, a tuple of them or None, not {axis!r}") from None
    except np.exceptions.AxisError:
        raise
    except ValueError:
        raise ValueError(f"axis must name each axis once, not {axis!r}") from None


def _real_array(value: Any, name: str) -> np.ndarray:
    array = as_array(value, name)
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        raise TypeError(f"{name} must be real numbers of up to 64 bits, not {array.dtype}")
    return array


def read_q(q: Any, whole: int = 1) -> np.ndarray:
    if type(q) is float and 0 <= q <= whole:
        return np.array(q)
    refuse_losses(q, "q")
    given = _real_array(q, "q").copy()  # What is checked must be what is used.
    if given.ndim > 2:
        raise ValueError(f"q must be a number or a sequence of them, not of shape {given.shape}")
    flat = given.ravel()
    # On a few numbers, `argmin` takes a tenth of the time of `min`. It too stops at a NaN.
    if flat.size and not 0 <= flat[flat.argmin()] <= flat[flat.argmax()] <= whole:
        outside = given[~((given >= 0) & (given <= whole))]
        raise ValueError(f"q must be in the range [0, {whole}], not {outside[0]}")
    return given


@functools.cache
def median_request(skips_nan: bool) -> Request:
    return Request(np.array(0.5), MEDIAN, skips_nan, True)


def quantile_request(q: Any, method: Any, weights: Any, skips_nan: bool) -> Request:
    number = METHODS.index(choice(method, "method", METHODS))
    if weights is not None and number != INVERTED:
        raise ValueError(f"with weights, method must be 'inverted_cdf', not {method!r}")
    return Request(read_q(q), number, skips_nan, type(q) in (int, float), weights)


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
