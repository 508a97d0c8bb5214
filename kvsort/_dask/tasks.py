"""What workers run on whole blocks."""

from collections.abc import Iterable, Sequence

import numpy as np

from kvsort._ops.blocks import Block, Order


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
