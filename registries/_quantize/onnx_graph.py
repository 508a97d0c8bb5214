"""Reading an ONNX model: its activations, and a session that returns them."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from .extras import require

onnx, onnxruntime = require("onnx", "onnx"), require("onnxruntime", "onnx")

# The element types that ONNX Runtime quantizes.
_FLOATS: dict[int, np.dtype] = {
    onnx.TensorProto.FLOAT: np.dtype(np.float32),
    onnx.TensorProto.FLOAT16: np.dtype(np.float16),
}


class Graph:
    """A private copy of a model. Weights in files of their own stay there until they are needed."""

    def __init__(self, model: Any, least_opset: int = 0) -> None:
        self.folder = ""
        if isinstance(model, str | os.PathLike):
            self.folder = str(Path(model).absolute().parent)
            model = onnx.load(model, load_external_data=False)
        elif not isinstance(model, onnx.ModelProto):
            raise TypeError(f"model must be a path or a ModelProto, not {type(model).__name__}")
        opsets = [each.version for each in model.opset_import if each.domain in ("", "ai.onnx")]
        if opsets and opsets[0] < least_opset:
            model = onnx.version_converter.convert_version(model, least_opset)
        self.model = onnx.shape_inference.infer_shapes(model)
        graph = self.model.graph
        self.nodes = graph.node
        weights = {initializer.name for initializer in graph.initializer}
        self.dtypes: dict[str, np.dtype] = {
            each.name: _FLOATS[each.type.tensor_type.elem_type]
            for each in (*graph.input, *graph.value_info, *graph.output)
            if each.type.tensor_type.elem_type in _FLOATS and each.name not in weights
        }

    def activations(self, nodes: Iterable[Any]) -> list[str]:
        """Return the float tensors, other than weights, that `nodes` read or write."""
        names = (name for node in nodes for name in (*node.input, *node.output))
        return [name for name in dict.fromkeys(names) if name in self.dtypes]

    def session(self, names: list[str]) -> Any:
        """Make `names` outputs of the model, and return a session that runs it as it is written."""
        outputs = self.model.graph.output
        present = {output.name for output in outputs}
        outputs.extend(onnx.ValueInfoProto(name=name) for name in names if name not in present)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # Between runs, its idle threads would spin on the cores that the calibrator needs.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        folder_setting = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(folder_setting, self.folder)
        serialized = self.model.SerializeToString()
        return onnxruntime.InferenceSession(serialized, options, ["CPUExecutionProvider"])

    def with_weights(self) -> Any:
        onnx.load_external_data_for_model(self.model, self.folder)
        return self.model
