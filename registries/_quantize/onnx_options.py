"""What the options of ONNX Runtime's `quantize_static` mean for the ranges and for the model."""

from collections.abc import Iterator
from typing import Any

from .extras import require
from .onnx_graph import onnx
from .scheme import Scheme

toolchain = require("onnxruntime.quantization", "onnx")

# Options that would have ONNX Runtime choose other ranges than the calibrator's, and what to do.
_REFUSED = {
    "calibrate_method": "give `method`",
    "calibration_data_reader": "give the batches to `calibrate`",
    "calibration_cache_path": "use `Calibrator.save` and `Calibrator.load`",
}
_REFUSED_EXTRAS = {
    "CalibPercentile": 'give method="percentile" and `percentile`',
    "CalibMovingAverage": "choose a `method`, since a calibrator keeps no order of batches",
}
# ONNX Runtime looks these up, but uses them only for a calibration of its own.
_IDLE_EXTRAS = ("CalibMaxIntermediateOutputs", "CalibMovingAverageConstant")
_SIXTEEN_BITS = (toolchain.QuantType.QInt16, toolchain.QuantType.QUInt16)
# The first opsets whose DequantizeLinear takes a scale for each channel, and 16 bits or blocks.
_FIRST_OPSET_WITH_CHANNELS = 13
_FIRST_OPSET_WITH_16_BITS = 21


class _WatchedDict(dict[str, Any]):
    """Notes which keys are looked up, since ONNX Runtime passes over the others in silence."""

    def __init__(self, items: Any) -> None:
        super().__init__(items)
        self.looked_up: set[object] = set()

    def __contains__(self, key: object) -> bool:
        self.looked_up.add(key)
        return super().__contains__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


class Options:
    """A caller's options, checked. `given` is a copy, ready for `quantize_static`."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._extra = _WatchedDict(options.get("extra_options") or {})
        self.given: dict[str, Any] = options | {"extra_options": self._extra}
        for name, remedy in _REFUSED.items():
            if name in options:
                raise TypeError(
                    f"{name} cannot be given, as the calibrator has the ranges: {remedy}"
                )
        for name, remedy in _REFUSED_EXTRAS.items():
            if self._extra.get(name) not in (None, False):
                raise ValueError(f"extra_options[{name!r}] would have no effect here: {remedy}")
        activation_type = options.get("activation_type", toolchain.QuantType.QInt8)
        self._activation_type = _quant_type(activation_type, "activation_type")
        self.has_wide_activations = self._activation_type in _SIXTEEN_BITS
        self.lists_operators = bool(
            options.get("op_types_to_quantize") or options.get("nodes_to_quantize")
        )
        self._overrides = self._extra.get("TensorQuantOverrides") or {}
        for name, entries in self._overrides.items():
            if not isinstance(entries, list) or not all(isinstance(x, dict) for x in entries):
                raise TypeError(
                    f"TensorQuantOverrides[{name!r}] must be a list of dicts, not {entries!r}"
                )

    def scheme_of(self, tensor: str) -> Scheme:
        """Return the levels that an activation will be rounded to."""
        override = (self._overrides.get(tensor) or [{}])[0]
        kind = override.get("quant_type", self._activation_type)
        element = _quant_type(kind, f"the quant_type of {tensor!r}").tensor_type
        symmetric = override.get("symmetric", self._extra.get("ActivationSymmetric"))
        symmetric = bool(symmetric or self._extra.get("CalibTensorRangeSymmetric"))
        return Scheme.of_dtype(onnx.helper.tensor_dtype_to_np_dtype(element), symmetric)

    def leave_results_in_float(self, kinds: list[str]) -> None:
        """Unless the caller has chosen, or asked for QOperator, whose operators write integers."""
        if self.given.get("quant_format") != toolchain.QuantFormat.QOperator:
            self._extra.setdefault("OpTypesToExcludeOutputQuantization", kinds)

    def least_opset(self) -> int:
        """Return the oldest opset in which the quantized model can be written."""
        overrides = list(self._each_override())
        kinds = [self._activation_type, self.given.get("weight_type")]
        kinds += [override.get("quant_type") for override in overrides]
        if self._extra.get("BlockSize") or any(kind in _SIXTEEN_BITS for kind in kinds):
            return _FIRST_OPSET_WITH_16_BITS
        has_channels = self.given.get("per_channel") or any("axis" in each for each in overrides)
        return _FIRST_OPSET_WITH_CHANNELS if has_channels else 0

    def unused(self) -> list[str]:
        """Once `quantize_static` has run, return the options that can have had no effect."""
        used = self._extra.looked_up.difference(_IDLE_EXTRAS)
        names = [f"extra_options[{name!r}]" for name in self._extra if name not in used]
        return names + ["calibration_providers"] * bool(self.given.get("calibration_providers"))

    def _each_override(self) -> Iterator[dict[str, Any]]:
        for entries in self._overrides.values():
            for entry in entries:
                yield from (entry, entry.get("convert") or {})


def _quant_type(kind: Any, name: str) -> Any:
    if not isinstance(kind, toolchain.QuantType):
        raise TypeError(f"{name} must be ONNX Runtime's QuantType, not {kind!r}")
    return kind
