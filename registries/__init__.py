"""Thread-safe registries: a quantization calibrator, arrays as keys, and a fingerprint lookup.

`registries.onnx` and `registries.torch` connect the calibrator to those toolchains.
"""

from ._calibrator import Calibrator, default_calibrator
from ._fingerprint_lookup import FingerprintLookup, Outcome
from ._quantization import Quantization
from ._report import SummaryRow, SummaryTable
from ._results import Counts, Histogram
from ._tensor_key import TensorKey
from ._tensor_map import TensorMap
from ._weights import quantization_of

__all__ = [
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
    "quantization_of",
]
