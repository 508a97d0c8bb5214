"""PyTorch's stable sorts of CPU tensors, under autograd and `torch.compile` too.

They use up to `torch.get_num_threads()` threads.
"""

from typing import Any

import numpy as np

from kvsort._containers import as_array
from kvsort._frameworks import checked_axis, framework_keys, needing_extra
from kvsort._host.tracing import keep_untraced
from kvsort._keys.options import check_k, flag, integer
from kvsort._ops.sort import sorted_arrays, sorted_positions
from kvsort._ops.top_k import first_keys

with needing_extra("torch"):
    import torch

__all__ = ["argsort", "sort", "topk"]

_DTYPES = {
    *(getattr(torch, f"{kind}{bits}") for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    *(torch.bool, torch.float16, torch.bfloat16, torch.float32, torch.float64),
}

Pair = tuple[torch.Tensor, torch.Tensor]


def _unfilled(keys: torch.Tensor, k: int, dim: int, descending: bool, with_values: bool) -> Pair:
    shape = *keys.shape[:dim], k, *keys.shape[dim + 1 :]
    return keys.new_empty(shape if with_values else 0), keys.new_empty(shape, dtype=torch.int64)


def _on_cpu(keys: torch.Tensor, k: int, dim: int, descending: bool, with_values: bool) -> Pair:
    """The first `k` values and indices of each row's sort. Contiguous, as the compiler is told."""
    if not (k and keys.numel()):
        return _unfilled(keys, k, dim, descending, with_values)
    checked = framework_keys([as_array(keys, "input")], dim, descending, torch.get_num_threads())
    if k < keys.shape[dim]:
        (values,), positions = first_keys(checked, k, np.int64)
    elif with_values:
        flat = np.empty(keys.numel(), np.int64)
        (values,), positions = sorted_arrays(checked, (), flat), checked.layout.shaped(flat)
    else:
        positions = sorted_positions(checked, np.int64)
    indices = torch.from_numpy(positions).contiguous()
    if not with_values:
        return keys.new_empty(0), indices
    bits = torch.from_numpy(values.view(f"i{values.itemsize}"))  # PyTorch takes no NumPy bfloat16.
    return bits.contiguous().view(keys.dtype), indices


def _batched(
    info: Any, batch_dims: Any, keys: torch.Tensor, k: int, dim: int, down: bool, with_values: bool
) -> tuple[Pair, Any]:
    results = _first(keys.movedim(batch_dims[0], 0), k, dim + 1, down, with_values)
    return results, (0 if with_values else None, 0)


# `torch.library.custom_op` would do the same, but adds several layers of Python to each call.
torch.library.define(
    "kvsort::first",
    "(Tensor keys, SymInt k, int dim, bool descending, bool with_values) -> (Tensor, Tensor)",
    tags=[torch.Tag.pt2_compliant_tag],
)
torch.library.impl("kvsort::first", "cpu", _on_cpu)
torch.library.register_fake("kvsort::first", _unfilled)
torch.library.register_vmap("kvsort::first", _batched)
keep_untraced(_on_cpu)
_first = torch.ops.kvsort.first.default


class _Differentiable(torch.autograd.Function):
    """An operator's own `register_autograd` would serve neither `torch.func` nor forward mode."""

    generate_vmap_rule = True

    @staticmethod
    def forward(keys: torch.Tensor, k: int, dim: int, descending: bool) -> Pair:
        return _first(keys.detach(), k, dim, descending, True)

    @staticmethod
    def setup_context(context: Any, inputs: Any, output: Pair) -> None:
        context.shape, context.dim = inputs[0].shape, inputs[2]
        context.save_for_backward(output[1])
        context.save_for_forward(output[1])

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor, _: Any) -> Any:
        zeros = gradient.new_zeros(context.shape)
        return zeros.scatter(context.dim, *context.saved_tensors, gradient), None, None, None

    @staticmethod
    def jvp(context: Any, tangent: torch.Tensor, *_: Any) -> Any:
        return tangent.gather(context.dim, *context.saved_tensors), None


def _may_have_derivatives(input: torch.Tensor) -> bool:
    """Otherwise `_Differentiable` is left out: it takes as long as sorting thousands of keys."""
    return input.is_floating_point() and (
        input.requires_grad
        or torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad.unpack_dual(input).tangent is not None
    )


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


def _sorted(input: torch.Tensor, k: int | None, dim: int, down: bool, with_values: bool) -> Pair:
    _check(input)
    dim = checked_axis(dim, "dim", max(input.ndim, 1))
    length = input.shape[dim] if input.ndim else 1
    if k is None:
        k = length
    else:
        check_k(k, length)
    if not input.ndim:  # PyTorch gives a scalar back as it is, even for a `k` of 0.
        return input.clone(), torch.zeros_like(input, dtype=torch.int64)
    if not (with_values and _may_have_derivatives(input)):
        return _first(input.detach(), k, dim, down, with_values)
    if not torch.compiler.is_compiling():
        return _Differentiable.apply(input, k, dim, down)
    # The compiler refuses a custom `jvp`, but can fuse this gather with whatever reads it.
    indices = _first(input.detach(), k, dim, down, False)[1]
    return input.gather(dim, indices), indices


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
    return _sorted(input, None, dim, flag(descending, "descending"), False)[1]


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
    return torch.return_types.sort(_sorted(input, None, dim, flag(descending, "descending"), True))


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
    k, largest = integer(k, "k"), flag(largest, "largest")
    return torch.return_types.topk(_sorted(input, k, dim, largest, True))
