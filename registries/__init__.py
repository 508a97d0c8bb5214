"""Thread-safe registries: a quantization calibrator, arrays as keys, and a fingerprint lookup.

`registries.onnx` and `registries.torch` connect the calibrator to those toolchains.
"""

import importlib
from types import ModuleType

from ._calibrator import Calibrator, default_calibrator
from ._fingerprint_lookup import FingerprintLookup, Outcome
from ._memoize import CacheInfo, memoize
from ._quantization import Quantization
from ._report import SummaryRow, SummaryTable
from ._results import Counts, Histogram
from ._tensor_key import TensorKey
from ._tensor_map import TensorMap
from ._weights import quantization_of

__all__ = [
    "CacheInfo",
    "Calibrator",
    "Counts",
    "FingerprintLookup",
    "Histogram",
    "Outcome",
    "Quantization",
    "SummaryRow",
    "SummaryTable",
    "TensorKey",
    "TensorMap",
    "default_calibrator",
    "memoize",
    "quantization_of",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("onnx", "torch"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
