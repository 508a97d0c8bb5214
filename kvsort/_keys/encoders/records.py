"""Records: field by field, and a field that is an array item by item."""

import math

import numpy as np

from kvsort._encoding.rules import UNSIGNED, Columns
from kvsort._keys.encoders import Direction, Encoder, encode

KEYS = "records of these"


def encoder(dtype: np.dtype, direction: Direction) -> Encoder | None:
    def columns(keys: np.ndarray, threads: int) -> Columns:
        found: Columns = ()
        for name in dtype.names or ():
            field = direction._replace(name=f"field {name!r} of {direction.name}")
            for items in keys[name].reshape(keys.size, math.prod(dtype[name].shape)).T:
                found += encode(items, field, threads)
        return found or ((np.zeros(keys.size, np.uint8), UNSIGNED),)

    return None if dtype.names is None else columns
