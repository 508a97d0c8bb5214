"""Growth, memory and start-up."""

import itertools
import sys
from statistics import median

import numpy as np
import pytest

import kvsort
from tests import patterns
from tests.benchmarks.conftest import seconds
from tests.test_kvsort.support import finish, run_script, start_python


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_growth(measure, rng, dtype):
    keys = patterns.random(rng, 40_000_000, dtype)
    assert (np.diff(keys[kvsort.argsort(keys)]) >= 0).all()

    def columns():
        rounds = [
            (
                sum(seconds(lambda p=part: kvsort.argsort(p)) for part in np.split(keys, 10)),
                seconds(lambda: kvsort.argsort(keys)),
            )
            for _ in range(9)
        ]
        small, large = np.median(rounds, 0) * 1e9 / keys.size
        return {
            "ns a key at 4M": f"{small:.2f}",
            "at 40M": f"{large:.2f}",
            "Growth": f"**{large / small:.2f}x**",
            "Bound": "1.5x" + (", **missed**" if large > 1.5 * small else ""),
        }

    measure("Growth", f"`argsort`, {dtype}", columns)


PEAK = """
    from pathlib import Path
    from tests import patterns

    def resident(field):
        return 1024 * int(Path("/proc/self/status").read_text().split(field)[1].split()[0])

    keys = patterns.{pattern}(np.random.default_rng(0), 16_000_000, "{dtype}")
    values = np.ones(keys.size, "{values}")
    call = lambda keys, values: {call}
    call(keys, values)  # Loading the kernels takes memory too, once.
    __import__("ctypes").CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS:")
    results = call(keys, values)
    print((resident("VmHWM:") - before - sum(each.nbytes for each in results)) / keys.size)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("pattern", "dtype", "values", "bound"),
    [
        ("random", "float32", None, 4),
        ("random", "float64", None, 4),
        ("random", "int64", None, 4),
        ("random", "uint8", None, 4),
        ("dominant_value", "float64", None, 16),
        ("random_tail", "float64", None, 16),
        ("near_pairs", "int64", None, 16),
        ("nested_clusters", "int64", None, 16),
        ("random", "float32", "int32", 4 + 8),
        ("random", "float64", "int64", 4 + 16),
        ("random", "float64", "complex128", 4 + 24),
    ],
)
def test_memory(measure, pattern, dtype, values, bound):
    call = "kvsort.sort_by_key(keys, values)" if values else "[kvsort.argsort(keys)]"
    script = PEAK.format(pattern=pattern, dtype=dtype, values=values or "u1", call=call)

    def columns():
        extra = float(run_script(script)[0])
        verdict = ", **missed**" if extra > bound else ""
        return {"Bytes a key beyond the result": f"**{extra:.1f}**", "Bound": f"{bound}{verdict}"}

    function = f"`sort_by_key` with {values}" if values else "`argsort`"
    measure("Memory", f"{function}, {dtype}, {pattern.replace('_', ' ')}", columns)


SCRIPTS = {
    "ours": "import kvsort\nargsort = kvsort.argsort\n",
    "theirs": "import numba\n@numba.njit(cache=True)\n"
    "def argsort(keys):\n    return np.argsort(keys, kind='mergesort')\n",
}


@pytest.mark.parametrize("size", [1000, 200_000, 4_000_000])
@pytest.mark.parametrize(("cache", "bound"), [("empty", 1.5), ("warm", 1.2)])
def test_start_up(measure, tmp_path, size, cache, bound):
    call = f"argsort(np.random.default_rng(0).standard_normal({size}, np.float32))\n"
    folders = itertools.count() if cache == "empty" else itertools.repeat(0)

    def run(name):
        finish(start_python(tmp_path / f"{name}.py", NUMBA_CACHE_DIR=tmp_path / str(next(folders))))

    for name, script in SCRIPTS.items():
        (tmp_path / f"{name}.py").write_text(f"import numpy as np\n{script}{call}")
        run(name)

    def columns():
        rounds = [[seconds(lambda n=name: run(n)) for name in SCRIPTS] for _ in range(3)]
        ours, theirs = map(median, zip(*rounds, strict=True))
        return {
            "Ours": f"{ours:.2f} s",
            "Numba mergesort": f"{theirs:.2f} s",
            "Ours over Numba's": f"**{ours / theirs:.2f}x**",
            "Bound": f"{bound}x" + (", **missed**" if ours > bound * theirs else ""),
        }

    measure("Start-up", f"{size:,} float32, {cache} cache", columns)


def test_compiling_ahead(measure, tmp_path):
    """And then a script's first `@njit` caller, beside one of Numba's own stable argsort."""

    def run(*arguments):
        return seconds(lambda: finish(start_python(*arguments, NUMBA_CACHE_DIR=tmp_path)))

    def caller(call):
        function = f"numba.njit(lambda keys: {call})"
        return run("-c", f"import numba, numpy as np, kvsort; {function}(np.ones(9, 'f4'))")

    def columns():
        ahead = run("-m", "kvsort", "--compile")
        ours, theirs = map(caller, ["kvsort.argsort(keys)", "np.argsort(keys, kind='mergesort')"])
        missed, ratio = ", **missed**", ours / theirs
        return {
            "`--compile`": f"{ahead:.0f} s (bound 180{missed * (ahead > 180)})",
            "First `@njit` caller": f"{ours:.2f} s",
            "Numba mergesort": f"{theirs:.2f} s",
            "Ours over Numba's": f"**{ratio:.2f}x** (bound 1.5x{missed * (ratio > 1.5)})",
        }

    measure("Compiling ahead", "`argsort`, float32", columns)
