"""Making rows contiguous, for operations whose kernels take no stride."""

import numpy as np

from kvsort._jit.declare import driver
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import share_threads, threads_for
from kvsort._sort.layout import Rows, copy_panel, panels_in, rows_in_panel


@parallel
@driver
def _copy_panels(
    start: int,
    stop: int,
    array: np.ndarray,
    rows: Rows,
    copied: np.ndarray,
    inward: bool,
    threads: int,
) -> None:
    count = rows_in_panel(rows.length)
    for first in range(start * count, stop * count, count):
        panel = copied[first * rows.length : (first + count) * rows.length]
        copy_panel.in_parallel(threads, rows.length, array, rows, first, panel, inward)


@driver
def copy_rows(
    array: np.ndarray, rows: Rows, copied: np.ndarray, inward: bool, threads: int
) -> None:
    """Copy the rows of `array` into `copied`, where they are contiguous, or back out of it."""
    if array.size:
        panels = panels_in(array.size, rows.length)
        outer, inner = share_threads(panels, threads_for(array.size, threads))
        _copy_panels.in_parallel(outer, panels, array, rows, copied, inward, inner)


@driver
def contiguous_rows(keys: np.ndarray, rows: Rows, threads: int) -> tuple[np.ndarray, Rows]:
    if rows.stride == 1:
        return keys, rows
    copied = empty(keys.size, keys.dtype)
    copy_rows(keys, rows, copied, True, threads)
    return copied, Rows(rows.length, 1, rows.offsets)
