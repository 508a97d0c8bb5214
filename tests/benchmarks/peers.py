"""Other libraries. A peer's job is prepared outside the timing, and is None if it is missing."""

import functools
import importlib
import importlib.util
import warnings

import numpy as np
import pytest


@functools.cache
def library(name):
    if importlib.util.find_spec(name.partition(".")[0]) is None:
        return None
    with warnings.catch_warnings(action="ignore"):
        return importlib.import_module(name)


def prepared(name, prepare, *arguments):
    """`prepare(module, *arguments)`, which returns the job to time, if the module is installed."""
    module = library(name)
    return module and prepare(module, *arguments)


def in_turn(each):
    """From a dict of jobs for each input, jobs that go through all the inputs."""

    def chained(name):
        jobs = [jobs[name] for jobs in each]
        return lambda: [job() for job in jobs]

    return {name: job and chained(name) for name, job in each[0].items()}


def _torch_argsort(torch, keys, axis):
    tensor = torch.from_numpy(keys)
    return lambda: torch.sort(tensor, dim=axis, stable=True).indices


def _polars_argsort(polars, keys):
    return polars.Series(keys).arg_sort


def _arrow_argsort(compute, keys):
    column = library("pyarrow").array(keys)
    return lambda: compute.sort_indices(column)


def _jax_argsort(jax, keys, axis):
    jax.config.update("jax_enable_x64", True)
    axis %= keys.ndim
    operands = jax.numpy.asarray(keys), jax.lax.broadcasted_iota(np.int32, keys.shape, axis)
    sort = jax.jit(lambda pair: jax.lax.sort(pair, axis, is_stable=True, num_keys=1)[1])
    compiled = sort.lower(operands).compile()
    return lambda: compiled(operands).block_until_ready()


def stable_argsorts(keys, axis=-1):
    peers = {
        "NumPy": lambda: np.argsort(keys, axis, kind="stable"),
        "torch": prepared("torch", _torch_argsort, keys, axis),
    }
    if keys.ndim == 1:
        peers["Polars"] = prepared("polars", _polars_argsort, keys)
        if keys.dtype != np.float16 or _arrow_sorts_float16():
            peers["Arrow"] = prepared("pyarrow.compute", _arrow_argsort, keys)
    return peers


def _arrow_sorts_float16():
    job = prepared("pyarrow.compute", _arrow_argsort, np.ones(1, np.float16))
    try:
        return job is None or job() is not None
    except NotImplementedError:
        return False


def other_argsorts(keys, axis=-1):
    """Shown for comparison: XLA's sort today, and NumPy's vectorised sort, which is not stable."""
    return {
        "jax.lax.sort": prepared("jax", _jax_argsort, keys, axis),
        "NumPy unstable": lambda: np.argsort(keys, axis),
    }


@functools.cache
def model_weights():
    """The 11.7M float32 word embeddings of sentence-transformers/all-MiniLM-L6-v2."""
    hub, tensors = pytest.importorskip("huggingface_hub"), pytest.importorskip("safetensors.numpy")
    with warnings.catch_warnings(action="ignore"):
        path = hub.hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    return tensors.load_file(path)["embeddings.word_embeddings.weight"].reshape(-1)
