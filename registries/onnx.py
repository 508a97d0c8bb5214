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

from ._checks import checked_percentile
from ._kvsort import as_array, choice, drafted
from ._quantize.calibrator import Calibrator, given_or_new
from ._quantize.extras import progress_bar
from ._quantize.onnx_graph import Graph
from ._quantize.onnx_options import Options, toolchain
from ._quantize.onnx_output import check_runs, checked_output, keep_private
from ._quantize.onnx_selection import leave_in_float
from ._quantize.ranges import DEFAULT_PERCENTILE, METHODS, choose_range

__all__ = ["calibrate", "quantize"]

_QUANTIZABLE = {*toolchain.registry.QLinearOpsRegistry, *toolchain.registry.QDQRegistry}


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
    >>> import onnx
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
    percentile: float = DEFAULT_PERCENTILE,
    **options: Any,
) -> None:
    """Write a model that ONNX Runtime has quantized to a calibrator's ranges.

    In a model with attention or layer normalization, only weights and what they multiply are
    quantized. In any model, a node stays in float if it touches a tensor that no one scale suits:
    one with parts of very different ranges, or with NaN, infinities or an attention mask.

    A warning says what was left. Given `op_types_to_quantize` or `nodes_to_quantize`, all that is
    listed is quantized, except where it touches NaN, infinities or a mask, which have no scale.

    The new model is loaded and run on zeros before it replaces `output`. If that fails where the
    float model does not, a ValueError is raised and `output` stays as it was.

    Parameters
    ----------
    model : path or onnx.ModelProto
    output : path
        Not a file that the model is read from.
    calibrator : Calibrator
        From `calibrate`. Unless `op_types_to_quantize` is given, the operators quantized are
        those whose tensors it has all seen.
    method : {"mse", "minmax", "percentile", "entropy"}
        As in `Calibrator.get_range`, for the width and symmetry of each activation's type.
    percentile : float
        For "percentile": `100 - percentile` percent is clipped from each tail.
    **options
        For `onnxruntime.quantization.quantize_static`, such as `per_channel=True`.

    Examples
    --------
    >>> import onnx, tempfile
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
    method, percentile = choice(method, "method", METHODS), checked_percentile(percentile)
    settings = Options(options)
    graph = Graph(model, settings.least_opset())
    output = checked_output(output, graph.files, bool(options.get("use_external_data_format")))
    if options.get("per_channel"):
        graph.untie_square_weights()
    summaries = graph.summaries_from(calibrator._snapshot())
    for number, node in enumerate(graph.nodes):
        node.name = node.name or f"{node.op_type}_unnamed_{number}"  # Exclusion goes by name.
    nodes = _nodes_to_quantize(graph, set(summaries), options)
    ranges = {}
    for name, summary in summaries.items():
        if summary.low.ndim:
            raise ValueError(f"calibrator must have one range for {name!r}, not one per channel")
        scheme, is_empty = settings.scheme_of(name), not summary.low <= summary.high
        ends = (0, 0) if is_empty else choose_range(name, summary, method, scheme, percentile)
        ranges[name] = tuple(np.array(end, graph.dtypes[name]) for end in ends)
    selection = {
        "op_types_to_quantize": sorted({node.op_type for node in nodes}),
        "nodes_to_exclude": [
            *(options.get("nodes_to_exclude") or ()),
            *leave_in_float(graph, nodes, summaries, settings),
        ],
    }
    unused = _unknown_nodes(graph, options)
    if method != "percentile" and percentile != DEFAULT_PERCENTILE:
        unused.append('percentile, without method="percentile"')
    with drafted(output) as (draft,):
        _quantize_static(graph.with_weights(), draft, ranges, settings.given | selection)
        del graph, nodes  # The check loads the weights again.
        check_runs(draft, model)
        keep_private(draft, output)
        if unused := unused + settings.unused():
            warnings.warn(f"these options had no effect: {'; '.join(unused)}", stacklevel=2)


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
    fused = [node.op_type for node in graph.fused_with_weights() if node.name not in excluded]
    if not kinds and not chosen and (in_float := set(fused) - {node.op_type for node in nodes}):
        warnings.warn(
            f"the fused operators {sorted(in_float)} keep their float weights: "
            "quantize the model before it is optimized",
            stacklevel=3,
        )
    return nodes


def _unknown_nodes(graph: Graph, options: dict[str, Any]) -> list[str]:
    present = {node.name for node in graph.nodes}
    return [
        f"{reprlib.repr(absent)} in {option}, as the model has no such node"
        for option in ("nodes_to_quantize", "nodes_to_exclude")
        if (absent := [name for name in options.get(option) or () if name not in present])
    ]


def _quantize_static(model: Any, output: Any, ranges: dict[str, Any], options: Any) -> None:
    """Hand the ranges over as a cache of calibration, so that ONNX Runtime does none itself."""
    method = toolchain.CalibrationMethod.MinMax
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "ranges.json")
        toolchain.save_tensors_data(toolchain.TensorsData(method, ranges), cache)
        toolchain.quantize_static(
            model, output, None, calibrate_method=method, calibration_cache_path=cache, **options
        )
