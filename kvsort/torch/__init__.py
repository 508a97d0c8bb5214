"""PyTorch's stable sorts of CPU tensors, under autograd and in captured graphs too.

They use up to `torch.get_num_threads()` threads. Import this module before loading a saved graph
that calls them.
"""

import functools
import operator
from typing import Any

from kvsort._frameworks import needing_extra
from kvsort._keys.options import flag, integer

with needing_extra("torch"):
    import torch
    from torch.autograd import forward_ad
    from torch.fx import Proxy
    from torch.overrides import handle_torch_function, has_torch_function, has_torch_function_unary

    from kvsort.torch import _cpu
    from kvsort.torch._operators import check_tensor, dispatch

__all__ = ["argsort", "sort", "topk"]

# The dispatch keys of an ordinary CPU tensor, and of a thread in which nothing is being captured.
_EAGER_KEYS = "CPU", "AutogradCPU", "AutocastCPU", "ADInplaceOrView", "BackendSelect"
_OTHER_KEYS = ~functools.reduce(
    operator.or_, (torch._C.DispatchKeySet(getattr(torch.DispatchKey, key)) for key in _EAGER_KEYS)
).raw_repr()


def _is_eager(input: Any) -> bool:
    """Whether this is an ordinary tensor, and no tracer, transform or mode is watching the call."""
    if torch.compiler.is_compiling() or has_torch_function_unary(input):
        return False
    if not isinstance(input, torch.Tensor):
        return False
    keys = torch._C._dispatch_keys(input).raw_repr()
    return not (keys | torch._C._dispatch_tls_local_include_set().raw_repr()) & _OTHER_KEYS


def _run_eagerly(input: torch.Tensor, k: int | None, dim: int, down: bool, values: bool) -> Any:
    """Skip the dispatcher, which outlasts a short sort, unless autograd or a profiler needs it."""
    has_derivatives = values and (input.requires_grad or forward_ad._current_level >= 0)
    if has_derivatives or torch.autograd._profiler_enabled() or not input.ndim:
        return dispatch(input, k, integer(dim, "dim"), down, values)
    return _cpu.partial_sort(input, k, integer(dim, "dim"), down, values)


def _proxies(*arguments: Any) -> list[Proxy]:
    """`torch.fx.symbolic_trace` passes these in place of values. It records the whole call."""
    if not has_torch_function(arguments):  # The usual case, which this finds far sooner.
        return []
    return [argument for argument in arguments if isinstance(argument, Proxy)]


def _checked_flags(descending: Any, stable: Any) -> bool:
    if stable is not None:  # `torch.sort` takes None too.
        flag(stable, "stable")
    return flag(descending, "descending")


def argsort(
    input: torch.Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False
) -> torch.Tensor:
    """As `torch.argsort(stable=True)`: the int64 indices that sort the tensor.

    Parameters
    ----------
    input : Tensor
        On the CPU. NaNs count as the largest values, and the zeros tie.
    dim : int
        The dimension to sort along.
    descending : bool
        Whether the largest value comes first. Equal values keep their order either way.
    stable : bool
        Has no effect: the sort is always stable.

    Examples
    --------
    >>> argsort(torch.tensor([0, 1, 0]), descending=True)
    tensor([1, 0, 2])
    """
    if proxies := _proxies(input, dim, descending, stable):
        return handle_torch_function(argsort, proxies, input, dim, descending, stable=stable)
    descending = _checked_flags(descending, stable)
    if _is_eager(input):
        return _run_eagerly(input, None, dim, descending, False)[1]
    check_tensor(input)
    if torch.onnx.is_in_onnx_export():
        return torch.sort(input, dim, descending).indices
    return torch.ops.kvsort.argsort.default(input, integer(dim, "dim"), descending)


def sort(
    input: torch.Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False
) -> torch.return_types.sort:
    """As `torch.sort(stable=True)`: the sorted `values`, and their `indices`.

    Parameters
    ----------
    input : Tensor
        On the CPU. NaNs count as the largest values, and the zeros tie.
    dim : int
        The dimension to sort along.
    descending : bool
        Whether the largest value comes first. Equal values keep their order either way.
    stable : bool
        Has no effect: the sort is always stable.

    Examples
    --------
    >>> sort(torch.tensor([2.5, -1.0, 0.5])).values
    tensor([-1.0000,  0.5000,  2.5000])
    """
    if proxies := _proxies(input, dim, descending, stable):
        return handle_torch_function(sort, proxies, input, dim, descending, stable=stable)
    descending = _checked_flags(descending, stable)
    if _is_eager(input):
        return torch.return_types.sort(_run_eagerly(input, None, dim, descending, True))
    check_tensor(input)
    if torch.onnx.is_in_onnx_export():  # It becomes ONNX's TopK, which is stable.
        return torch.sort(input, dim, descending)
    results = torch.ops.kvsort.sort.default(input, integer(dim, "dim"), descending)
    return torch.return_types.sort(results)


def topk(
    input: torch.Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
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
    sorted : bool
        Has no effect: the results are always sorted.

    Examples
    --------
    >>> topk(torch.tensor([3, 9, 1, 9]), 2).indices
    tensor([1, 3])
    """
    if proxies := _proxies(input, k, dim, largest, sorted):
        return handle_torch_function(topk, proxies, input, k, dim, largest, sorted)
    flag(sorted, "sorted")
    largest = flag(largest, "largest")
    if _is_eager(input):
        return torch.return_types.topk(_run_eagerly(input, integer(k, "k"), dim, largest, True))
    check_tensor(input)
    if torch.onnx.is_in_onnx_export():
        return torch.topk(input, k, dim, largest)
    # A `k` that the graph computes must not become the number that it is for the example.
    if isinstance(k, torch.Tensor):
        results = torch.ops.kvsort.topk.Tensor(input, k, integer(dim, "dim"), largest)
    else:
        k = k if isinstance(k, torch.SymInt) else integer(k, "k")
        results = torch.ops.kvsort.topk.default(input, k, integer(dim, "dim"), largest)
    return torch.return_types.topk(results)


# `torch.jit.script` then calls the operators, and does not try to compile the functions above.
for _function in argsort, sort, topk:
    torch.jit._builtins._register_builtin(_function, f"kvsort::{_function.__name__}")
