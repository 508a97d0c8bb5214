"""A pytest plugin that points NumPy's installed tests at `kvsort.numpy`, and counts their calls."""

import collections
import json
import types
from unittest import mock

import numpy as np
import pytest

import kvsort.numpy

# Each pins something that the manual says is different.
_SAME_ORDER = "it expects the order within each side that the array's own method gives"
EXPECTED_FAILURES = {
    "TestMethods.test_partition": _SAME_ORDER,
    "TestMethods.test_partition_iterative": _SAME_ORDER,
}
# These get NumPy's type of error, in kvsort's words.
OTHER_WORDS = {
    "test_quantile_weights_raises_negative_weights",
    "test_quantile_weights_raises_unsupported_methods",
    "test_inf_zeroes_err",
    "test_unique_axis_float_raises_typeerror",
}

OURS = sorted(
    name
    for name, each in vars(kvsort.numpy).items()
    if name[0] != "_" and getattr(each, "__module__", "") == "kvsort.numpy"
)
calls = collections.Counter()


def counted(name):
    def call(*arguments, **options):
        theirs = getattr(np, name)
        passed_on = mock.Mock(wraps=theirs)
        with mock.patch.object(np, name, passed_on):
            result = getattr(kvsort.numpy, name)(*arguments, **options)
        calls[name] += not passed_on.called
        return result

    return call


@pytest.fixture(autouse=True)
def any_words(request, monkeypatch):
    if request.node.originalname in OTHER_WORDS:
        raises = pytest.raises
        monkeypatch.setattr(pytest, "raises", lambda kind, match: raises(kind))


def pytest_collection_modifyitems(items):
    ours = {name: counted(name) for name in OURS}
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
