"""Calibration of PyTorch models, by hooks or through torchao. Needs the `torch` extra."""

import contextlib
import functools
import importlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ._quantize.calibrator import Calibrator, given_or_new
from ._quantize.extras import progress_bar, require

if TYPE_CHECKING:
    from ._quantize.torch_observer import Observer

__all__ = ["Observer", "observing"]

_torch = require("torch", "torch")


@contextlib.contextmanager
def observing(model: Any, calibrator: Calibrator | None = None) -> Iterator[Calibrator]:
    """Within the block, observe the float outputs of each layer under its name in the model.

    A layer is a module that has no children, or has parameters of its own. The tensors in a
    tuple or a dict are named as in "lstm[1][0]".

    Parameters
    ----------
    model : torch.nn.Module
    calibrator : Calibrator, optional
        The one to add to and give.

    Examples
    --------
    >>> import torch
    >>> model = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.ReLU())
    >>> with observing(model) as calibrator:
    ...     output = model(torch.ones(5, 2))
    >>> calibrator
    <Calibrator: 30 values in '0', '1'>
    """
    if not isinstance(model, _torch.nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    calibrator = given_or_new(calibrator)
    with contextlib.ExitStack() as hooks:
        progress = hooks.enter_context(progress_bar("torch"))

        def count_batch(*_: Any) -> None:
            progress.update()  # A hook's result would replace the output.

        hooks.enter_context(model.register_forward_hook(count_batch))
        for name, module in model.named_modules():
            if not list(module.children()) or list(module.parameters(recurse=False)):
                hook = functools.partial(_observe, calibrator, name)
                hooks.enter_context(module.register_forward_hook(hook))
        yield calibrator


def _observe(calibrator: Calibrator, name: str, module: Any, inputs: Any, output: Any) -> None:
    if isinstance(output, Mapping | tuple | list):
        for key, part in output.items() if isinstance(output, Mapping) else enumerate(output):
            _observe(calibrator, f"{name}[{key}]", module, inputs, part)
    elif isinstance(output, _torch.Tensor) and output.is_floating_point():
        # A transformer's encoder drops padding by making its batch a nested tensor.
        for part in output.unbind() if output.is_nested else [output]:
            calibrator.observe(name, part.cpu())


def __getattr__(name: str) -> Any:
    if name == "Observer":  # torchao takes seconds to import, and `observing` needs none of it.
        return importlib.import_module("registries._quantize.torch_observer").Observer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
