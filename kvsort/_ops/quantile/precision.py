"""Arithmetic in a narrower float than float64, which is how NumPy gets its bits for such keys."""

import functools
from typing import NamedTuple

import numpy as np

from kvsort._jit.declare import inline
from kvsort._jit.dialect.moves import as_float
from kvsort._jit.dialect.scalar import float_bits

_EXPONENT_BITS = 0x7FF << 52


class Precision(NamedTuple):
    lift: float  # Adding this multiple of a number's power of two pushes its spare bits out.
    smallest_normal: float


FLOAT64 = Precision(0.0, 0.0)


@functools.cache
def precision_of(dtype: np.dtype) -> Precision:
    limits = np.finfo(dtype)
    spare_bits = 52 - int(limits.nmant)
    return (
        Precision(1.5 * 2.0**spare_bits, float(limits.smallest_normal)) if spare_bits else FLOAT64
    )


@inline
def rounded(number: float, precision: Precision) -> float:
    """To the nearest, and ties to even. The result may lie beyond the narrow type's range."""
    if precision.lift == 0:
        return number
    power = as_float(float_bits(number) & _EXPONENT_BITS)
    lift = precision.lift * (
        power if power > precision.smallest_normal else precision.smallest_normal
    )
    return (number + lift) - lift
