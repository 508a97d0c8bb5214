"""The stored form of a calibrator: plain data, written as JSON to files and as it is to pickles.

Every later release must read each version, so a change here needs a new `_VERSION`, a reader for
the old one, and a new fixture beside the old ones in the tests.
"""

import json
import math
import os
import reprlib
from typing import Any

import numpy as np

from .._checks import check_version, checked_path, integer_between
from .._kvsort import drafted, flag
from .summary import MAX_BINS, MAX_SHIFT, Bins, Summary

_FORMAT = "kvsort-calibrator"
_VERSION = 1
_OPENING = json.dumps({"format": _FORMAT}).encode().removesuffix(b"}")
_ENDING_WITHOUT_NAMES = b'"names": []}'
_INT64 = np.iinfo(np.int64)


def to_document(keeps_histograms: bool, summaries: dict[str, Summary]) -> dict[str, Any]:
    """Return plain data that is equal for equal states."""
    return {
        "format": _FORMAT,
        "version": _VERSION,
        "histogram": keeps_histograms,
        "names": [_to_record(name, summaries[name]) for name in sorted(summaries)],
    }


def from_document(document: Any, subject: str) -> tuple[bool, dict[str, Summary]]:
    """Undo `to_document`, trusting nothing. Errors call the data `subject`."""
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise ValueError(f'{subject} is not a calibrator file: it lacks "format": "{_FORMAT}"')
    check_version(document.get("version"), _VERSION, subject)
    summaries: dict[str, Summary] = {}
    place = ""
    try:
        keeps_histograms = flag(document["histogram"], "histogram")
        for position, record in enumerate(_list(document["names"], "names")):
            place = f" at names[{position}]"
            _require(isinstance(record, dict), "each entry must be an object")
            name = record["name"]
            _require(isinstance(name, str), "name must be text")
            _require(name not in summaries, f"the name {name!r} appears twice")
            summaries[name] = _from_record(record)
            _require(keeps_histograms or summaries[name].bins is None, "a histogram is unexpected")
    except KeyError as error:
        raise ValueError(f"{subject} is damaged{place}: {error} is missing") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{subject} is damaged{place}: {error}") from None
    return keeps_histograms, summaries


def write_file(path: str | os.PathLike[str], document: dict[str, Any]) -> None:
    """Replace the file at `path` in one step, or leave it as it was."""
    text = json.dumps(document, ensure_ascii=False, allow_nan=False) + "\n"
    target = checked_path(path, "path")
    if not document["names"] and target.is_file():
        earlier = target.read_bytes().strip()
        if earlier and not earlier.endswith(_ENDING_WITHOUT_NAMES):
            raise ValueError(
                f"the calibrator is empty, and would replace {str(target)!r} with nothing: "
                "observe some values, or delete the file first"
            )
    with drafted(target) as (draft,):
        draft.write_bytes(text.encode("utf-8", "surrogatepass"))


def read_file(path: str | os.PathLike[str]) -> tuple[bool, dict[str, Summary]]:
    """Return what `write_file` stored, or raise a ValueError that names the cause."""
    data, subject = checked_path(path, "path").read_bytes(), repr(os.fspath(path))
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        if _OPENING.startswith(data[: len(_OPENING)]):
            raise ValueError(f"{subject} is truncated or damaged: {error}") from None
        raise ValueError(
            f"{subject} is not a calibrator file, which is JSON written by Calibrator.save: {error}"
        ) from None
    return from_document(document, subject)


def _to_record(name: str, summary: Summary) -> dict[str, Any]:
    histogram = None
    if summary.bins is not None:
        histogram = {
            "shift": summary.bins.shift,
            "zeros": summary.finite - int(summary.bins.counts.sum()),
            "bins": summary.bins.numbers.tolist(),
            "counts": summary.bins.counts.tolist(),
        }
    return {
        "name": name,
        "low": _to_bound(summary.low.tolist()),
        "high": _to_bound(summary.high.tolist()),
        "finite": summary.finite,
        "nan": summary.nan,
        "inf": summary.inf,
        "histogram": histogram,
    }


def _to_bound(bound: Any) -> Any:
    if isinstance(bound, list):
        return [_to_bound(channel) for channel in bound]
    return bound if math.isfinite(bound) else str(bound)  # JSON has no infinities.


def _from_bound(bound: Any, name: str) -> np.ndarray:
    for item in bound if isinstance(bound, list) else [bound]:
        if item not in ("inf", "-inf") and (type(item) not in (int, float) or math.isnan(item)):
            raise ValueError(f'{name} must hold numbers, "inf" or "-inf", not {reprlib.repr(item)}')
    return np.asarray(np.array(bound, object).astype(np.float64) + 0.0)


def _from_record(record: dict[str, Any]) -> Summary:
    low, high = _from_bound(record["low"], "low"), _from_bound(record["high"], "high")
    finite, nan, inf = (
        integer_between(record[field], field, 0, _INT64.max) for field in ("finite", "nan", "inf")
    )
    _require(low.shape == high.shape, "low and high have different numbers of channels")
    unseen = (low == np.inf) & (high == -np.inf)
    _require(((low <= high) | unseen).all(), "low is above high")
    _require(finite == 0 or not unseen.all(), "finite values have no range")
    if record["histogram"] is None:
        return Summary(low, high, finite, nan, inf, None)
    _require(low.ndim == 0, "a per-channel name has a histogram")
    _require(np.isfinite([low, high]).all() if finite else unseen, "the range and counts disagree")
    summary = Summary(low, high, finite, nan, inf, _from_histogram(record["histogram"], finite))
    _require(summary.bins_agree(), "the range and the bins disagree")
    return summary


def _from_histogram(histogram: Any, finite: int) -> Bins:
    _require(isinstance(histogram, dict), "histogram must be an object or null")
    shift = integer_between(histogram["shift"], "shift", 0, MAX_SHIFT)
    zeros = integer_between(histogram["zeros"], "zeros", 0, finite)
    numbers, counts = _integers(histogram["bins"], "bins"), _integers(histogram["counts"], "counts")
    _require(numbers.size == counts.size, "bins and counts differ in length")
    _require(numbers.size <= MAX_BINS, f"there are more than {MAX_BINS} bins")
    _require((numbers[1:] > numbers[:-1]).all(), "bins do not rise")
    _require((counts > 0).all(), "counts must be positive")
    _require(sum(histogram["counts"]) + zeros == finite, "counts do not add up to finite")
    return Bins(shift, numbers, counts)


def _integers(items: Any, name: str) -> np.ndarray:
    _require(set(map(type, _list(items, name))) <= {int}, f"{name} must hold integers")
    return np.array(items, np.int64)


def _list(items: Any, name: str) -> list[Any]:
    _require(isinstance(items, list), f"{name} must be a list")
    return items


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)
