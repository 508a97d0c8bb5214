"""Numbers, bools and times, which are their own column."""

import numpy as np

from kvsort._encoding.rules import NUMBERS, is_number, key_order
from kvsort._keys.encoders import Direction, Encoder

KEYS = NUMBERS


def encoder(dtype: np.dtype, direction: Direction) -> Encoder | None:
    if not is_number(dtype):
        return None
    if dtype.isnative:
        order = key_order(dtype, *direction[:2])
        return lambda keys, threads: ((keys, order),)
    native = dtype.newbyteorder()
    order = key_order(native, *direction[:2])
    return lambda keys, threads: ((keys.view(f"u{dtype.itemsize}").byteswap().view(native), order),)
