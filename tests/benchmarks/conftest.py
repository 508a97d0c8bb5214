"""Fixtures that time this project beside its peers and record the rows of the published tables."""

import time

import pytest

# Enough rounds that the median survives a few interruptions, few enough that slow peers finish.
ROUNDS = 7
# A point of a sweep is repeated only while that is cheap: long runs vary little.
SWEEP_SECONDS = 0.2
# Peers' worker threads spin for a while after a call, on the cores that the next job needs.
SETTLING_SECONDS = 0.02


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

    Races that name a `column` are published as a grid, with a row for each case. The geometric
    mean of its ratios is compared with `mean_target`.
    """

    def run(table, case, ours, peers, *, target=None, shown=None, rounds=ROUNDS, calls=1, **grid):
        others = {**peers, **(shown or {})}
        times = {name: [] for name, function in others.items() if function}

        def time_peers():
            for name, samples in times.items():
                samples.append(seconds(others[name]))
            time.sleep(SETTLING_SECONDS)

        benchmark.group = table
        benchmark.pedantic(ours, setup=time_peers, rounds=rounds)
        benchmark.extra_info.update(
            table=table,
            case=case,
            target=target,
            calls=calls,
            peers={name: times.get(name) for name in peers},
            shown={name: times.get(name) for name in shown or {}},
            **grid,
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


@pytest.fixture
def sweep(benchmark):
    """Publish one panel of a plot. `jobs_at(size)` returns a count of keys and the jobs to time."""

    def run(plot, panel, sizes, jobs_at):
        curves = {}

        def time_all():
            for size in sizes:
                count, jobs = jobs_at(size)
                for name, job in jobs.items():
                    if job:
                        times = [seconds(job)]
                        while len(times) < ROUNDS and sum(times) < SWEEP_SECONDS:
                            times.append(seconds(job))
                        curves.setdefault(name, []).append(1e9 * min(times) / count)
                        time.sleep(SETTLING_SECONDS)

        benchmark.group = plot
        benchmark.pedantic(time_all, rounds=1)
        benchmark.extra_info.update(table=plot, case=panel, sizes=sizes, curves=curves)

    return run
