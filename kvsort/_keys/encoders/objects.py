"""Python's objects, if all are of one kind but for nulls."""

import numpy as np

from kvsort._keys.encoders import Direction, Encoder, encode
from kvsort._keys.objects import read_objects

KEYS = "objects of one such kind"


def encoder(dtype: np.dtype, direction: Direction) -> Encoder | None:
    if dtype.kind != "O":
        return None
    return lambda keys, threads: encode(read_objects(keys, direction.name), direction, threads)
