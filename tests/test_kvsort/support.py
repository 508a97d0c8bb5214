import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

import kvsort
from kvsort._jit import thread_counts
from kvsort._sort import lanes, strategies
from kvsort._sort.cached import counting, crowding, network, rows, ties, words
from kvsort._sort.long import sample_sort
from tests.test_kvsort import oracle
from tests.test_kvsort.oracle import assert_same_bits

ROOT = Path(__file__).parents[2]
LONG = rows.MAX_CACHED_LENGTH + 1001
# Long enough for eight threads within one row, and for a sample sort that carries its values.
THREADED = strategies.MIN_LENGTH_TO_CARRY + 1001

_CUT_OVERS = [
    8,
    strategies.MAX_STRIDED_LANE_LENGTH,
    ties.MAX_FEW,
    lanes.MAX_LANE_LENGTH,
    network.MAX_NETWORK_LENGTH // 2,
    crowding.MAX_SHORT_FLOAT32_ROW,
    network.MAX_NETWORK_LENGTH,
    counting.MIN_LENGTH_TO_COUNT,
    ties.MAX_PACKED_LENGTH,
    counting.MIN_LENGTH_FOR_DIGITS,
    counting.MAX_LENGTH_FOR_DIGITS,
    words.MIN_WORDS_FOR_DIGITS,
    strategies.MIN_LENGTH_TO_EXAMINE,
    sample_sort.BUCKET_LENGTH,
    2 * thread_counts.MIN_KEYS_PER_THREAD_IN_ROW,
    2 * thread_counts.MIN_KEYS_PER_THREAD,
    rows.MAX_CACHED_LENGTH,
]
LENGTHS = sorted({1, 2, 3} | {size + step for size in _CUT_OVERS for step in (-1, 0, 1)})


def check_sorts(keys, axis=-1, *, threads=None, offsets=None, **options):
    """Every output takes its own way through the engine, so ask for each."""
    if offsets is None:
        expected = oracle.argsort(keys, axis, **options)
    else:
        expected = oracle.segmented_argsort(keys, offsets, **options)
    in_order, before = oracle.take(keys, expected, axis), keys.tobytes()
    options.update(axis=axis, threads=threads, offsets=offsets)
    assert_same_bits(kvsort.argsort(keys, **options), expected)
    narrow = kvsort.argsort(keys, index_dtype=np.int32, **options)
    assert_same_bits(narrow, expected.astype(np.int32))
    assert_same_bits(kvsort.sort(keys, **options), in_order)
    values = np.arange(keys.size, dtype=np.int32).reshape(keys.shape)
    sorted_keys, moved = kvsort.sort_by_key(keys, values, **options)
    assert_same_bits(sorted_keys, in_order)
    assert_same_bits(moved, np.take_along_axis(values, expected, axis))
    assert keys.tobytes() == before


def start_python(*arguments, cwd=ROOT, **environment):
    """Another interpreter, which imports from `cwd`. A variable given as None is unset."""
    merged = {**os.environ, "PYTHONPATH": cwd, **environment}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env={name: str(value) for name, value in merged.items() if value is not None},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, status=0, seconds=600):
    """The process's output and errors. The limit only turns a hang into a failure."""
    with process:
        try:
            output, errors = process.communicate(timeout=seconds)
        finally:
            process.kill()
    assert process.returncode == status, output + errors
    return output, errors


def output_of(script, **options):
    """The lines that a script prints, and its errors. It must succeed."""
    source = "import numpy as np, kvsort\n" + textwrap.dedent(script)
    output, errors = finish(start_python("-c", source, **options))
    return output.splitlines(), errors


def run_script(script, **options):
    """The lines that a script prints. It must succeed, and print no errors."""
    lines, errors = output_of(script, **options)
    assert not errors
    return lines
