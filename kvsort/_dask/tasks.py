"""What workers run on whole blocks. A block is a list of arrays: key columns, and then values."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

import kvsort

Block = list[np.ndarray]


class Order(NamedTuple):
    descending: tuple[bool, ...]  # One for each key column.
    ordering: Any
    threads: int | None

    def keys(self, block: Block) -> Block:
        return block[: len(self.descending)]

    def sort(self, block: Block) -> Block:
        """Along the keys' last axis."""
        keys = tuple(self.keys(block))
        keys, values = kvsort.sort_by_key(keys, tuple(block[len(keys) :]), **self._asdict())
        return [*keys, *values]

    def top_k(self, keys: np.ndarray, k: int) -> kvsort.TopK:
        mode: Any = "largest" if self.descending[0] else "smallest"
        k = min(k, keys.shape[-1])
        return kvsort.top_k(keys, k, mode=mode, ordering=self.ordering, threads=self.threads)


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
