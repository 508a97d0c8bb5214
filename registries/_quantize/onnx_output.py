"""The checks that a quantized model passes before it replaces the output."""

import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from .._checks import checked_path
from .onnx_graph import onnx, onnxruntime

# The lengths to try for the dimensions that a model leaves open. The first is the cheapest, and
# the second is enough for the strides of an image network.
_TRIAL_LENGTHS = (1, 32)
_ONLY_FATAL_ERRORS = 4


def checked_output(output: Any, sources: list[Path], has_data_file: bool) -> Path:
    """Refuse an output that, or whose file of weights, is one of `sources` by any name."""
    path = checked_path(output, "output")
    if path.exists() and not path.is_file():
        raise ValueError(f"output must be the path of a regular file, not {str(path)!r}")
    for written in [path, _data_file(path)] if has_data_file else [path]:
        for source in sources:
            if written.exists() and source.exists() and written.samefile(source):
                raise ValueError(
                    f"output {str(path)!r} would replace {str(source)!r}, which the float model "
                    "is read from: give another path"
                )
    return path


def keep_private(draft: Path, output: Path) -> None:
    """Weights that move from `output` to a file of their own keep the mode that they had."""
    if output.exists() and _data_file(draft).exists():
        shutil.copymode(output, _data_file(draft))


def _data_file(model: Path) -> Path:
    return model.with_name(f"{model.name}.data")


def check_runs(quantized: Path, original: Any) -> None:
    """Raise a ValueError if the original model loads, or runs on zeros, and the other does not."""
    for length in _TRIAL_LENGTHS:
        steps, failure = _trial(quantized, length)
        if failure is None:
            return
        if _trial(original, length)[0] > steps:
            raise ValueError(
                f"the quantized model does not {'run' if steps else 'load'}, though the float one "
                "does, so output was left as it was. Try other options, or leave the operator out "
                f"with op_types_to_quantize or nodes_to_exclude. ONNX Runtime says: {failure}"
            ) from failure


def _trial(model: Any, length: int) -> tuple[int, Exception | None]:
    """Load a model as a user would, then run it. Return how many steps worked, and the error."""
    steps, options = 0, onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL_ERRORS
    try:
        session = onnxruntime.InferenceSession(_source(model), options, ["CPUExecutionProvider"])
        steps += 1
        session.run(None, {each.name: _zeros(each, length) for each in session.get_inputs()})
    except Exception as error:  # ONNX Runtime's errors have no base class of their own.
        return steps, error
    return steps + 1, None


def _source(model: Any) -> str | bytes:
    if not isinstance(model, onnx.ModelProto):
        form = onnx.serialization.registry.get_format_from_file_extension(Path(model).suffix)
        if form in (None, "protobuf"):
            return os.fspath(model)
        model = onnx.load(model)  # ONNX Runtime reads none of the text formats.
    return model.SerializeToString()


def _zeros(argument: Any, length: int) -> np.ndarray:
    element = argument.type.removeprefix("tensor(").removesuffix(")").upper()
    dtype = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.DataType.Value(element))
    shape = [each if isinstance(each, int) else length for each in argument.shape]
    return np.full(shape, "" if element == "STRING" else 0, dtype)
