"""Every operation, on every kind of key, in every container, with and without nulls."""

import functools

import numpy as np
import pytest

import kvsort
from tests.test_kvsort.matrix.containers import CONTAINERS, EXPORTERS
from tests.test_kvsort.matrix.kinds import KINDS, plain
from tests.test_kvsort.matrix.operations import NULL, OPERATIONS, Case, order

# Long enough to be sampled, hashed and shared between threads.
LONG = 70_001
QUANTILES = ("quantile", "nanquantile by", "weighted nanquantile")
MEDIANS = ("median", "nanmedian")
WINDOWS = ("rolling_median", "rolling_quantile", "rolling_rank")


def is_refused(operation, name, container, has_nulls):
    """The cells that raise `TypeError`. All the others give the oracle's answer."""
    family, has_objects = (
        KINDS[name].family,
        container == "objects" or (container == "list" and has_nulls),
    )
    if name == "complex" and not has_objects and operation in MEDIANS + QUANTILES:
        return operation in QUANTILES
    return (operation in MEDIANS and family == "other") or (
        operation in WINDOWS and family != "real"
    )


def is_another_question(operation, name, container, has_nulls):
    """Cells in which the container does not hold what the oracle takes it to."""
    is_struct = name.startswith("structs")
    # To compute with, a Polars struct is a matrix.
    as_matrix = (
        is_struct and container.startswith("Polars") and operation in QUANTILES + MEDIANS + WINDOWS
    )
    return as_matrix or (name == "complex" and operation in MEDIANS)


@functools.cache
def levels_of(count, length, has_nulls):
    rng = np.random.default_rng([count, length])
    levels = rng.permutation(np.arange(length) % count)
    return np.where(has_nulls & (np.arange(length) % 7 == 3), NULL, levels).tolist()


@functools.cache
def expected(operation, name, length, has_nulls):
    levels = levels_of(len(KINDS[name].keys), length, has_nulls)
    return OPERATIONS[operation][1](Case(KINDS[name], None, levels))


def check_cells(name, container, length, threads=None, make=None):
    kind, wrong = KINDS[name], []
    # Most oracles see only the levels, so kinds with as many keys can share their answers.
    twin = next(other for other in KINDS if len(KINDS[other].keys) == len(kind.keys))
    for has_nulls in False, True:
        case = Case(
            kind,
            make or CONTAINERS[container],
            levels_of(len(kind.keys), length, has_nulls),
            threads,
        )
        for operation, (call, _) in OPERATIONS.items():
            if is_another_question(operation, name, container, has_nulls):
                continue
            if is_refused(operation, name, container, has_nulls):
                with pytest.raises(TypeError, match="a must be"):
                    call(case)
            elif call(case) != expected(
                operation, name if operation in WINDOWS else twin, length, has_nulls
            ):
                wrong.append((operation, has_nulls))
    assert not wrong


def holds(name, container):
    return CONTAINERS[container](KINDS[name], np.zeros(1, np.int64)) is not None


CELLS = [(name, container) for name in KINDS for container in CONTAINERS if holds(name, container)]
# Past the reader, a long row meets the same code whichever of these it came in.
LONG_CELLS = [
    (name, container)
    for name, container in CELLS
    if (
        container == "Arrow"
        and name not in ("text views", "decimals", "short decimals", "structs of text")
    )
    or (container, name)
    in [
        ("NumPy", "text"),
        ("NumPy", "complex"),
        ("objects", "text"),
        ("pandas categories", "text"),
        ("Polars", "text"),
    ]
]


@pytest.mark.parametrize(("name", "container"), CELLS)
def test_short_rows(name, container):
    check_cells(name, container, 40)


@pytest.mark.parametrize(("name", "container"), LONG_CELLS)
def test_long_rows(name, container, monkeypatch):
    monkeypatch.setattr("kvsort._host.threads.usable_cpus", lambda: 8)
    check_cells(name, container, LONG, threads=3)


TIMED = [(name, each) for name, each in CELLS if KINDS[name].family != "other" and name != "bool"]


@pytest.mark.parametrize(("name", "container"), TIMED)
@pytest.mark.parametrize("has_nulls", [False, True])
def test_times_of_windows(name, container, has_nulls):
    kind = KINDS[name]
    case = Case(kind, CONTAINERS[container], levels_of(len(kind.keys), 20, has_nulls))
    keys, window = np.arange(20.0) ** 2, np.timedelta64(2, "us") if kind.family == "time" else 2
    if name == "decimals":
        with pytest.raises(ValueError, match="on has more digits"):
            kvsort.rolling_median(keys, window, on=case.column())
        return
    times = [None if level == NULL else plain(kind.keys[level]) for level in case.levels]
    found = kvsort.rolling_median(keys, window, on=case.column())
    for own, result in zip(times, found, strict=True):
        held = [None not in (own, x) and (x == own or 0 < own - x < 2) for x in times]
        np.testing.assert_equal(result, np.median(keys[held]) if any(held) else np.nan)


def test_every_public_function_is_in_the_matrix():
    functions = {name for name in kvsort.__all__ if name.islower()} - {"runtime"}
    assert functions <= {operation.removeprefix("weighted ").split()[0] for operation in OPERATIONS}


def keys_that_come_back(case):
    """Each with its levels, and whether it descends. That is None if it is not in order."""
    rising = sorted(case.levels)
    falling = [case.levels[i] for i in order(case.levels, True)]
    yield case.run("sort"), rising, False
    yield case.run("sort", descending=True), falling, True
    yield case.run("unique"), sorted({*rising}), False
    yield case.run("group").keys, sorted({*rising}), False
    yield kvsort.median(case.by, by=case.column()).keys, sorted({*rising}), False
    yield case.run("top_k", 9).values, falling[:9], True
    parted = case.run("partition", 5)
    yield parted, case.levels_in(parted), None


def place_among(levels, level, descending):
    present = [each for each in levels if each != NULL]
    return sum(level == NULL or (x > level if descending else x < level) for x in present)


@pytest.mark.parametrize(
    ("name", "container"),
    # NumPy's arrays cannot declare an order.
    [(name, each) for name, each in CELLS if not (KINDS[name].is_declared and each in EXPORTERS)],
)
def test_what_one_function_gives_suits_the_others(name, container):
    kind = KINDS[name]
    case = Case(kind, CONTAINERS[container], levels_of(len(kind.keys), 40, True))
    for keys, levels, descending in keys_that_come_back(case):
        assert case.levels_in(keys) == levels
        assert kvsort.argsort(keys).tolist() == order(levels)
        assert kvsort.isin(keys, case.column()).tolist() == [x != NULL for x in levels]
        assert case.run("isin", keys).tolist() == [x != NULL and x in levels for x in case.levels]
        firsts = kvsort.quantile(np.arange(len(levels)), 0, by=keys).values
        assert firsts.tolist() == [*map(levels.index, sorted({*levels}))]
        if descending is not None:
            found = kvsort.searchsorted(keys, case.column(), descending=descending)
            assert found.tolist() == [place_among(levels, x, descending) for x in case.levels]
