"""The operators that stand for kvsort in a graph that PyTorch captures.

`kvsort::sort`, `argsort` and `topk` have PyTorch's own signatures. When run or decomposed, they
check the input and call `kvsort::partial_sort`, which does the work and has the rules for shapes,
batches and derivatives. Each takes the caller's own `k` and `dim`, so a graph fixes nothing about
the example that it was captured with.

Saved graphs name these operators, so their schemas must not change.
"""

from collections.abc import Callable
from typing import Any

import torch
from numpy.lib.array_utils import normalize_axis_index

from kvsort._host.tracing import keep_untraced
from kvsort.torch import _cpu
from kvsort.torch._cpu import Pair

# `torch.library.custom_op` would add several layers of Python to each call, and its derivatives
# serve neither `torch.func` nor forward mode.
_library = torch.library.Library("kvsort", "FRAGMENT")
_library.define(
    "partial_sort(Tensor keys, SymInt? k, int dim, bool descending, bool with_values)"
    " -> (Tensor, Tensor)",
    tags=[torch.Tag.pt2_compliant_tag],
)
partial_sort = torch.ops.kvsort.partial_sort.default


def _fake(keys: torch.Tensor, k: Any, dim: int, descending: bool, with_values: bool) -> Pair:
    shape, dim = [*keys.shape], normalize_axis_index(dim, keys.ndim, "dim")
    if k is not None:
        # Unlike an `if`, this can wait until the graph runs and the sizes are known.
        for holds in k >= 0, k <= shape[dim]:
            torch._check_value(holds, lambda: "k must be from 0 to the axis's length")
        shape[dim] = k
    return keys.new_empty(shape if with_values else 0), keys.new_empty(shape, dtype=torch.int64)


def _batched(
    info: Any, batch_dims: Any, keys: torch.Tensor, k: Any, dim: int, down: bool, with_values: bool
) -> tuple[Pair, Any]:
    dim = normalize_axis_index(dim, keys.ndim - 1, "dim") + 1
    results = partial_sort(keys.movedim(batch_dims[0], 0), k, dim, down, with_values)
    return results, (0 if with_values else None, 0)


def _without_derivatives(*arguments: Any) -> Pair:
    with torch._C._AutoDispatchBelowAutograd():
        return partial_sort(*arguments)


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, keys: torch.Tensor, k: Any, dim: int, descending: bool) -> Pair:
        values, indices = _without_derivatives(keys, k, dim, descending, True)
        context.shape, context.dim = keys.shape, dim
        context.save_for_backward(indices)
        context.save_for_forward(indices)
        return values, indices

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor, _: Any) -> Any:
        zeros = gradient.new_zeros(context.shape)
        return zeros.scatter(context.dim, *context.saved_tensors, gradient), None, None, None

    @staticmethod
    def jvp(context: Any, tangent: torch.Tensor, *_: Any) -> Any:
        return tangent.gather(context.dim, *context.saved_tensors), None


def _autograd(keys: torch.Tensor, k: Any, dim: int, descending: bool, with_values: bool) -> Pair:
    """Runs each time that a graph does, so gradients do not depend on the graph's example."""
    if not (with_values and keys.is_floating_point()):
        return _without_derivatives(keys, k, dim, descending, with_values)
    if not torch._C._are_functorch_transforms_active():
        return _Differentiable.apply(keys, k, dim, descending)
    # `torch.func` cannot run an `autograd.Function` inside an operator. `gather` saves its input
    # for the backward pass, so it gets a copy, and the caller may still change `keys` in place.
    indices = _without_derivatives(keys, k, dim, descending, False)[1]
    return keys.clone().gather(dim, indices), indices


_library.impl(partial_sort, _cpu.partial_sort, "CPU")
_library.impl(partial_sort, _autograd, "Autograd")
torch.library.register_fake(partial_sort, _fake, lib=_library)
torch.library.register_vmap(partial_sort, _batched, lib=_library)


def check_tensor(input: Any) -> None:
    if not isinstance(input, torch.Tensor):
        raise TypeError(f"input must be a torch.Tensor, not {type(input)}")
    if not input.is_cpu:
        raise TypeError(f"input is on {input.device}: use torch's own sort there, or .cpu() first")
    if input.is_nested or input.layout != torch.strided:
        raise TypeError("input must be a dense tensor, not a sparse or nested one")
    _cpu.check_dtype(input.dtype)


def dispatch(input: torch.Tensor, k: Any, dim: int, down: bool, with_values: bool) -> Pair:
    """Check the input, which may be a scalar, and call the operator `partial_sort`."""
    check_tensor(input)
    if input.ndim:
        return partial_sort(input, k, dim, down, with_values)
    # PyTorch gives a scalar back as it is, even for a `k` of 0.
    values, indices = partial_sort(input.reshape(1), k or None, dim, down, True)
    return values.reshape(()), indices.reshape(())


def _sort(input: torch.Tensor, dim: int = -1, descending: bool = False, **_: Any) -> Pair:
    return dispatch(input, None, dim, descending, True)


def _argsort(input: torch.Tensor, dim: int = -1, descending: bool = False, **_: Any) -> Any:
    return dispatch(input, None, dim, descending, False)[1]


def _topk(input: torch.Tensor, k: Any, dim: int = -1, largest: bool = True, *_: Any) -> Pair:
    if isinstance(k, torch.Tensor):
        if k.is_floating_point() or k.is_complex() or k.dtype == torch.bool:
            raise TypeError(f"k must be an integer, not a tensor of {k.dtype}")
        k = k.item()
    return dispatch(input, k, dim, largest, True)


def _first(keys: torch.Tensor, k: int, dim: int, descending: bool, with_values: bool) -> Pair:
    """Graphs saved by earlier releases call this. It allows a `k` beyond the row's length."""
    return partial_sort(keys, torch.sym_min(k, keys.shape[dim]), dim, descending, with_values)


_DIRECTION = "int dim=-1, bool descending=False, *, bool? stable=False"
_CHOICE = "int dim=-1, bool largest=True, bool sorted=True"
_PAIR = "(Tensor values, Tensor indices)"
_COMPOSITES: dict[str, Callable[..., Any]] = {
    f"sort(Tensor input, {_DIRECTION}) -> {_PAIR}": _sort,
    f"argsort(Tensor input, {_DIRECTION}) -> Tensor": _argsort,
    f"topk(Tensor input, SymInt k, {_CHOICE}) -> {_PAIR}": _topk,
    # `torch.jit.trace` gives sizes as tensors, and would record one as a constant in a SymInt.
    f"topk.Tensor(Tensor input, Tensor k, {_CHOICE}) -> {_PAIR}": _topk,
    "first(Tensor keys, SymInt k, int dim, bool descending, bool with_values)"
    " -> (Tensor, Tensor)": _first,
}
for _schema, _composite in _COMPOSITES.items():
    _library.define(_schema, tags=[torch.Tag.pt2_compliant_tag])
    _name = _schema.partition("(")[0]
    _library.impl(_name, _composite, "CompositeImplicitAutograd")
    _library.impl(_name, _composite, "FuncTorchBatchedDecomposition")

for _kernel in _autograd, *_COMPOSITES.values():
    keep_untraced(_kernel)
