"""Which nodes of an ONNX model stay in float, and why."""

import collections
import warnings
from typing import Any

import numpy as np

from .onnx_graph import Graph
from .onnx_options import Options
from .report import hazards
from .summary import Summary

_PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_INPUTS_THAT_CAN_BE_WEIGHTS = dict.fromkeys(_PRODUCTS, 2) | {"Gather": 1}
# Operators that lay their inputs' values side by side in one tensor.
_JOINS = ("Concat", "ScatterElements", "ScatterND", "Where")
# Parts of names, so that ONNX Runtime's fused forms count too.
_TRANSFORMER_OPERATORS = ("Attention", "LayerNormalization", "RMSNormalization")
# With this many steps, a part is off by at most 3% of its own range. Asking for more would leave
# in float the skip connections of convolutional networks, whose ranges often differ severalfold.
_LEAST_STEPS_FOR_A_PART = 16
_MAX_CAUSES_SHOWN = 3


def leave_in_float(
    graph: Graph, nodes: list[Any], summaries: dict[str, Summary], settings: Options
) -> list[str]:
    """Return the names of those of `nodes` that quantizing would ruin, and warn of them.

    For a transformer, `settings` is also changed to leave the results of products in float.
    """
    left: dict[str, str] = {}
    reasons = []
    if (
        not settings.lists_operators
        and not settings.has_wide_activations
        and _is_transformer(graph)
    ):
        left = {node.name: node.op_type for node in _without_weights(graph, nodes)}
        nodes = [node for node in nodes if node.name not in left]
        # Not of convolutions, whose integer kernels all write integers.
        settings.leave_results_in_float(["Gemm", "MatMul"])
        reasons.append("in a transformer only weights and what they multiply are quantized")
    tensors = graph.activations(nodes)
    causes = {} if settings.lists_operators else _with_unlike_parts(graph, summaries, settings)
    causes |= _with_hazards(tensors, summaries)
    if shown := [f"{name!r} ({causes[name]})" for name in tensors if name in causes]:
        if len(shown) > _MAX_CAUSES_SHOWN:
            shown[_MAX_CAUSES_SHOWN:] = [f"and {len(shown) - _MAX_CAUSES_SHOWN} more"]
        reasons.append(f"no scale suits {', '.join(shown)}")
        touching = (node for node in nodes if causes.keys() & graph.activations([node]))
        left |= {node.name: node.op_type for node in touching}
    if reasons:
        kinds = collections.Counter(left.values()).most_common()
        counts = ", ".join(f"{count} {kind}" for kind, count in kinds) or "only results"
        warnings.warn(
            f"{len(left)} {'node stays' if len(left) == 1 else 'nodes stay'} in float ({counts}), "
            f"since {', and '.join(reasons)}. "
            "Choose for yourself with op_types_to_quantize or nodes_to_exclude",
            stacklevel=3,
        )
    return list(left)


def _is_transformer(graph: Graph) -> bool:
    """Whether the model has attention or layer normalization.

    A few channels of such a model's hidden states are far larger than the rest, and each rounding
    of those states stays in the residual sum. Its products with weights are most of its work.
    """
    computed = _computed(graph)
    return any(
        any(part in node.op_type for part in _TRANSFORMER_OPERATORS)
        or (node.op_type in ("Einsum", "MatMul") and sum(x in computed for x in node.input) > 1)
        for node in graph.nodes
    )


def _without_weights(graph: Graph, nodes: list[Any]) -> list[Any]:
    """Return the float ones of `nodes` that neither multiply by weights nor look them up."""
    computed = _computed(graph)
    return [
        node
        for node in nodes
        if graph.activations([node])
        and computed.issuperset(node.input[: _INPUTS_THAT_CAN_BE_WEIGHTS.get(node.op_type, 0)])
    ]


def _with_hazards(names: list[str], summaries: dict[str, Summary]) -> dict[str, str]:
    """Describe each of the tensors that holds NaN, infinities or a mask."""
    found = {name: hazards(name, summaries[name]) for name in names}
    return {name: "; ".join(causes) for name, causes in found.items() if causes}


def _with_unlike_parts(
    graph: Graph, summaries: dict[str, Summary], settings: Options
) -> dict[str, str]:
    """Describe each tensor whose parts cannot share a scale, as a detector's boxes and scores."""
    computed, body = _computed(graph), set[str]()
    for node in reversed(graph.nodes):
        if node.op_type in _PRODUCTS or not body.isdisjoint(node.output):
            body.update(graph.activations([node]))
    found: dict[str, str] = {}
    for node in graph.nodes:
        inputs = [name for name in node.input if name in computed and name in graph.dtypes]
        # After the last product, each value is a result. Before it, sums of tensors blend their
        # parts, and a factor for each channel is only a normalization.
        is_head, sizes = body.isdisjoint(node.output), []
        if node.op_type in _JOINS:
            sizes = [_width(summaries[name]) for name in inputs if name in summaries]
        elif node.op_type in ("Div", "Mul") and is_head:
            factors = [graph.constant(name) for name in node.input]
            sizes = [size for each in factors if each is not None for size in np.unique(abs(each))]
        sizes = [float(size) for size in sizes if 0 < size < np.inf]
        ratio = max(sizes) / min(sizes) if sizes else 0
        keeps_parts = is_head or node.op_type in _JOINS or len(inputs) == 1
        inherited = [found[name] for name in inputs if name in found]
        for name in graph.dtypes.keys() & node.output:
            if ratio > 1 and settings.scheme_of(name).steps / ratio < _LEAST_STEPS_FOR_A_PART:
                found[name] = f"the ranges of its parts differ {ratio:,.0f}-fold"
            elif inherited and keeps_parts and node.op_type not in _PRODUCTS:
                found[name] = inherited[0]
    return found


def _computed(graph: Graph) -> set[str]:
    """Return the tensors that depend on the model's inputs."""
    whole = graph.model.graph
    found = {each.name for each in whole.input} - {each.name for each in whole.initializer}
    for node in graph.nodes:
        if not found.isdisjoint(node.input):
            found.update(node.output)
    return found


def _width(summary: Summary) -> float:
    return max(float(summary.high), 0) - min(float(summary.low), 0)
