"""`np.sort` without AVX-512, with which it is several times slower on some CPUs (AMD's Zen 4).

NumPy chooses its instructions when it is imported, so this peer lives in a process of its own.
"""

import contextlib
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import numpy as np

_arrays = []


def _keep(arrays):
    _arrays[:] = arrays


def _sort_all():
    list(map(np.sort, _arrays))


@contextlib.contextmanager
def avx2_sort(arrays):
    """Yields a job that sorts each of `arrays`. Only the request crosses between the processes."""
    features = np.show_config(mode="dicts")["SIMD Extensions"]
    # Those that this process was told to leave out are listed as not found.
    known = features.get("found", []) + features.get("not found", [])
    wide = " ".join(name for name in known if name.startswith(("AVX512", "X86_V4")))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        with mock.patch.dict(os.environ, NPY_DISABLE_CPU_FEATURES=wide):
            process.submit(_keep, arrays).result()
        yield lambda: process.submit(_sort_all).result()
