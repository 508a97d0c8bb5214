"""One outsized item costs what it is, and not that for every other item too."""

import decimal
import math
import threading
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import kvsort
from kvsort._containers import as_keys


@pytest.mark.parametrize("short", ["a", b"a"])
def test_one_long_string_does_not_widen_the_others(short):
    words = [short] * 100_000 + [short * 100_000]
    keys = np.arange(len(words))[::-1]
    table = kvsort.sort_table({"key": keys, "words": words}, "key")
    for moved in kvsort.sort_by_key(keys, words)[1], table["words"]:
        assert (moved.dtype, moved.tolist()) == (object, words[::-1])


def test_a_decimal_chunk_of_over_four_gigabytes_is_read_in_place():
    count = 2**28 + 2
    memory = np.zeros((count, 2), np.int64)  # Pages that are never touched take no memory.
    memory[-1, 0] = 7
    column = pa.Array.from_buffers(pa.decimal128(9, 2), count, [None, pa.py_buffer(memory)])
    keys = as_keys(column, "keys")
    assert (keys.size, *keys.items(np.array([count - 1]))) == (count, Decimal("0.07"))


def test_huge_integers_and_fractions():
    assert kvsort.argsort([1 << 4_000_000, 1, -(1 << 4_000_000), 0.5]).tolist() == [2, 3, 1, 0]
    items = [Fraction(n % 97 - 9, n) for n in range(1, 2001)] + [Fraction(1, 3**20000)]
    assert kvsort.sort(items).tolist() == sorted(items)
    for outsized in Fraction(1, 1 << 4_000_000), Decimal("1e999999999"):
        with pytest.raises(ValueError, match="over 20,000 digits"):
            kvsort.sort([outsized, Fraction(1, 3)])


@pytest.mark.parametrize("with_fractions", [False, True])
def test_exact_numbers_of_every_class(rng, with_fractions):
    items = [math.inf, -math.inf, 0, -0.0, Decimal("-0"), 2**70, -(2**70), 255, 256, 5e-324]
    for above, below in rng.integers(-40, 40, (300, 2)).tolist():
        items += above / 8, Decimal(above) / 10, above
        items += [Fraction(above, below or 1)] * with_fractions

    def exact(at):
        return items[at] if items[at] in (math.inf, -math.inf) else Fraction(items[at])

    keys = np.array(items, object)
    assert kvsort.argsort(keys).tolist() == sorted(range(len(items)), key=exact)


@pytest.mark.parametrize("capitals", [0, 1])
def test_decimals_however_they_are_written(capitals):
    with decimal.localcontext(capitals=capitals):
        assert kvsort.argsort([Decimal("2e999"), Decimal("1e999")]).tolist() == [1, 0]
        for nan in "NaN123", "NaN", "-NaN", "sNaN":
            assert kvsort.argsort([Decimal(nan), Decimal(1)]).tolist() == [1, 0]


def test_a_call_off_the_main_thread_starts_no_thread(monkeypatch):
    def calls():
        return kvsort.sort(["b", "a"]), kvsort.argsort(pd.Categorical(["b", "a"]))

    calls()
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda self: (started.append(self), start(self)))
    caller = threading.Thread(target=calls)
    caller.start()
    caller.join()
    assert started == [caller]
