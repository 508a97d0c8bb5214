"""Keeping `torch.compile` out of kvsort: it would trace into Numba's compiler, and crash.

`torch.compiler.disable` wraps a function, which needs PyTorch and slows every call. What it does
for the tracer can be done with two marks instead, on the function and on its code.
"""

import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

_TRACER = "torch._dynamo"
_unmarked: list[CodeType] = []


def _mark_code() -> None:
    frames = sys.modules.get("torch._C._dynamo.eval_frame")
    while _unmarked and hasattr(frames, "_FrameExecStrategy"):
        skip = frames._FrameAction.SKIP  # type: ignore[union-attr]
        # The second is for all that the code calls.
        frames.set_code_exec_strategy(_unmarked.pop(), frames._FrameExecStrategy(skip, skip))  # type: ignore[union-attr]


class _Lookout:
    """An import hook that finds nothing. It only notices when the tracer arrives after kvsort."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        if name == _TRACER:
            _mark_code()


def keep_untraced(function: Callable[..., Any]) -> None:
    """Make a call of `function` a graph break, and let it run as plain Python."""
    function.__dict__["_torchdynamo_disable"] = True
    _unmarked.append(function.__code__)
    _mark_code()


if _TRACER not in sys.modules:
    # A new list, since another thread's import may be going through the old one.
    sys.meta_path = [_Lookout(), *sys.meta_path]
