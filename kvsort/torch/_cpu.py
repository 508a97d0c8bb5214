"""Sorts the memory of a CPU tensor into new tensors. Autograd and tracers see nothing of this.

`Tensor.numpy` and `torch.from_numpy` are avoided, because they leave a tensor that can never be
resized. The kernels get NumPy views of the tensors' addresses instead.
"""

import ctypes
import functools
import math
import mmap
from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.array_utils import normalize_axis_index

from kvsort._containers import as_array
from kvsort._encoding.rules import KeyOrder
from kvsort._frameworks import framework_keys
from kvsort._host.borrowing import borrowed
from kvsort._host.tracing import keep_untraced
from kvsort._keys.layout import check_k, layout_of
from kvsort._keys.options import thread_limit
from kvsort._ops.top_k.rows import select_rows
from kvsort._sort.compound import sort_columns
from kvsort._sort.layout import Outputs, Rows

Pair = tuple[torch.Tensor, torch.Tensor]

# Planning a call takes longer than sorting a short row, and a model repeats its shapes.
_CACHED_PLANS = 1024
# PyTorch does not ask for huge pages, and faulting in small ones can take as long as the sort.
# A smaller tensor may not contain one whole huge page of 2 MB.
_MIN_BYTES_FOR_HUGE_PAGES = 1 << 22
# Fewer keys are sorted on one thread anyway, and counting the usable CPUs would slow a short call.
_MIN_KEYS_FOR_THREADS = 1 << 10

_DTYPES = {
    *(getattr(torch, f"{kind}{bits}") for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    *(torch.bool, torch.float16, torch.bfloat16, torch.float32, torch.float64),
}
_INT64 = np.dtype(np.int64)


def check_dtype(dtype: torch.dtype) -> None:
    if dtype not in _DTYPES:
        raise TypeError(f"input must be bool, integers, float16/32/64 or bfloat16, not {dtype}")


class _Plan(NamedTuple):
    order: KeyOrder
    rows: Rows
    size: int
    result_shape: tuple[int, ...]
    result_size: int
    no_keys: np.ndarray  # Empty, and of the keys' dtype.


@functools.lru_cache(_CACHED_PLANS)
def _plan(dtype: torch.dtype, shape: torch.Size, k: int | None, dim: int, down: bool) -> _Plan:
    check_dtype(dtype)
    dim = normalize_axis_index(dim, len(shape), "dim")
    k = shape[dim] if k is None else k
    check_k(k, shape[dim])
    no_keys = as_array(torch.empty(0, dtype=dtype, device="cpu"), "input")
    ((_, order),) = framework_keys([no_keys], 0, down, 1).encoded
    rows, result_shape = (
        layout_of(tuple(shape), False, dim).rows,
        (*shape[:dim], k, *shape[dim + 1 :]),
    )
    return _Plan(order, rows, math.prod(shape), result_shape, math.prod(result_shape), no_keys)


def _ask_for_huge_pages(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.nbytes >= _MIN_BYTES_FOR_HUGE_PAGES and hasattr(mmap, "MADV_HUGEPAGE"):
        skipped = -tensor.data_ptr() % mmap.PAGESIZE  # The range must start on a page.
        start, size = tensor.data_ptr() + skipped, tensor.nbytes - skipped
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), mmap.MADV_HUGEPAGE)
    return tensor


def _view(tensor: torch.Tensor, size: int, dtype: np.dtype) -> np.ndarray:
    """The `size` items of a contiguous tensor. `.numpy()` would forbid resizing it for good."""
    return borrowed(tensor, tensor.data_ptr(), dtype, size)


def partial_sort(
    keys: torch.Tensor, k: int | None, dim: int, down: bool, with_values: bool
) -> Pair:
    """The first `k` values and indices of each row's sort, or all of them, as contiguous tensors.

    Without `with_values`, the values are an empty tensor.
    """
    order, rows, size, shape, result_size, no_keys = _plan(keys.dtype, keys.shape, k, dim, down)
    indices = keys.new_empty(*shape, dtype=torch.int64)
    values = keys.new_empty(*shape) if with_values else keys.new_empty(0)
    if not result_size:
        return values, indices
    if not keys.data_ptr():  # As FSDP leaves a sharded parameter.
        raise ValueError("input has no memory: its storage was freed")
    dtype, threads = no_keys.dtype, 1
    if size >= _MIN_KEYS_FOR_THREADS:
        threads = thread_limit(torch.get_num_threads())
        _ask_for_huge_pages(values)
        _ask_for_huge_pages(indices)
    if not keys.is_contiguous():
        keys = _ask_for_huge_pages(keys.new_empty(keys.shape)).copy_(keys.detach())
    flat, positions = _view(keys, size, dtype), _view(indices, result_size, _INT64)
    if with_values:
        sorted_keys = _view(values, result_size, dtype)
    else:  # A selection always writes its keys, and a sort need not.
        sorted_keys = no_keys if result_size == size else np.empty(result_size, dtype)
    outputs = Outputs(positions, sorted_keys, 0)
    if result_size == size:
        sort_columns(((flat, order),), rows, outputs, threads)
    else:
        select_rows(flat, order, rows, shape[dim], outputs, threads)
    return values, indices


keep_untraced(partial_sort)
