"""A pytest plugin that points NumPy's installed tests at `kvsort.numpy`, and counts their calls."""

import collections
import json
import types
from unittest import mock

import numpy as np
import pytest

import kvsort.numpy
from kvsort._api import like_numpy

# Each pins something that the manual says is different.
_SAME_ORDER = "it expects the order within each side that the array's own method gives"
EXPECTED_FAILURES = {
    "TestMethods.test_partition": _SAME_ORDER,
    "TestMethods.test_partition_iterative": _SAME_ORDER,
}

calls, passed_on = collections.Counter(), mock.Mock(wraps=like_numpy._pass_on)


def counted(name):
    def call(*arguments, **options):
        before = passed_on.call_count
        result = getattr(kvsort.numpy, name)(*arguments, **options)
        calls[name] += passed_on.call_count == before
        return result

    return call


def pytest_collection_modifyitems(items):
    like_numpy._pass_on = passed_on
    ours = {name: counted(name) for name in kvsort.numpy.__all__}
    stand_in = types.ModuleType("numpy")
    vars(stand_in).update(ours, __getattr__=lambda name: getattr(np, name))
    for names in (vars(module) for module in {item.module for item in items}):
        names.update({name: ours[name] for name in ours if names.get(name) is getattr(np, name)})
        names["np"] = stand_in
    for item in items:
        # These are passed on, and adjust `q` only for what they recognise as NumPy's own function.
        if "inverted_cdf" in item.name and "longdouble-quantile" in item.name:
            item.add_marker(pytest.mark.skip)
        if reason := EXPECTED_FAILURES.get(
            f"{getattr(item.cls, '__name__', '')}.{item.originalname}"
        ):
            item.add_marker(pytest.mark.xfail(reason=reason))


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"served: {json.dumps(calls)}")
