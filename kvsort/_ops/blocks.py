"""Sorting a piece of a larger job. A block is a list of arrays: key columns, and then values."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kvsort._keys.forms import is_several, named
from kvsort._keys.keys import Keys, default_ordering
from kvsort._keys.options import directions
from kvsort._ops.sort import sorted_arrays
from kvsort._ops.top_k import first_keys

Block = list[np.ndarray]


class Order(NamedTuple):
    descending: tuple[bool, ...]  # One for each key column.
    ordering: Any
    threads: int | None

    def keys(self, block: Block) -> Block:
        return block[: len(self.descending)]

    def read(self, keys: Sequence[np.ndarray], axis: int = -1) -> Keys:
        return Keys(tuple(keys), axis, self.descending, self.ordering, None, self.threads)

    def sort(self, block: Block) -> Block:
        """Along the keys' last axis."""
        return sorted_arrays(
            self.read(self.keys(block)), named(block[len(self.descending) :], "values")
        )

    def top_k(self, keys: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        (values,), positions = first_keys(self.read([keys]), min(k, keys.shape[-1]), np.int64)
        return values, positions


def read_order(
    keys: Any, dtypes: Sequence[np.dtype], descending: Any, ordering: Any, threads: Any
) -> Order:
    """Check the options as they will be for each block, without touching a key."""
    if ordering is None:
        ordering = default_ordering(keys if is_several(keys) else [keys])
    no_keys = tuple(np.empty(0, dtype) for dtype in dtypes)
    Keys(no_keys if is_several(keys) else no_keys[0], 0, descending, ordering, None, threads)
    return Order(tuple(directions(descending, len(dtypes))), ordering, threads)
