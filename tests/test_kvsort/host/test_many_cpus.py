"""Every operation as if on many CPUs: the threads are real, and the bits are those of one."""

import inspect
import os

import numpy as np
import pytest

import kvsort
from kvsort._host import limits
from kvsort._host import threads as host
from kvsort._jit.thread_counts import MIN_KEYS_PER_THREAD
from tests import patterns
from tests.test_kvsort.calls import OPERATIONS
from tests.test_kvsort.oracle import assert_same_bits

# The other tests' pool should not be left with 127 helpers.
POOL = host._Pool()


@pytest.fixture
def pretend(monkeypatch):
    def to_have(cpus):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cpus), raising=False)

    monkeypatch.setattr(host, "_pool", POOL)
    monkeypatch.setattr(limits, "cpu_quota", lambda: 1024)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    return to_have


@pytest.fixture(scope="module", params=[3, 16, 128])
def machine(request):
    """A count of CPUs, and keys that are enough work for all: one row, long rows and short ones."""
    cpus, rng = request.param, np.random.default_rng(request.param)
    size = cpus * MIN_KEYS_PER_THREAD + 1001
    inputs = [patterns.some_nan(rng, size, "f4")]
    inputs.append(patterns.zipf(rng, size // 250 * 250, "i8").reshape(250, -1))
    if cpus < 128:  # These take the same ways on more threads, and far longer on a small machine.
        inputs += [patterns.few_values(rng, size, "u1"), patterns.random_tail(rng, size, "f8")]
    return cpus, inputs


def arrays_in(result):
    if isinstance(result, tuple | list):
        return [array for part in result for array in arrays_in(part)]
    return [np.asarray(result)]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # About empty segments.
@pytest.mark.parametrize("label", OPERATIONS)
def test_the_result_is_that_of_one_cpu(pretend, machine, label):
    cpus, inputs = machine
    for keys in inputs:
        pretend(1)
        expected = arrays_in(OPERATIONS[label](keys))
        pretend(cpus)
        for result, alone in zip(arrays_in(OPERATIONS[label](keys)), expected, strict=True):
            assert_same_bits(result, alone)


def test_the_inputs_occupy_every_cpu(pretend, machine):
    cpus, inputs = machine
    pretend(cpus)
    kvsort.argsort(inputs[0])
    assert POOL.size >= cpus - 1


def test_every_public_function_is_in_the_table():
    functions = {name for name in kvsort.__all__ if inspect.isfunction(getattr(kvsort, name))}
    assert {label.replace(",", " ").split()[0] for label in OPERATIONS} == functions
