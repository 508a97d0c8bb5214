"""NumPy without AVX-512, with which its sorts are several times slower on some CPUs (AMD's Zen 4).

NumPy chooses its instructions when it is imported, so this peer lives in a process of its own.
"""

import contextlib
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import numpy as np

_kept = {}


def _keep(**job):
    _kept.update(job)


def _call_on_all():
    for array in _kept["arrays"]:
        _kept["function"](array)


@contextlib.contextmanager
def avx2_numpy():
    """Yields `prepare(function, arrays)`, whose job calls the function on each array.

    When the job runs, only the request crosses between the processes.
    """
    features = np.show_config(mode="dicts")["SIMD Extensions"]
    # Those that this process was told to leave out are listed as not found.
    known = features.get("found", []) + features.get("not found", [])
    wide = " ".join(name for name in known if name.startswith(("AVX512", "X86_V4")))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        with mock.patch.dict(os.environ, NPY_DISABLE_CPU_FEATURES=wide):
            process.submit(_keep).result()

        def prepare(function, arrays):
            process.submit(_keep, function=function, arrays=arrays).result()
            return lambda: process.submit(_call_on_all).result()

        yield prepare
