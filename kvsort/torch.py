"""PyTorch's stable sorts of CPU tensors, under autograd and `torch.compile` too.

They use up to `torch.get_num_threads()` threads.
"""

from typing import Any

import numpy as np

from kvsort._args.adapters import as_array
from kvsort._args.options import check_k, flag, integer
from kvsort._eager import first_keys, sorted_positions
from kvsort._frameworks import checked_axis, framework_keys, needing_extra

with needing_extra("torch"):
    import torch

__all__ = ["argsort", "sort", "topk"]

# PyTorch sorts these but cannot gather them, so they are gathered as their signed twins.
_SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}
_HALVES = torch.float16, torch.bfloat16
_FLOATS = *_HALVES, torch.float32, torch.float64
_DTYPES = {torch.bool, torch.uint8, torch.int8, *_SIGNED, *_SIGNED.values(), *_FLOATS}


def _unfilled(keys: torch.Tensor, k: int, dim: int, descending: bool) -> torch.Tensor:
    return keys.new_empty((*keys.shape[:dim], k, *keys.shape[dim + 1 :]), dtype=torch.int64)


@torch.library.custom_op("kvsort::positions", mutates_args=(), device_types="cpu")
def _positions(keys: torch.Tensor, k: int, dim: int, descending: bool) -> torch.Tensor:
    """The first `k` positions of each row's sort. Contiguous, as the compiler has been told."""
    if not (k and keys.numel()):
        return _unfilled(keys, k, dim, descending)
    checked = framework_keys([as_array(keys, "input")], dim, descending, torch.get_num_threads())
    if k < keys.shape[dim]:
        positions = first_keys(checked, k, np.int64)[1]
    else:
        positions = sorted_positions(checked, np.int64)
    return torch.from_numpy(positions).contiguous()


def _batched_positions(
    info: Any, batch_dims: Any, keys: torch.Tensor, k: int, dim: int, descending: bool
) -> tuple[torch.Tensor, int]:
    return _positions(keys.movedim(batch_dims[0], 0), k, dim + 1, descending), 0


_positions.register_fake(_unfilled)
_positions.register_vmap(_batched_positions)


def _check(input: Any) -> None:
    if not isinstance(input, torch.Tensor):
        raise TypeError(f"input must be a torch.Tensor, not {type(input)}")
    if input.device.type != "cpu":
        raise TypeError(f"input is on {input.device}: use torch's own sort there, or .cpu() first")
    if input.is_nested or input.layout != torch.strided:
        raise TypeError("input must be a dense tensor, not a sparse or nested one")
    if input.dtype not in _DTYPES:
        raise TypeError(
            f"input must be bool, integers, float16/32/64 or bfloat16, not {input.dtype}"
        )


def _first_positions(input: torch.Tensor, k: int | None, dim: int, down: bool) -> torch.Tensor:
    _check(input)
    keys = input.detach() if input.ndim else input.detach()[None]
    dim = checked_axis(dim, "dim", keys.ndim)
    if k is None:
        k = keys.shape[dim]
    else:
        check_k(k, keys.shape[dim])
    # PyTorch gives a scalar back as it is, even for a `k` of 0.
    return _positions(keys, k, dim, down) if input.ndim else _positions(keys, 1, 0, down)[0]


def _gathered(input: torch.Tensor, dim: int, indices: torch.Tensor) -> torch.Tensor:
    if input.dtype in _SIGNED:
        return input.view(_SIGNED[input.dtype]).gather(dim, indices).view(input.dtype)
    if input.dtype not in _HALVES or not input.ndim:
        return input.gather(dim, indices)
    # Indexing is slower, but `gather` takes halves through float32, which changes a NaN's bits.
    grid = [*torch.meshgrid([torch.arange(n, device="cpu") for n in indices.shape], indexing="ij")]
    grid[dim] = indices
    return input[tuple(grid)]


def argsort(input: torch.Tensor, dim: int = -1, descending: bool = False) -> torch.Tensor:
    """As `torch.argsort(stable=True)`: the int64 indices that sort the tensor.

    Parameters
    ----------
    input : Tensor
        On the CPU. NaNs count as the largest values, and the zeros tie.
    dim : int
        The dimension to sort along.
    descending : bool
        Whether the largest value comes first. Equal values keep their order either way.

    Examples
    --------
    >>> argsort(torch.tensor([0, 1, 0]), descending=True)
    tensor([1, 0, 2])
    """
    return _first_positions(input, None, dim, flag(descending, "descending"))


def sort(input: torch.Tensor, dim: int = -1, descending: bool = False) -> torch.return_types.sort:
    """As `torch.sort(stable=True)`: the sorted `values`, and their `indices`.

    Parameters
    ----------
    input : Tensor
        On the CPU. NaNs count as the largest values, and the zeros tie.
    dim : int
        The dimension to sort along.
    descending : bool
        Whether the largest value comes first. Equal values keep their order either way.

    Examples
    --------
    >>> sort(torch.tensor([2.5, -1.0, 0.5])).values
    tensor([-1.0000,  0.5000,  2.5000])
    """
    indices = argsort(input, dim, descending)
    return torch.return_types.sort((_gathered(input, dim, indices), indices))


def topk(
    input: torch.Tensor, k: int, dim: int = -1, largest: bool = True
) -> torch.return_types.topk:
    """The first `k` `values` and `indices` of the stable sort, so the lowest index wins a tie.

    Parameters
    ----------
    input : Tensor
        On the CPU. NaNs count as the largest values, and the zeros tie.
    k : int
        How many to keep, from 0 to the dimension's length.
    dim : int
        The dimension to choose along.
    largest : bool
        Whether to keep the largest values, or the smallest.

    Examples
    --------
    >>> topk(torch.tensor([3, 9, 1, 9]), 2).indices
    tensor([1, 3])
    """
    indices = _first_positions(input, integer(k, "k"), dim, flag(largest, "largest"))
    return torch.return_types.topk((_gathered(input, dim, indices), indices))
