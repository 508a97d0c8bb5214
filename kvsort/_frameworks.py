"""What `kvsort.torch` and `kvsort.jax` share."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from kvsort._encoding.rules import key_order
from kvsort._keys.keys import Keys


@contextlib.contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"kvsort.{extra} needs {error.name}, from the {extra} extra: "
        raise ModuleNotFoundError(
            f"{message}pip install 'kvsort[{extra}]'", name=error.name
        ) from error


def framework_keys(arrays: Sequence[np.ndarray], axis: int, descending: bool, threads: int) -> Keys:
    """Keys as both frameworks sort them: the zeros tie, and every NaN is the greatest key."""
    keys, columns = Keys(tuple(arrays), axis, descending, "total", None, threads), []
    for bits, total in keys.encoded:
        tied_zeros = key_order(bits.dtype, descending, "numpy").negative_add
        order = total._replace(negative_add=tied_zeros, negative_nan=total.positive_nan)
        columns.append((bits, order))
    keys.encoded = tuple(columns)
    return keys
