"""All that the registries take from kvsort. Numba loads only when `summarize` first runs."""

from kvsort._args.adapters.reading import as_array
from kvsort._args.options import choice, flag, integer
from kvsort._summary.summary import MAX_BINS, MAX_SHIFT, Bins, Summary, bin_numbers, summarize

__all__ = [
    "MAX_BINS",
    "MAX_SHIFT",
    "Bins",
    "Summary",
    "as_array",
    "bin_numbers",
    "choice",
    "flag",
    "integer",
    "summarize",
]
