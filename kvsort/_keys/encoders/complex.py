"""Complex numbers: the real part, and then the imaginary one."""

import numpy as np

from kvsort._encoding.rules import UNSIGNED, Columns
from kvsort._keys.encoders import Direction, Encoder, encode

KEYS = "complex64/128"


def encoder(dtype: np.dtype, direction: Direction) -> Encoder | None:
    def columns(keys: np.ndarray, threads: int) -> Columns:
        parts = encode(keys.real, direction, threads) + encode(keys.imag, direction, threads)
        if direction.ordering == "total":
            return parts
        real, imaginary = (np.isnan(bits) for bits, _ in parts)
        if not imaginary.any():
            return parts
        # NumPy has R + Rj, then R + NaNj, NaN + Rj and NaN + NaNj.
        return ((2 * real.view(np.uint8) + imaginary, UNSIGNED), *parts)

    return columns if dtype.char in "FD" else None
