"""Fixtures that time this project beside its peers and record the rows of the published tables."""

import time

import pytest

# Enough rounds that the median survives a few interruptions, few enough that slow peers finish.
ROUNDS = 7


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


@pytest.fixture
def race(benchmark):
    """Time `ours` and each peer in turn, round after round, so that drift hits all alike.

    `peers` maps a name to a function without arguments, or to None if it is not installed. The
    ratio to the fastest of them is compared with `target`. `shown` are timed and published too,
    but do a different job (an unstable sort, a plain copy). The caller checks the results first,
    which also compiles. `calls` says how many operations one function call stands for.
    """

    def run(table, case, ours, peers, *, target=None, shown=None, rounds=ROUNDS, calls=1):
        others = {**peers, **(shown or {})}
        times = {name: [] for name, function in others.items() if function}

        def time_peers():
            for name, samples in times.items():
                samples.append(seconds(others[name]))
            # Peers' worker threads spin for a while after a call, on the cores that we need next.
            time.sleep(0.02)

        benchmark.group = table
        benchmark.pedantic(ours, setup=time_peers, rounds=rounds)
        benchmark.extra_info.update(
            table=table,
            case=case,
            target=target,
            calls=calls,
            peers={name: times.get(name) for name in peers},
            shown={name: times.get(name) for name in shown or {}},
        )

    return run


@pytest.fixture
def measure(benchmark):
    """Publish figures that are not a race: `function` returns a dict of column name to text."""

    def run(table, case, function):
        benchmark.group = table
        columns = benchmark.pedantic(function, rounds=1)
        benchmark.extra_info.update(table=table, case=case, columns=columns)

    return run
