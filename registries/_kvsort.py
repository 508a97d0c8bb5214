"""All that the registries take from kvsort. Numba loads only when a kernel first runs."""

from kvsort._args.adapters import as_array
from kvsort._args.options import choice, flag, integer
from kvsort._summary.levels import Levels
from kvsort._summary.narrowing import narrow
from kvsort._summary.summary import (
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
