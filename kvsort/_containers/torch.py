"""PyTorch's CPU tensors, detached."""

import sys
from typing import Any

import numpy as np

from kvsort._containers.numpy import read_table as read_table
from kvsort._host.loading import load


def read_values(tensor: Any, name: str) -> np.ndarray:
    torch = sys.modules["torch"]
    if not isinstance(tensor, torch.Tensor):  # A torch.Size, say.
        return np.asarray(tensor)
    if tensor.device.type != "cpu":
        raise TypeError(f"{name} is a tensor on {tensor.device}: move it with .cpu() first")
    if tensor.is_nested:
        raise TypeError(f"{name} is a nested tensor: pass its values, with `offsets`")
    if tensor.layout != torch.strided:
        raise TypeError(f"{name} is a sparse tensor: use .to_dense() first")
    tensor = tensor.detach().resolve_conj().resolve_neg()
    dtype = str(tensor.dtype).removeprefix("torch.")
    if not dtype.startswith(("bfloat16", "float8")):
        return tensor.numpy()
    bits = tensor.view(torch.int16 if dtype == "bfloat16" else torch.uint8)
    return bits.numpy().view(getattr(load("ml_dtypes"), dtype))


read_keys = read_values
