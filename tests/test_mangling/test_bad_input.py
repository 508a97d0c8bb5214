import random
import tracemalloc

import pytest

from mangling import ManglingError, Tensor, demangle, find_mangled, mangle_tensor

from .invariants import (
    DENSE_SEEDS,
    MLIR_SEEDS,
    RESOURCE_SEEDS,
    VALUE_SEEDS,
    check_constants,
    check_mlir,
    check_value,
)

SPLICES = [*"{}<>[]:,;-#\"'\\\n\0 019xeu.é\udc80\ud800", "dim { size: 99999999999 }", "dense<"]


def mutate(text, rng, donors=VALUE_SEEDS):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(text) + 1)
        donor = rng.choice(donors)
        offset = rng.randrange(len(donor))
        splice = rng.choice(["", rng.choice(SPLICES), donor[offset : offset + rng.randrange(30)]])
        text = text[:start] + splice + text[start + rng.choice([0, 0, 1, 5]) :]
    return text


@pytest.mark.parametrize("index", range(len(VALUE_SEEDS)))
def test_mutated_values_are_read_or_refused(index):
    assert check_value(VALUE_SEEDS[index])
    rng = random.Random(index)
    outcomes = {check_value(mutate(VALUE_SEEDS[index], rng)) for _ in range(1000)}
    assert outcomes == {True, False}


@pytest.mark.parametrize("index", range(len(MLIR_SEEDS)))
def test_mutated_mlir_is_scanned(index):
    assert find_mangled(MLIR_SEEDS[index])
    rng = random.Random(index)
    for _ in range(2000):
        check_mlir(mutate(MLIR_SEEDS[index], rng))


@pytest.mark.parametrize("index", range(len(DENSE_SEEDS)))
def test_mutated_constants_are_read_or_skipped(index):
    assert check_constants(DENSE_SEEDS[index])
    rng = random.Random(index)
    outcomes = {check_constants(mutate(DENSE_SEEDS[index], rng, DENSE_SEEDS)) for _ in range(1000)}
    assert outcomes == {True, False}


@pytest.mark.parametrize("index", range(len(RESOURCE_SEEDS)))
def test_mutated_resources_are_read_or_skipped(index):
    assert check_constants(RESOURCE_SEEDS[index])
    rng, donors = random.Random(index), RESOURCE_SEEDS + DENSE_SEEDS
    outcomes = {check_constants(mutate(RESOURCE_SEEDS[index], rng, donors)) for _ in range(2000)}
    assert outcomes == {True, False}


def nested(depth):
    names = ["variant_val { ", "tensors { "] * depth
    return "tftensor$" + "".join(names[:depth]) + " ".join("}" * depth)


def test_nesting_stops_at_100():
    deepest = demangle(nested(100))
    assert mangle_tensor(deepest) == nested(100)
    with pytest.raises(ManglingError, match="no deeper than 100"):
        demangle(nested(101))
    with pytest.raises(ManglingError, match="no deeper than 100"):
        mangle_tensor(Tensor(variant_val=[Tensor.Variant(tensors=[deepest])]))


HOSTILE = {
    "huge shape": "tftensor$dtype: DT_INT8 tensor_shape { dim { size: 2147483649 } } int_val: 1",
    "huge strings": "tftensor$dtype: DT_STRING tensor_shape { dim { size: 1000000000 } }",
    "deep": nested(100_000),
    "long integer": "tftensor$int64_val: " + "7" * 10**6,
    "long float": "tftensor$double_val: 0." + "7" * 10**6,
    "long hex": "tftensor$dtype: 0x" + "7" * 10**6,
    "long name": "tftensor$" + "n" * 10**6,
}


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_text_is_refused_without_spending_memory(name):
    tracemalloc.start()
    try:
        with pytest.raises(ManglingError) as caught:
            demangle(HOSTILE[name]).to_numpy()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 300_000
    assert len(str(caught.value)) < 200
