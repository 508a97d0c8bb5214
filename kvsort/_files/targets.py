"""The user's arrays as targets, in place or as `out`: checked before any of them is written."""

import collections
import itertools
import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from kvsort._containers import as_array
from kvsort._files.mappings import is_mapped, reserve_behind, writes_through_to

# Exact overlap is NP-hard for contrived strides. Slices and columns take a handful of steps.
MAX_OVERLAP_WORK = 1_000_000

Field = tuple[str, np.ndarray]  # An argument's name, and some of its bytes.


def data_fields(array: np.ndarray) -> Iterator[np.ndarray]:
    """Views of just the bytes that hold data: a record's padding may be another column's."""
    if array.dtype.names is None:
        yield array
    else:
        for name in array.dtype.names:
            yield from data_fields(array[name])


def _may_overlap(first: np.ndarray, second: np.ndarray) -> bool:
    try:
        return np.shares_memory(first, second, MAX_OVERLAP_WORK)  # type: ignore[arg-type, unused-ignore]
    except np.exceptions.TooHardError:
        return True


def _overlaps_itself(array: np.ndarray) -> bool:
    # Two elements first differ in some axis, and shifting both makes that index 0 in one of them.
    while array.ndim and not (array.flags.c_contiguous or array.flags.f_contiguous):
        if _may_overlap(array[:1], array[1:]):
            return True
        array = array[0, ...]
    return False


def _clusters(ranges: Iterable[tuple[int, int, Field]]) -> list[list[Field]]:
    """Fields whose ranges meet, directly or through others."""
    clusters: list[list[Field]] = []
    reach = -1
    for start, stop, field in sorted(ranges, key=operator.itemgetter(0)):
        if start >= reach:
            clusters.append([])
        clusters[-1].append(field)
        reach = max(reach, stop)
    return [cluster for cluster in clusters if len(cluster) > 1]


def _run_and_period(array: np.ndarray) -> tuple[int, int]:
    """The array is runs of contiguous bytes, which start at multiples of a period."""
    run, period = array.itemsize, 0
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if stride == run:
            run *= length
        elif length > 1:
            period = math.gcd(period, stride)
    return run, period


def _suspects(fields: list[Field]) -> Iterator[list[Field]]:
    """Groups that may share bytes. Thousands of arrays, or columns of one table, make none."""
    for cluster in _clusters((*byte_bounds(field[1]), field) for field in fields if field[1].size):
        lows = [byte_bounds(array)[0] for _, array in cluster]
        runs, periods = zip(*(_run_and_period(array) for _, array in cluster), strict=True)
        period = math.gcd(*periods) or 1
        starts = [(low - lows[0]) % period for low in lows]
        stops = list(map(operator.add, starts, runs))
        wraps = max(stops) > period
        yield from [cluster] if wraps else _clusters(zip(starts, stops, cluster, strict=True))


def _overlapping(fields: list[Field]) -> Iterator[tuple[str, str]]:
    """The names of arguments that share bytes."""
    for group in _suspects(fields):
        for (name, field), (other_name, other) in itertools.combinations(group, 2):
            if name != other_name and _may_overlap(field, other):
                yield name, other_name


def check_targets(targets: dict[str, Any]) -> None:
    """Refuse anything but writable arrays that share no element. The keys are argument names."""
    fields = []
    for name, target in targets.items():
        if not isinstance(target, np.ndarray):
            raise TypeError(f"sorting in place needs {name} to be an ndarray, not {type(target)}")
        if not target.flags.writeable:
            raise ValueError(f"{name} is read-only, so it cannot be sorted in place: pass a copy")
        for field in data_fields(as_array(target, name)):
            if _overlaps_itself(field):
                raise ValueError(f"{name} repeats elements in memory: sort a copy of it instead")
            fields.append((name, field))
    for names in _overlapping(fields):
        both = " and ".join(sorted(names))
        raise ValueError(
            f"{both} share elements, so they cannot both be sorted in place: pass a copy of one"
        )


def named_like(result: Any, out: Any, name: str = "out") -> dict[str, Any]:
    """The targets in `out`, which must hold tuples and None where `result` does."""
    if result is None:
        if out is not None:
            raise TypeError(f"{name} must be None, as values is, not {type(out)}")
        return {}
    if not isinstance(result, tuple):
        return {name: out}
    if not isinstance(out, tuple):
        raise TypeError(
            f"{name} must be a tuple of {len(result)}, like the result, not {type(out)}"
        )
    if len(out) != len(result):
        raise ValueError(f"{name} must hold {len(result)} items, like the result, not {len(out)}")
    targets = {}
    for number, (part, target) in enumerate(zip(result, out, strict=True)):
        targets.update(named_like(part, target, f"{name}[{number}]"))
    return targets


def check_out(
    targets: dict[str, Any],
    kinds: Sequence[tuple[tuple[int, ...], np.dtype]],
    inputs: dict[str, np.ndarray],
) -> None:
    """Refuse anything but writable arrays of these shapes and dtypes, which overlap nothing."""
    for (name, target), (shape, dtype) in zip(targets.items(), kinds, strict=True):
        if not isinstance(target, np.ndarray) or isinstance(target, np.ma.MaskedArray):
            raise TypeError(f"{name} must be an ndarray or a memory map, not {type(target)}")
        if target.dtype != dtype:
            raise TypeError(f"{name} must have the result's dtype, {dtype}, not {target.dtype}")
        if target.shape != shape:
            raise ValueError(f"{name} must have the result's shape, {shape}, not {target.shape}")
        if not target.flags.writeable:
            raise ValueError(f"{name} is read-only: pass a writable array, or a map of mode 'r+'")
        if any(map(_overlaps_itself, data_fields(np.asarray(target)))):
            raise ValueError(f"{name} repeats elements in memory: pass an array that does not")
    arrays = targets | inputs
    fields = [(name, f) for name, array in arrays.items() for f in data_fields(np.asarray(array))]
    mapped = [name for name, array in arrays.items() if is_mapped(array)]
    in_files = (
        (name, other)
        for name, other in itertools.product(filter(targets.__contains__, mapped), mapped)
        if writes_through_to(arrays[name], arrays[other])
    )
    for names in itertools.chain(_overlapping(fields), in_files):
        if targets.keys() & names:
            both = " overlaps ".join(sorted(names, key=inputs.__contains__))
            raise ValueError(f"{both}: give each result memory, or a file, of its own")


def commit(targets: list[np.ndarray], results: list[np.ndarray]) -> None:
    """Copy finished results into checked targets."""
    destinations: list[Any] = []
    sources: list[np.ndarray] = []
    for target, result in zip(targets, results, strict=True):
        reserve_behind(target)
        destinations += data_fields(np.asarray(target))
        sources += data_fields(result.reshape(target.shape))
    # One call that runs no bytecode, so Ctrl-C cannot land between the keys and their values.
    collections.deque(map(operator.setitem, destinations, itertools.repeat(...), sources), 0)
