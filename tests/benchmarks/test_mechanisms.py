"""What each mechanism earns: the time with it switched off, over the time with it on.

A switch replaces some names wherever kvsort has imported them. Drivers see that at once. Kernels
have their constants compiled in, so those are switched in a new process with an empty cache.
"""

import contextlib
import functools
import sys
import time

import numpy as np
import pytest

import kvsort
from kvsort._host.threads import run_ranges
from kvsort._sort import strategies
from tests import patterns
from tests.benchmarks import real_data
from tests.test_kvsort.support import run_script

NEVER, M = 1 << 40, 1_000_000
SECONDS_A_SIDE = 0.08


def instead(old, new, choose=strategies.strategy_for):
    return {choose.__name__: lambda *given: new if choose(*given) == old else choose(*given)}


def never_moved(movement):
    return instead(movement, strategies.FETCHED, strategies.movement_for)


def never_selected(way):
    return instead(way, strategies.BY_SORTING, strategies.selection_strategy)


def words(rng, length, dtype):
    return rng.integers(0, 10_000, length).astype(dtype)


def case(name, shape, dtype, *arguments, pattern=patterns.random, payloads=1, **options):
    def prepare():
        rng = np.random.default_rng(0)
        rows = [
            pattern(rng, np.atleast_1d(shape)[-1], dtype) for _ in range(np.ndim(shape) * 63 + 1)
        ]
        keys = np.resize(rows, shape)
        values = [(np.zeros(shape, np.int32),) * payloads] * (name == "sort_by_key")
        extra = {"weights": rng.random(shape)} if "method" in options else {}
        # Interpreted, since a compiled entry has its choices built in.
        return functools.partial(
            getattr(kvsort, name).__wrapped__, keys, *values, *arguments, **options, **extra
        )

    size = " x ".join(f"{length:,}" for length in np.atleast_1d(shape))
    kind = "" if pattern is patterns.random else f", {pattern.__name__.replace('_', ' ')}"
    kind += f", with {payloads} payloads" if payloads > 1 else ""
    return f"`{name}`, {size} {dtype}{kind}", prepare


IN_DRIVERS = {
    "sheets": (instead(strategies.SHEETS, strategies.CACHED), case("argsort", (60_000, 16), "f4")),
    "sorting across lanes": (
        instead(strategies.ACROSS_LANES, strategies.PANELS),
        case("argsort", (5, 200_000), "f4", 0),
    ),
    "rows of one key": (
        instead(strategies.SINGLE_KEYS, strategies.SHEETS),
        case("argsort", (M, 1), "f4"),
    ),
    "merging strays": (
        {"sort_presorted": lambda *_: False},
        case("argsort", 4 * M, "f8", pattern=patterns.few_swaps),
    ),
    "counting": ({"KEYS_PER_COUNTER": NEVER}, case("sort", 4 * M, "i2")),
    "counting repeats": (
        {"MIN_LENGTH_TO_COUNT_REPEATS": NEVER},
        case("sort", M, "f8", pattern=real_data.delays),
    ),
    "counting a dense range": (
        {"dense_range": lambda *_: (0, 0, 0)},
        case("sort", M, "i4", pattern=patterns.zipf),
    ),
    "labelling repeats": (
        {"MIN_BITS_TO_LABEL": NEVER},
        case("argsort", M, "f8", pattern=real_data.delays),
    ),
    "chunks": ({"MAX_CHUNKED_LENGTH": 0}, case("sort", 200_000, "f4")),
    "prefixes paired with positions": ({"MAX_LENGTH_FOR_PAIRS": 0}, case("argsort", 4 * M, "f4")),
    "widening cells": (
        {"MAX_DEPTH_OF_EVEN_CELLS": NEVER},
        case("argsort", 4 * M, "i8", pattern=patterns.zipf),
    ),
    "carried payloads": (never_moved(strategies.CARRIED), case("sort_by_key", 8 * M, "f8")),
    "payloads in batches": (
        never_moved(strategies.BATCHED),
        case("sort_by_key", (60_000, 64), "f4", payloads=2),
    ),
    "payloads in panels": (
        never_moved(strategies.IN_PANELS),
        case("sort_by_key", (2000, 2000), "f4", 0),
    ),
    "payloads in sheets": (
        instead(strategies.IN_SHEETS, strategies.BATCHED, strategies.movement_for),
        case("sort_by_key", (250_000, 8), "f4"),
    ),
    "the minimum": (
        instead(strategies.BY_MINIMUM, strategies.BY_THRESHOLD, strategies.top_k_strategy),
        case("top_k", (8000, 256), "f4", 1),
    ),
    "the threshold": ({"MIN_LENGTH_FOR_THRESHOLD": NEVER}, case("top_k", (256, 32_768), "f4", 50)),
    "quickselect": (
        never_selected(strategies.BY_QUICKSELECT),
        case("median", (500, 2000), "f4", 1),
    ),
    "brackets": (never_selected(strategies.BY_BRACKETS), case("median", 4 * M, "f4")),
    "weighted brackets": (
        {"MAX_WEIGHTED_SELECTED": 0},
        case("quantile", 4 * M, "f4", 0.5, method="inverted_cdf"),
    ),
    "partitions in one pass": ({"MAX_LENGTH_TO_SORT": NEVER}, case("partition", 4 * M, "f4", M)),
    "the tally": (
        {"MIN_KEYS_PER_CODE": NEVER},
        case("factorize", 4 * M, "u1"),
    ),
    "labels for distinct keys": (
        {"MIN_LENGTH_TO_COUNT_REPEATS": NEVER},
        case("factorize", 4 * M, "f8", pattern=patterns.few_values),
    ),
    "hashing strings": ({"MAX_HASHED_KEYS": 0}, case("argsort", M, "U9", pattern=words)),
    "a threshold among strings": (
        {"MIN_STRINGS_FOR_THRESHOLD": NEVER},
        case("top_k", M, "U9", 10, pattern=words),
    ),
    "a list for each group": (
        {"MAX_LIST_LENGTH": 0},
        case("top_k", M, "f8", 2, by=np.arange(M) * 7919 % 10_000),
    ),
    "a flag for each code": (
        {"FLAGS_PER_SLOT_BYTE": 0},
        case("isin", M, "i8", np.arange(0, 10_000, 2), pattern=real_data.prices),
    ),
    "searching in step": (
        {"MIN_QUERIES_IN_STEP": NEVER},
        case("searchsorted", M, "i8", np.arange(100_000) * 7919 % M, pattern=patterns.ascending),
    ),
    "picking from sorted rows": (
        instead(strategies.AS_THEY_ARE, strategies.BY_BRACKETS, strategies.selection_strategy),
        case("quantile", 200_000, "f8", [0.1, 0.5, 0.9], pattern=patterns.ascending),
    ),
    "teams of threads": (
        {"run_with_team": lambda _, *step: run_ranges(*step)},
        case("top_k", (64, 4096), "f4", 10),
    ),
}
IN_KERNELS = {
    "a sliver in cache": ({"MIN_LENGTH_TO_BRACKET": NEVER}, case("median", (10, 100_000), "f8", 1)),
    "a pass by digits": ({"MAX_LENGTH_FOR_DIGITS": 0}, case("argsort", (64, 16_000), "i4")),
    "counting few values": ({"MIN_LENGTH_TO_COUNT": NEVER}, case("argsort", (64, 16_000), "u1")),
    "closing gaps among floats": (
        {"MAX_SHORT_FLOAT64_ROW": NEVER},
        case("argsort", (1000, 1000), "f8"),
    ),
    "a widening scale for outliers": (
        {"_BITS_LOST_TO_OUTLIERS": 99},
        case("argsort", (10_000, 100), "i4", pattern=patterns.zipf),
    ),
    "comparing within short windows": (
        {"MAX_RANK_OVERLAP": 0},
        case("rolling_rank", M, "f8", 10),
    ),
    "a sorted window in each lane": (
        {"MAX_QUANTILE_OVERLAP": 0},
        case("rolling_median", M, "f8", 11),
    ),
    "comparing with each member": ({"MAX_MEMBERS_COMPARED": 0}, case("isin", M, "i4", [1, 2, 3])),
    "merging strays in cache": (
        {"MIN_LENGTH_TO_MERGE": NEVER},
        case("argsort", (200, 5000), "i4", pattern=patterns.random_tail),
    ),
}


@contextlib.contextmanager
def switched(names):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in names.items():
            users = [m for at, m in sys.modules.items() if at[:7] == "kvsort." and name in vars(m)]
            assert users, name
            for module in users:
                patch.setattr(module, name, value)
        yield


def best_times(call):
    """On one thread, and on two."""
    best = np.full(2, np.inf)
    for threads in 1, 2:
        call(threads=threads)
        deadline = time.perf_counter() + SECONDS_A_SIDE
        while (start := time.perf_counter()) < deadline:
            call(threads=threads)
            best[threads - 1] = min(best[threads - 1], time.perf_counter() - start)
    return best


def times_in_a_new_process(name, is_off, **environment):
    script = f"""
        from tests.benchmarks.test_mechanisms import IN_KERNELS, best_times, switched
        names, (_, prepare) = IN_KERNELS[{name!r}]
        call = prepare()
        with switched(names if {is_off} else {{}}):
            print(*np.minimum(best_times(call), best_times(call)), sep="\\n")
    """
    return np.array(run_script(script, **environment), float)


@pytest.mark.parametrize("name", [*IN_DRIVERS, *IN_KERNELS])
def test_gain(measure, tmp_path, name):
    names, (text, prepare) = (IN_DRIVERS | IN_KERNELS)[name]

    def columns():
        if name in IN_KERNELS:
            off = times_in_a_new_process(name, True, NUMBA_CACHE_DIR=tmp_path)
            on = times_in_a_new_process(name, False)
        else:
            call, on, off = prepare(), np.inf, np.inf
            expected = call()
            for _ in range(2):
                on = np.minimum(on, best_times(call))
                with switched(names):
                    if "partition" not in text:  # Its two sides may be in any order.
                        np.testing.assert_equal(call(), expected)
                    off = np.minimum(off, best_times(call))
        one, two = off / on
        return {"Input": text, "One thread": f"{one:.2f}x", "Two threads": f"{two:.2f}x"}

    measure("What each mechanism earns", name, columns)
