"""NumPy's text and bytes, as the numbers of their distinct values."""

import numpy as np

from kvsort._keys.encoders import Direction, Encoder, encode
from kvsort._keys.foreign import Text
from kvsort._sort.text.extents import Strings, locate_by_offsets, locate_padded, unpacked

KEYS = "text or bytes"


def _padded(keys: np.ndarray) -> Text:
    unit, extents, bits = 4 if keys.dtype.kind == "U" else 1, np.zeros(2 * keys.size, np.uint64), 8
    keys = keys.astype(keys.dtype.newbyteorder("="), copy=False)
    if keys.nbytes:
        bits = locate_padded(keys.view(f"u{unit}"), extents)
    return Text(Strings(extents, unit, max(bits, 7)), None, unit == 1, keys)


def _variable(keys: np.ndarray) -> Text:
    if isinstance(getattr(keys.dtype, "na_object", None), str):  # Such a null is that string.
        keys = keys.astype("T")
    data, offsets, nulls = unpacked(keys)
    extents = np.empty(2 * keys.size, np.uint64)
    locate_by_offsets(offsets, data, extents)
    return Text(Strings(extents, 1, 8), nulls, False, data)


def encoder(dtype: np.dtype, direction: Direction) -> Encoder | None:
    read = {"S": _padded, "U": _padded, "T": _variable}.get(dtype.kind)
    return (lambda keys, threads: encode(read(keys), direction, threads)) if read else None
