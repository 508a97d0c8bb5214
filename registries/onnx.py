"""From an ONNX model to a quantized one, through ONNX Runtime. Needs the `onnx` extra.

Examples
--------
>>> import onnx, tempfile
>>> model = onnx.parser.parse_model('''
...     <ir_version: 10, opset_import: ["": 21]>
...     scale (float[N, 2] x) => (float[N, 1] y) <float[2, 1] w = {1, 2}> { y = MatMul(x, w) }
... ''')
>>> calibrator = calibrate(model, [{"x": np.float32([[1, 2], [-3, 0]])}])
>>> with tempfile.TemporaryDirectory() as folder:
...     quantize(model, f"{folder}/int8.onnx", calibrator)
"""

import contextlib
import os
import reprlib
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ._kvsort import as_array, choice
from ._quantize.calibrator import Calibrator, given_or_new
from ._quantize.extras import progress_bar, require
from ._quantize.onnx_graph import Graph, onnx
from ._quantize.ranges import METHODS, choose_range
from ._quantize.report import hazards
from ._quantize.scheme import Scheme

__all__ = ["calibrate", "quantize"]

_toolchain = require("onnxruntime.quantization", "onnx")
_QUANTIZABLE = {*_toolchain.registry.QLinearOpsRegistry, *_toolchain.registry.QDQRegistry}
# Before this opset, DequantizeLinear takes one scale only.
_FIRST_OPSET_WITH_CHANNELS = 13
_MAX_HAZARDS_SHOWN = 3


def calibrate(
    model: Any,
    batches: Iterable[Mapping[str, Any]],
    calibrator: Calibrator | None = None,
    *,
    op_types: Iterable[str] | None = None,
) -> Calibrator:
    """Run a model on the CPU, a batch at a time, and observe its float tensors under their names.

    Parameters
    ----------
    model : path or onnx.ModelProto
    batches : iterable of dicts
        Each maps the model's input names to arrays.
    calibrator : Calibrator, optional
        The one to add to and return. If the call fails, it is unchanged.
    op_types : list of str, optional
        Observe only what these operators read and write, such as `["Conv", "MatMul"]`.

    Examples
    --------
    >>> model = onnx.parser.parse_model(
    ...     '<ir_version: 10, opset_import: ["": 21]> f (float[N] x) => (float[N] y) {y = Relu(x)}'
    ... )
    >>> calibrate(model, [{"x": np.float32([-1, 2])}]).get_range("y")
    (0.0, 2.0)
    """
    calibrator = given_or_new(calibrator)
    if isinstance(batches, Mapping):
        raise TypeError("batches must yield dicts of inputs, not be one: put it in a list")
    if isinstance(op_types, str):
        raise TypeError(f"op_types must be a list of names, such as [{op_types!r}], not a str")
    graph, kinds = Graph(model), set(op_types or ())
    names = graph.activations(node for node in graph.nodes if not kinds or node.op_type in kinds)
    if not names:
        present = sorted({node.op_type for node in graph.nodes})
        raise ValueError(
            f"op_types must name an operator of float tensors; the model has {present}"
        )
    session, seen = graph.session(names), Calibrator(calibrator._keeps_histograms)
    del graph  # The session has its own copy of the weights.
    with progress_bar("onnx", _length(batches)) as progress:
        for batch in batches:
            _observe(session, names, batch, seen)
            progress.update()
    if not seen.names():
        raise ValueError("batches must yield at least one dict of inputs, but yielded none")
    calibrator.merge(seen)
    return calibrator


def quantize(
    model: Any,
    output: str | os.PathLike[str],
    calibrator: Calibrator,
    *,
    method: str = "mse",
    **options: Any,
) -> None:
    """Write a model that ONNX Runtime has quantized to a calibrator's ranges.

    Nodes that touch a tensor holding NaN, infinities or an attention mask's huge values stay in
    float, with a warning: no scale would leave anything of its other values.

    Parameters
    ----------
    model : path or onnx.ModelProto
    output : path
    calibrator : Calibrator
        From `calibrate`. Unless `op_types_to_quantize` is given, the operators quantized are
        those whose tensors it has all seen.
    method : {"mse", "minmax", "percentile", "entropy"}
        As in `Calibrator.get_range`, for the width and symmetry of the activations' type.
    **options
        For `onnxruntime.quantization.quantize_static`, such as `per_channel=True`.

    Examples
    --------
    >>> import tempfile
    >>> model = onnx.parser.parse_model(
    ...     '<ir_version: 10, opset_import: ["": 21]> f (float[N] x) => (float[N] y) {y = Add(x,x)}'
    ... )
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     quantize(model, f"{folder}/int8.onnx", calibrate(model, [{"x": np.float32([-1, 2])}]))
    ...     onnx.load(f"{folder}/int8.onnx").graph.node[0].op_type
    'QuantizeLinear'
    """
    if not isinstance(calibrator, Calibrator):
        raise TypeError(f"calibrator must be a Calibrator, not {type(calibrator).__name__}")
    method, scheme = choice(method, "method", METHODS), _activation_scheme(options)
    graph = Graph(model, _FIRST_OPSET_WITH_CHANNELS if options.get("per_channel") else 0)
    summaries = {
        name: each for name, each in calibrator._snapshot().items() if name in graph.dtypes
    }
    for number, node in enumerate(graph.nodes):
        node.name = node.name or f"{node.op_type}_unnamed_{number}"  # Exclusion goes by name.
    nodes = _nodes_to_quantize(graph, set(summaries), options)
    found = {name: hazards(name, summaries[name]) for name in graph.activations(nodes)}
    spoiled = {name: causes for name, causes in found.items() if causes}
    in_float = [
        node.name for node in nodes if not spoiled.keys().isdisjoint(graph.activations([node]))
    ]
    ranges = {}
    for name, summary in summaries.items():
        if summary.low.ndim:
            raise ValueError(f"calibrator must have one range for {name!r}, not one per channel")
        is_empty = not summary.low <= summary.high
        ends = (0, 0) if is_empty else choose_range(name, summary, method, scheme)
        ranges[name] = tuple(np.array(end, graph.dtypes[name]) for end in ends)
    if spoiled:
        _warn_of(spoiled, len(in_float))
    options["op_types_to_quantize"] = sorted({node.op_type for node in nodes})
    options["nodes_to_exclude"] = [*(options.get("nodes_to_exclude") or ()), *in_float]
    _quantize_static(graph.with_weights(), output, ranges, options)


def _length(batches: Any) -> int | None:
    # ONNX Runtime's own data readers have a `__len__` that refuses.
    with contextlib.suppress(TypeError, NotImplementedError):
        return len(batches)
    return None


def _observe(session: Any, names: list[str], batch: Any, calibrator: Calibrator) -> None:
    """The batch's tensors are freed on return, before those of the next are made."""
    if not isinstance(batch, Mapping):
        raise TypeError(f"batches must yield dicts of inputs, not {type(batch).__name__}")
    # ONNX Runtime gives a list the input's own element type.
    inputs = {
        name: value if isinstance(value, list) else as_array(value, f"input {name!r}")
        for name, value in batch.items()
    }
    for name, tensor in zip(names, session.run(names, inputs), strict=True):
        calibrator.observe(name, tensor)


def _activation_scheme(options: dict[str, Any]) -> Scheme:
    kind = options.get("activation_type", _toolchain.QuantType.QInt8)
    if not isinstance(kind, _toolchain.QuantType):
        raise TypeError(f"activation_type must be ONNX Runtime's QuantType, not {kind!r}")
    extra = options.get("extra_options") or {}
    symmetric = extra.get("ActivationSymmetric") or extra.get("CalibTensorRangeSymmetric")
    return Scheme.of_dtype(onnx.helper.tensor_dtype_to_np_dtype(kind.tensor_type), bool(symmetric))


def _nodes_to_quantize(graph: Graph, known: set[str], options: dict[str, Any]) -> list[Any]:
    """Return the nodes that `options` select, all of whose tensors must be among `known`."""
    kinds, chosen = options.get("op_types_to_quantize"), options.get("nodes_to_quantize")
    excluded = options.get("nodes_to_exclude") or ()
    nodes = [
        node
        for node in graph.nodes
        if node.op_type in (kinds or _QUANTIZABLE)
        and node.name not in excluded
        and (not chosen or node.name in chosen)
    ]
    missing = [name for name in graph.activations(nodes) if name not in known]
    if not kinds and not chosen:
        unseen = {node.op_type for node in nodes if not known.issuperset(graph.activations([node]))}
        nodes = [node for node in nodes if node.op_type not in unseen]
    if missing and (kinds or chosen or not graph.activations(nodes)):
        raise ValueError(
            f"calibrator has no range for {reprlib.repr(missing)}: "
            "calibrate this model, with op_types that include those to quantize"
        )
    if not nodes:
        raise ValueError("the model has no node that these options would quantize")
    return nodes


def _warn_of(spoiled: dict[str, list[str]], nodes: int) -> None:
    shown = [f"{name!r} ({'; '.join(causes)})" for name, causes in spoiled.items()]
    if len(shown) > _MAX_HAZARDS_SHOWN:
        shown[_MAX_HAZARDS_SHOWN:] = [f"and {len(shown) - _MAX_HAZARDS_SHOWN} more"]
    warnings.warn(
        f"{nodes} {'node stays' if nodes == 1 else 'nodes stay'} in float, since no scale suits "
        f"{', '.join(shown)}. Leave them out with op_types_to_quantize or nodes_to_exclude",
        stacklevel=3,
    )


def _quantize_static(model: Any, output: Any, ranges: dict[str, Any], options: Any) -> None:
    """Hand the ranges over as a cache of calibration, so that ONNX Runtime does none itself."""
    method = _toolchain.CalibrationMethod.MinMax
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "ranges.json")
        _toolchain.save_tensors_data(_toolchain.TensorsData(method, ranges), cache)
        _toolchain.quantize_static(
            model, output, None, calibrate_method=method, calibration_cache_path=cache, **options
        )
