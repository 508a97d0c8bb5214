"""Numbers, bools and times, which are their own column."""

import numpy as np

from kvsort._encoding.encoders import Encoder
from kvsort._encoding.rules import NUMBERS, is_number, key_order

KEYS = NUMBERS


def encoder(dtype: np.dtype, descending: bool, ordering: str) -> Encoder | None:
    if not is_number(dtype):
        return None
    if dtype.isnative:
        order = key_order(dtype, descending, ordering)
        return lambda keys: ((keys, order),)
    native = dtype.newbyteorder()
    order = key_order(native, descending, ordering)
    return lambda keys: ((keys.view(f"u{dtype.itemsize}").byteswap().view(native), order),)
