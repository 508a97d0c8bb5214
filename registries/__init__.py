"""Thread-safe registries: a fingerprint lookup, arrays as keys, and a quantization calibrator."""

from ._calibrator import Calibrator, Counts, Histogram, Quantization, default_calibrator
from ._fingerprint_lookup import FingerprintLookup, Outcome
from ._tensor_key import TensorKey
from ._tensor_map import TensorMap

__all__ = [
    "Calibrator",
    "Counts",
    "FingerprintLookup",
    "Histogram",
    "Outcome",
    "Quantization",
    "TensorKey",
    "TensorMap",
    "default_calibrator",
]
