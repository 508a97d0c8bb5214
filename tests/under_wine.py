"""A pytest plugin for `windows.sh`, which skips what fails for want of a library that it lacks."""

import re

import pytest

# Polars does not load under Wine, and the others are not installed.
_LIBRARIES = "astropy|distributed|duckdb|narwhals|nbclient|onnx|pint|polars|sklearn|xarray"
_MISSING = re.compile(rf"(No module named '|needs )({_LIBRARIES})\b")


def _excused(report):
    errors = [line for line in report.longreprtext.splitlines() if line.startswith("E ")]
    if report.failed and (found := _MISSING.search("\n".join(errors))):
        report.outcome, report.longrepr = "skipped", (report.nodeid, 0, f"needs {found[2]}")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _excused((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _excused((yield))
