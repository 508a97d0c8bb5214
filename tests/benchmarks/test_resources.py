"""Growth, memory and start-up."""

import itertools
import os
import sys
import time
from statistics import median

import numpy as np
import pytest

import kvsort
from tests import patterns
from tests.benchmarks.conftest import seconds
from tests.test_kvsort.install.building import build_wheel, copy_sources, install
from tests.test_kvsort.support import ROOT, finish, run_script, start_python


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
        ("few_values", "float64", None, 16),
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
@pytest.mark.parametrize(("cache", "bound"), [("empty", 2.5), ("warm", 1.2)])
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


def against(figure, bound, unit, digits=2):
    verdict = ", **missed**" if figure > bound else ""
    return {"Measured": f"**{figure:.{digits}f}{unit}**", "Bound": f"{bound}{unit}{verdict}"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A wheel for this CPU's level, and the seconds that it took from an empty cache."""
    source, start = copy_sources(tmp_path_factory.mktemp("source")), time.perf_counter()
    wheel, _ = build_wheel(source, NUMBA_CACHE_DIR=None)
    return wheel, time.perf_counter() - start


@pytest.fixture
def fresh(built, tmp_path):
    """Gives the options that run a new install of that wheel, on an empty cache."""
    numbers = itertools.count()

    def options():
        site = install(built[0], tmp_path / f"site{next(numbers)}")
        path = f"{site}{os.pathsep}{ROOT}"
        return {"cwd": site, "PYTHONPATH": path, "NUMBA_CACHE_DIR": site / "cache"}

    return options


def test_building(measure, built):
    measure("Compiling ahead", "building the wheel", lambda: against(built[1], 240, " s", 0))


def test_size_of_the_wheel(measure, built):
    size = built[0].stat().st_size / 1e6
    measure("Compiling ahead", "its size, for one CPU", lambda: against(size, 15, " MB", 1))


FIRST_HOUR = """
    import warnings
    from numba.core import event
    from tests.test_kvsort.calls import OPERATIONS

    warnings.simplefilter("ignore", RuntimeWarning)
    rng, timer = np.random.default_rng(0), event.TimingListener()
    with event.install_listener("numba:run_pass", timer):
        for size in 9, 1_000_000:
            numbers = rng.integers(0, size, size)
            for call in OPERATIONS.values():
                call(numbers), call(numbers.astype("f4"))
            kvsort.unique(numbers.astype("U9")), kvsort.argsort(numbers.astype("T"))
    print(timer.duration if timer.done else 0)
"""


def test_compiling_after_an_install(measure, fresh):
    def columns():
        return against(float(run_script(FIRST_HOUR, **fresh())[0]), 0, " s", 1)

    measure("Compiling ahead", "time spent compiling, in a call of every operation", columns)


FIRST_SCRIPTS = {
    "a table of five rows": "kvsort.sort_table({'a': np.arange(5), 'b': np.ones(5)}, ['b', 'a'])",
    "`argsort` of three words": "kvsort.argsort(['pear', 'fig', 'plum'])",
    "`argsort` of 4M float32": "kvsort.argsort(np.random.default_rng(0).random(1 << 22, 'f4'))",
}


@pytest.mark.parametrize("case", FIRST_SCRIPTS)
def test_a_first_script(measure, fresh, case):
    def ratio(options):
        first, again = (seconds(lambda: run_script(FIRST_SCRIPTS[case], **options)) for _ in "12")
        return first / again

    def columns():
        return against(median(ratio(fresh()) for _ in range(3)), 1.2, "x")

    measure("Compiling ahead", f"{case}: a first script, over a second run", columns)


NJIT_CALLS = [
    *("sort(a)", "argsort(a)", "sort_by_key(a, a)", "lexsort((a, a))", "top_k(a, 2)", "rank(a)"),
    *("partition(a, 2)", "argpartition(a, 2)", "median(a)", "quantile(a, 0.3)", "unique(a)"),
    *("group(a)", "searchsorted(a, a)", "isin(a, a)", "nanquantile(a, 0.3)"),
    *("rolling_median(a, 3)", "rolling_rank(a, 3)"),
]


@pytest.mark.parametrize("dtype", ["float64", "int32"])
def test_a_first_njit_caller(measure, fresh, dtype):
    """The outermost drivers are shipped for the first dtype, and not for the second."""
    options, folders = fresh(), itertools.count()

    def caller(call):
        script = f"import numba; numba.njit(lambda a: {call})(np.ones(9, '{dtype}'))"
        empty = {"NUMBA_CACHE_DIR": options["cwd"] / f"cache{next(folders)}"}
        return seconds(lambda: run_script(script, **options | empty))

    def columns():
        slowest = max(NJIT_CALLS, key=lambda call: caller(f"kvsort.{call}"))
        rounds = [
            caller(f"kvsort.{slowest}") / caller("np.argsort(a, kind='mergesort')")
            for _ in range(3)
        ]
        result = against(median(rounds), 1.5, "x")
        return result | {"Measured": f"{result['Measured']}, for `{slowest}`"}

    case = f"the slowest first `@njit` caller on {dtype}, over Numba's mergesort"
    measure("Compiling ahead", case, columns)
