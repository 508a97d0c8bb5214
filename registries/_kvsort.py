"""All that the registries take from kvsort. Numba loads only when a kernel first runs."""

from kvsort._containers import as_array
from kvsort._keys.options import choice, flag, integer
from registries._quantize.levels import Levels
from registries._quantize.narrowing import narrow
from registries._quantize.summary import (
    MAX_BINS,
    MAX_SHIFT,
    Bins,
    Summary,
    as_exact_floats,
    bin_numbers,
    checked_axis,
    summarize,
)

__all__ = [
    "MAX_BINS",
    "MAX_SHIFT",
    "Bins",
    "Levels",
    "Summary",
    "as_array",
    "as_exact_floats",
    "bin_numbers",
    "checked_axis",
    "choice",
    "flag",
    "integer",
    "narrow",
    "summarize",
]
