"""What workers run on whole blocks. A block is a list of arrays: key columns, and then values."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from kvsort._args.keys import Keys
from kvsort._eager import first_keys, sorted_arrays

Block = list[np.ndarray]


class Order(NamedTuple):
    descending: tuple[bool, ...]  # One for each key column.
    ordering: Any
    threads: int | None

    def keys(self, block: Block) -> Block:
        return block[: len(self.descending)]

    def read(self, keys: Sequence[np.ndarray]) -> Keys:
        return Keys(tuple(keys), -1, self.descending, self.ordering, None, self.threads)

    def sort(self, block: Block) -> Block:
        """Along the keys' last axis."""
        return sorted_arrays(self.read(self.keys(block)), block[len(self.descending) :])

    def top_k(self, keys: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        return first_keys(self.read([keys]), min(k, keys.shape[-1]), np.int64)


def joined(blocks: Iterable[Sequence[np.ndarray]], axis: int = 0) -> Block:
    # Without the dtype, NumPy would make the byte order native.
    return [
        np.concatenate(parts, axis, dtype=parts[0].dtype) for parts in zip(*blocks, strict=True)
    ]


def sort_part_of_row(order: Order, block: Block) -> Block:
    """Drop the block's leading dimensions, which are all 1, and sort it."""
    only_row = (0,) * (block[0].ndim - 1)
    return order.sort([array[only_row] for array in block])


def select_in_block(order: Order, k: int, origin: int, dtype: np.dtype, keys: np.ndarray) -> Block:
    values, indices = order.top_k(keys, k)
    return [values, (indices + origin).astype(dtype)]


def select_among(order: Order, k: int, selections: list[Block]) -> Block:
    """The selections come in the order of their blocks, so the lowest index still wins a tie."""
    candidates, indices = joined(selections, -1)
    values, chosen = order.top_k(candidates, k)
    return [values, np.take_along_axis(indices, chosen, -1)]


def array_of(number: int, shape: tuple[int, ...], block: Block) -> np.ndarray:
    return block[number].reshape(shape)
