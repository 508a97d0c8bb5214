"""Calibration of PyTorch models, by hooks or through torchao. Needs the `torch` extra."""

import contextlib
import dataclasses
import functools
import importlib
import types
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
    tuple, a dict or a dataclass are named as in "lstm[1][0]".

    Whatever `torch.compile` has compiled runs uncompiled within the block. A traced, scripted or
    exported model no longer calls its layers, and is refused.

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
    layers = list(_layers(model))
    # Compiled code would pass over hooks that were added after it was compiled.
    with _torch.compiler.set_stance("force_eager"), contextlib.ExitStack() as hooks:
        progress = hooks.enter_context(progress_bar("torch"))

        def count_batch(*_: Any) -> None:
            progress.update()  # A hook's result would replace the output.

        # Through the base class, since a scripted layer refuses hooks that would work.
        add_hook = _torch.nn.Module.register_forward_hook
        hooks.enter_context(add_hook(model, count_batch))
        for name, layer in layers:
            hooks.enter_context(add_hook(layer, functools.partial(_observe, calibrator, name)))
        yield calibrator


def _layers(model: Any) -> Iterator[tuple[str, Any]]:
    """Yield each layer, with the name that it has in the model before any `torch.compile`."""
    is_parametrized = _torch.nn.utils.parametrize.is_parametrized
    # A parametrization, such as `weight_norm`, is a child that computes weights, not activations.
    skipped = {
        part
        for module in model.modules()
        if is_parametrized(module)
        for part in module.parametrizations.modules()
    }
    for name, module in model.named_modules():
        if _is_captured(module):
            raise TypeError(
                f"{f'model.{name}' if name else 'model'} is a traced, scripted or exported graph, "
                "which does not call its layers: observe the model that it was made from, "
                "or use Observer with prepare_pt2e"
            )
        has_weights = is_parametrized(module) or list(module.parameters(recurse=False))
        if module not in skipped and (has_weights or not list(module.children())):
            yield ".".join(part for part in name.split(".") if part != "_orig_mod"), module


def _is_captured(module: Any) -> bool:
    if isinstance(module, _torch.fx.GraphModule):  # One from `symbolic_trace` does call its layers.
        return any(isinstance(node.target, _torch._ops.OpOverload) for node in module.graph.nodes)
    return isinstance(module, _torch.jit.ScriptModule) and bool(list(module.children()))


def _observe(calibrator: Calibrator, name: str, module: Any, inputs: Any, output: Any) -> None:
    if dataclasses.is_dataclass(type(output)) and not isinstance(output, Mapping):
        output = {
            each.name: getattr(output, each.name, None) for each in dataclasses.fields(output)
        }
    elif isinstance(output, types.SimpleNamespace):
        output = vars(output)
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
