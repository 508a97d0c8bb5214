"""Thread-safe registries: a quantization calibrator, arrays as keys, and a fingerprint lookup.

`registries.onnx` and `registries.torch` connect the calibrator to those toolchains.
"""

import importlib
import sys
from types import ModuleType

from ._cache.memoize import CacheInfo, memoize
from ._cache.tensor_key import TensorKey
from ._cache.tensor_map import TensorMap
from ._fingerprint_lookup import FingerprintLookup, Outcome
from ._quantize.calibrator import Calibrator, default_calibrator
from ._quantize.distribution import Histogram
from ._quantize.report import SummaryRow, SummaryTable
from ._quantize.scheme import Quantization
from ._quantize.summaries import Counts
from ._quantize.weights import quantization_of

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

# New pickles name the public path, so that private files are free to move.
for _name in __all__:
    globals()[_name].__module__ = __name__
# Pickles written by earlier releases name these modules at the top of the package.
for _name in (
    "_cache.tensor_key",
    "_cache.tensor_map",
    "_quantize.calibrator",
    "_quantize.summaries",
):
    sys.modules[f"{__name__}._{_name.partition('.')[2]}"] = sys.modules[f"{__name__}.{_name}"]


def __getattr__(name: str) -> ModuleType:
    if name in ("onnx", "torch"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
