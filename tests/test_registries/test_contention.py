"""Threads, forks and processes. Every "under_contention" test fails without the locks."""

import itertools
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from registries import Calibrator, FingerprintLookup, Outcome, TensorMap
from registries._quantize import calibrator as _calibrator

from .support import PATIENCE, passes_in_child, paused_in, state_of, together

THREADS, ROUNDS = 4, 60
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def in_rounds(action):
    """Return, per round, what `action(thread, round)` gave on each thread."""

    def play(thread, rounds):
        return [action(thread, turn) for turn in rounds]

    results = []
    for first in range(0, ROUNDS, 3):  # Short bursts, or the threads drift apart.
        rounds = range(first, first + 3)
        played = together(*(partial(play, thread, rounds) for thread in range(THREADS)))
        results += zip(*played, strict=True)
    return results


def test_one_value_gets_one_key_under_contention():
    lookup = FingerprintLookup()
    for key in range(THREADS * ROUNDS):
        lookup.register_key_and_intermediate(key, key)
    register = lookup.register_intermediate_and_value
    for outcomes in in_rounds(lambda thread, turn: register(turn * THREADS + thread, str(turn))):
        assert outcomes.count(Outcome.REGISTERED) == 1
        assert outcomes.count(Outcome.VALUE_TAKEN) == THREADS - 1


def test_one_intermediate_gets_one_key_under_contention():
    results = in_rounds(FingerprintLookup().register_key_and_intermediate)
    assert [outcomes.count(Outcome.REGISTERED) for outcomes in results] == [1] * ROUNDS


def test_one_insert_wins_under_contention():
    table = TensorMap()
    for turn, stored in enumerate(in_rounds(lambda thread, turn: table.insert([turn], thread))):
        assert list(stored) == [thread == table[[turn]] for thread in range(THREADS)]


def test_a_value_is_computed_once_under_contention():
    table, calls = TensorMap(), itertools.count()
    results = in_rounds(lambda thread, turn: table.get_or_compute([turn], calls.__next__))
    assert all(len(set(values)) == 1 for values in results)
    assert next(calls) == ROUNDS


def test_no_observation_is_lost_under_contention():
    batches = np.random.default_rng(0).standard_normal((THREADS, ROUNDS, 30))
    shared, alone = Calibrator(), Calibrator()
    alone.observe("x", batches)
    in_rounds(lambda thread, turn: shared.observe("x", batches[thread, turn]))
    assert state_of(shared) == state_of(alone)


def test_calibrators_merging_each_other_do_not_deadlock():
    a, b = Calibrator(), Calibrator()
    a.report_min_max("x", 0, 1)
    b.report_min_max("x", -1, 0)
    in_rounds(lambda thread, turn: a.merge(b) if thread % 2 else b.merge(a))
    assert a.get_min_max("x") == b.get_min_max("x") == (-1, 1)


def test_a_name_cleared_during_a_pass_does_not_inherit_coarse_bins(monkeypatch):
    calibrator, fresh, summarize = Calibrator(), Calibrator(), _calibrator.summarize
    calibrator.observe("x", np.random.default_rng(0).standard_normal(10_000))
    fresh.observe("x", [1.0, 1.0001])

    def clear_meanwhile(*arguments, **options):
        calibrator.clear()
        return summarize(*arguments, **options)

    monkeypatch.setattr(_calibrator, "summarize", clear_meanwhile)
    calibrator.observe("x", [1.0, 1.0001])
    assert state_of(calibrator) == state_of(fresh)


def fork_at_every_line(method, prepare, arguments, check):
    for line in itertools.count():
        registry = prepare()
        with paused_in(method, line, partial(method, registry, *arguments)) as paused:
            if not paused:
                return line
            assert passes_in_child(partial(check, registry)), f"forked at line {line}"


@needs_fork
def test_a_child_forked_during_a_discard_sees_all_of_it_or_none():
    def prepare():
        lookup = FingerprintLookup()
        lookup.register_key_and_intermediate(1, 10)
        lookup.register_intermediate_and_value(10, "a")
        return lookup

    def check(lookup):
        kept = lookup.lookup(1) == "a"
        assert (lookup.key_for("a") == 1) == (len(lookup) == 1) == kept
        assert bool(lookup.register_key_and_intermediate(2, 10)) != kept

    assert fork_at_every_line(FingerprintLookup.discard, prepare, [1], check) > 5


@needs_fork
def test_a_child_does_not_wait_for_its_parents_computation():
    def check(table):
        assert table.get_or_compute([1], lambda: "child") in ("child", "parent")

    arguments = [[1], lambda: "parent"]
    assert fork_at_every_line(TensorMap.get_or_compute, TensorMap, arguments, check) > 5


@needs_fork
def test_a_child_forked_during_an_observation_can_observe():
    def check(calibrator):
        calibrator.observe("x", [2.0])
        assert calibrator.get_min_max("x") in ((1, 2), (2, 2))

    Calibrator().observe("x", [0.0])  # Compiles here, not in each child.
    assert fork_at_every_line(Calibrator.observe, Calibrator, ["x", [1.0]], check) > 5


def calibrate(batch):
    calibrator = Calibrator()
    calibrator.observe("x", batch)
    return calibrator


def test_calibrators_from_other_processes_merge_exactly():
    values = np.random.default_rng(1).laplace(size=60_000)
    expected, merged = calibrate(values), Calibrator()
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for part in pool.map(calibrate, np.split(values, [10, 20_000]), timeout=5 * PATIENCE):
            merged.merge(part)
    assert state_of(merged) == state_of(expected)


def test_only_observing_imports_numba():
    script = """
import sys, registries
registries.TensorMap([([1], 1)])
calibrator = registries.Calibrator.load("tests/test_registries/fixtures/calibrator-1.json")
calibrator.merge(calibrator)
calibrator.quantization("activations", method="mse")
print("numba" in sys.modules)
"""
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root).strip() == b"False"
