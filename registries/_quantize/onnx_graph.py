"""Reading an ONNX model: its activations, and a session that returns them."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from .extras import require
from .summary import Summary, summarize

onnx, onnxruntime = require("onnx", "onnx"), require("onnxruntime", "onnx")

# The element types that ONNX Runtime quantizes.
_FLOATS: dict[int, np.dtype] = {
    onnx.TensorProto.FLOAT: np.dtype(np.float32),
    onnx.TensorProto.FLOAT16: np.dtype(np.float16),
}
_FLOATS_BY_NAME = {
    "tensor(float)": onnx.TensorProto.FLOAT,
    "tensor(float16)": onnx.TensorProto.FLOAT16,
}
_STANDARD_DOMAINS = ("", "ai.onnx")
# The opsets that brought QuantizeLinear, and that ONNX Runtime converts older models to.
_FIRST_OPSET_WITH_QUANTIZATION, _OPSET_FOR_OLDER_MODELS = 10, 11
# Operators whose output has exactly the values of their first input.
_REARRANGEMENTS = ("Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze")


class Graph:
    """A private copy of a model. Weights in files of their own stay there until they are needed."""

    def __init__(self, model: Any, least_opset: int | None = None) -> None:
        """With `least_opset`, the model is converted to an opset that it can be quantized in."""
        self.folder, self.files = "", []
        if isinstance(model, str | os.PathLike):
            self.folder = str(Path(model).absolute().parent)
            self.files.append(Path(model))
            model = onnx.load(model, load_external_data=False)
        elif not isinstance(model, onnx.ModelProto):
            raise TypeError(f"model must be a path or a ModelProto, not {type(model).__name__}")
        external = onnx.external_data_helper
        stored = filter(external.uses_external_data, external._get_all_tensors(model))
        self.files += {Path(self.folder, external.ExternalDataInfo(x).location) for x in stored}
        self._original_tensors = set(_tensors_of(model.graph.node))
        opsets = [each.version for each in model.opset_import if each.domain in _STANDARD_DOMAINS]
        if opsets and least_opset is not None:
            if opsets[0] < _FIRST_OPSET_WITH_QUANTIZATION:
                least_opset = max(least_opset, _OPSET_FOR_OLDER_MODELS)
            if opsets[0] < least_opset:
                model = onnx.version_converter.convert_version(model, least_opset)
        self.model = onnx.shape_inference.infer_shapes(model)
        graph = self.model.graph
        self.nodes = graph.node
        self._complete_types()
        weights = {initializer.name for initializer in graph.initializer}
        self.dtypes: dict[str, np.dtype] = {
            each.name: _FLOATS[each.type.tensor_type.elem_type]
            for each in (*graph.input, *graph.value_info, *graph.output)
            if each.type.tensor_type.elem_type in _FLOATS and each.name not in weights
        }

    def activations(self, nodes: Iterable[Any]) -> list[str]:
        """Return the float tensors, other than weights, that `nodes` read or write."""
        return [name for name in _tensors_of(nodes) if name in self.dtypes]

    def constant(self, name: str) -> np.ndarray | None:
        """Return the values of an initializer or of a Constant node's tensor, if `name` is one."""
        tensors = [each for each in self.model.graph.initializer if each.name == name]
        for node in self.nodes:
            if node.op_type == "Constant" and node.output[0] == name:
                tensors += [each.t for each in node.attribute if each.name == "value"]
        return onnx.numpy_helper.to_array(tensors[0], self.folder) if tensors else None

    def fused_with_weights(self) -> list[Any]:
        """Return the nodes from outside the ONNX standard that multiply by float weights."""
        weights = self.model.graph.initializer
        matrices = {
            each.name for each in weights if len(each.dims) > 1 and each.data_type in _FLOATS
        }
        fused = (node for node in self.nodes if node.domain not in _STANDARD_DOMAINS)
        return [node for node in fused if not matrices.isdisjoint(node.input)]

    def untie_square_weights(self) -> None:
        """Give a square matrix a copy for each way in which it is used.

        Uses may need scales along different axes, and ONNX Runtime would give them all the same
        ones. For any other shape, that is an error which shows when the model is run.
        """
        weights = self.model.graph.initializer
        squares = {each.name: each for each in weights if each.dims[1:] == each.dims[:1] != []}
        copies: dict[str, dict[tuple[str, int, bool], str]] = {name: {} for name in squares}
        for node in self.nodes:
            is_transposed = any(each.name == "transB" and each.i for each in node.attribute)
            for place, name in enumerate(node.input):
                if name in squares:
                    uses, use = copies[name], (node.op_type, place, is_transposed)
                    if uses and use not in uses:
                        weights.append(squares[name])
                        weights[-1].name = uses[use] = f"{name}_untied_{len(uses)}"
                    node.input[place] = uses.setdefault(use, name)

    def summaries_from(self, known: dict[str, Summary]) -> dict[str, Summary]:
        """Return those of `known` that are this model's, and those of what its conversion added.

        A newer opset turns attributes into constants, and wraps some operators in reshapes.
        """
        found = {name: each for name, each in known.items() if name in self.dtypes}
        added = self.dtypes.keys() - self._original_tensors
        for node in *self.nodes, *reversed(self.nodes):
            if node.op_type in _REARRANGEMENTS:
                ends = node.input[0], node.output[0]
                for source, target in ends, ends[::-1]:
                    if source in found and target in added:
                        found.setdefault(target, found[source])
            elif node.op_type == "Constant" and node.output[0] in added - found.keys():
                values = onnx.numpy_helper.to_array(node.attribute[0].t)
                found[node.output[0]] = summarize(values, None, shift=0, threads=1)
        return found

    def session(self, names: list[str]) -> Any:
        """Return a session that runs the model as it is written, with `names` as outputs too."""
        outputs = self.model.graph.output
        count, present = len(outputs), {output.name for output in outputs}
        outputs.extend(onnx.ValueInfoProto(name=name) for name in names if name not in present)
        serialized = self.model.SerializeToString()
        del outputs[count:]
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # Between runs, its idle threads would spin on the cores that the calibrator needs.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        folder_setting = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(folder_setting, self.folder)
        return onnxruntime.InferenceSession(serialized, options, ["CPUExecutionProvider"])

    def with_weights(self) -> Any:
        onnx.load_external_data_for_model(self.model, self.folder)
        return self.model

    def _complete_types(self) -> None:
        """Ask ONNX Runtime for the types that ONNX loses after an operator it does not know."""
        graph = self.model.graph
        described = {each.name: each for each in (*graph.value_info, *graph.output)}
        untyped = {
            name
            for node in self.nodes
            for name in node.output
            if name and not (name in described and _has_type(described[name].type))
        }
        if not untyped:
            return
        try:
            outputs = self.session(sorted(untyped)).get_outputs()
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            warnings.warn(
                f"{len(untyped)} tensors of unknown type will stay in float: {error}", stacklevel=4
            )
            return
        for output in outputs:
            if output.name in untyped and output.type in _FLOATS_BY_NAME:
                info = described.get(output.name) or graph.value_info.add(name=output.name)
                info.type.tensor_type.elem_type = _FLOATS_BY_NAME[output.type]


def _has_type(kind: Any) -> bool:
    return bool(kind.tensor_type.elem_type) or kind.WhichOneof("value") not in (None, "tensor_type")


def _tensors_of(nodes: Iterable[Any]) -> list[str]:
    return list(dict.fromkeys(name for node in nodes for name in (*node.input, *node.output)))
