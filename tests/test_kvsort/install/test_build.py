"""Kernels that come compiled: all of them, only where they can run, and never a condition.

The build keeps its kernels in the tests' compile cache, so this file compiles them at most once.
`KVSORT_WHEEL` names a wheel to test in place of that build, as `make test-wheel` does.
"""

import os
import shutil
import sys
import sysconfig
import zipfile
from pathlib import Path

import numba
import numpy as np
import pytest

from kvsort._build import backend
from kvsort._jit import target
from kvsort._jit.compiler import cache
from tests.test_kvsort.install.building import (
    BUILD_SECONDS,
    HASWELL,
    ONE_KERNEL,
    SHIPPED,
    build_wheel,
    copy_sources,
    install,
    only_step,
    pip,
)
from tests.test_kvsort.install.test_cache import search
from tests.test_kvsort.support import ROOT, finish, output_of, run_script, start_python

pytestmark = pytest.mark.builds

SHARED_CACHE = cache.directories()[0].parent
needs_avx2 = pytest.mark.skipif(target.REGISTER_LANES < 8, reason="runs code for AVX2")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    if given := os.environ.get("KVSORT_WHEEL"):
        return Path(given).resolve()
    source = copy_sources(tmp_path_factory.mktemp("source"))
    return build_wheel(source, NUMBA_CACHE_DIR=SHARED_CACHE)[0]


@pytest.fixture(scope="module")
def site(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("installed") / "site")


@pytest.fixture
def installed(site, tmp_path):
    """Options that run the installed copy on an empty cache. The checkout supplies `tests`."""
    path = f"{site}{os.pathsep}{ROOT}"
    return {"cwd": site, "PYTHONPATH": path, "NUMBA_CACHE_DIR": tmp_path / "cache"}


def test_a_built_wheel_runs_outside_the_checkout(site, installed, tmp_path):
    assert len(list(site.glob("*/py.typed"))) == 3
    assert run_script(
        "import registries, mangling; print(kvsort.__file__, mangling.mangle_dtype('f4'))", cwd=site
    ) == [f"{site / 'kvsort/__init__.py'} tfdtype$DT_FLOAT"]
    np.save(tmp_path / "keys.npy", np.float32([2, 1]))
    command = start_python("-m", "kvsort", tmp_path / "keys.npy", **installed)
    assert "equals NumPy's" in finish(command)[0]
    assert not installed["NUMBA_CACHE_DIR"].exists()


def test_the_wheel_is_tagged_for_its_python_and_platform_and_is_small(wheel):
    python, machine = "cp{}{}".format(*sys.version_info), sysconfig.get_platform()
    assert wheel.stem.split("-")[2] == python
    assert wheel.stem.endswith(machine.rpartition("-")[2])
    with zipfile.ZipFile(wheel) as archive:
        files = [Path(name) for name in archive.namelist()]
    assert not [file for file in files if "__pycache__" in file.parts]
    targets = {file.parent for file in files if file.parent.parent == SHIPPED}
    assert wheel.stat().st_size <= 15e6 * len(targets)


def test_every_kernel_is_shipped(installed):
    """A kernel that is named here needs a `warm_up` that reaches it, or else it is dead code."""
    script = """
        import importlib, pathlib, re
        from kvsort._jit.compiler import cache
        from kvsort._jit.compiler.compilation import Compilations

        for package in "kvsort", "registries":
            for path in pathlib.Path(package).rglob("*.py"):
                if re.search(r"^@(kernel|routine)", path.read_text("utf-8"), re.MULTILINE):
                    importlib.import_module(".".join(path.with_suffix("").parts))
        (folder,) = cache.shipped_directories()
        shipped = [file.name.rpartition("_")[0] for file in folder.iterdir()]
        for each in Compilations.declared():
            if not each.options["_nrt"] and not each.options.get("forceinline"):
                print(each.name, each.function.__name__ in shipped)
    """
    verdicts = dict(map(str.split, run_script(script, **installed)))
    assert len(verdicts) > 100
    missed = [name for name, is_shipped in verdicts.items() if is_shipped != "True"]
    assert not missed, "no warm_up reaches:\n" + "\n".join(missed)


# Prints each function and signature of ours that had to be compiled.
WATCH = """
    from kvsort._jit.compiler.compilation import Compilations

    def watched(self, symbol, parameters, compile=Compilations._compile):
        if not self.options.get("forceinline"):
            print(self.name + str(parameters), flush=True)
        return compile(self, symbol, parameters)

    Compilations._compile = watched
"""
SWEEP = """
    import os, warnings
    import dask.array as da, ml_dtypes, pyarrow as pa
    from kvsort._host import threads
    from registries import Calibrator
    from tests import patterns
    from tests.test_kvsort.calls import OPERATIONS
    from tests.test_kvsort.support import LONG, THREADED

    warnings.simplefilter("ignore", RuntimeWarning)  # About NaNs, and empty segments.
    threads.usable_cpus, rng = lambda: 2, np.random.default_rng(0)

    for dtype in "u1", "i2", "f4", "f8":
        for pattern in patterns.ALL:
            for shape in (9,), (99, 9), (9, 999), (999, 9), (THREADED,), (LONG, 2):
                keys = pattern(rng, np.prod(shape), dtype).reshape(shape)
                if keys.size < LONG or pattern in (patterns.random, patterns.few_values):
                    for call in OPERATIONS.values():
                        call(keys)
                kvsort.sort(keys, 0), kvsort.sort_by_key(keys, keys, 0), kvsort.rank(keys)
                for index in np.int32, np.int64:
                    kvsort.argsort(keys, 0, index_dtype=index)
                    kvsort.top_k(keys, 2, 0, index_dtype=index)
                Calibrator().observe("whole", keys)
                Calibrator().observe("channels", keys[:999], -1)
        for length in 50_000, 150_000, 5_000_000:
            keys = patterns.random(rng, length, dtype)
            for count in 1, 2:
                kvsort.sort(keys, threads=count), kvsort.argsort(keys, threads=count)
                kvsort.sort_by_key(keys, keys, threads=count)

    for size in 9, LONG:
        numbers = rng.integers(0, size // 2, size)
        dtypes = "?", "i4", "f2", ml_dtypes.bfloat16, "M8[s]", "c8", "U9", "S9", "T", "i4,f8,f2"
        kinds = [*map(numbers.astype, dtypes), numbers.astype("U9").astype(object)]
        for keys in *kinds, np.ma.masked_less(numbers, 2):
            for call in OPERATIONS.values():
                try:
                    call(keys)
                except TypeError:  # Text has no median, and so on.
                    pass
        text = pa.array(numbers.astype("U9"), mask=numbers < 1)
        for kind in pa.string(), pa.large_string(), pa.string_view():
            for column in text.cast(kind), text.dictionary_encode(), pa.array(numbers):
                kvsort.sort(column), kvsort.unique(column), kvsort.isin(column, column[:2])
                kvsort.rank(column), kvsort.top_k(column, 2), kvsort.group(column)
                kvsort.searchsorted(column, column[:2]), kvsort.median(numbers, by=column)
        for width in 1, 2, 4, 8:
            holed = pa.array(numbers.astype(f"i{width}"), mask=numbers < 1)
            coded = pa.DictionaryArray.from_arrays((numbers % 4).astype(f"i{width}"), text[:300])
            for column in holed, coded:
                kvsort.argsort(column), kvsort.unique(column), kvsort.isin(column, column[:2])
                kvsort.top_k(column, 1), kvsort.nanquantile(column, 0.5, method="lower")
            kvsort.rolling_median(holed, 3, by=coded), kvsort.rank(holed, by=holed)
            kvsort.median(da.from_array(numbers.astype(f"i{width}"), size // 3)).compute()
"""


def test_no_call_from_python_compiles(installed):
    """A signature that is named here needs a `warm_up` that reaches it."""
    missed = run_script(WATCH + SWEEP, **installed)
    assert not missed, "no warm_up reaches:\n" + "\n".join(missed)


def test_njit_callers_compile_no_kernel_and_only_their_outermost_drivers(installed):
    script = """
    import numba

    @numba.njit
    def caller(keys):
        return kvsort.argsort(keys), kvsort.top_k(keys, 2), kvsort.median(keys), kvsort.rank(keys)

    print(caller(np.array([3, 1, 2], "{}"))[0])
    """
    assert run_script(WATCH + script.format("f8"), **installed) == ["[1 2 0]"]
    *compiled, result = run_script(WATCH + script.format("i4"), **installed)
    assert result == "[1 2 0]"
    assert compiled
    assert [name for name in compiled if name.startswith("kvsort._sort") or "Span" in name] == []


def test_after_compiling_ahead_nothing_is_left_to_compile(wheel):
    level = target.runnable_targets(target.TARGET)[0]  # The build's, whose kernels are cached.
    cpu = {"NUMBA_CPU_NAME": level[0], "NUMBA_CPU_FEATURES": level[1]}
    output, _ = finish(start_python("-m", "kvsort", "--compile", **cpu), seconds=BUILD_SECONDS)
    assert "[1/" in output
    with zipfile.ZipFile(wheel) as archive:
        files = [path for path in map(Path, archive.namelist()) if path.parent.parent == SHIPPED]
    cached = {file.name for file in (SHARED_CACHE / target.folder_name(level)).iterdir()}
    # A symbol's name is the same for every CPU with these registers.
    by_target = [{f.name for f in files if f.parent == at} for at in {f.parent for f in files}]
    assert any(names <= cached for names in by_target)


def test_an_install_is_only_read_whatever_the_cache_is(installed):
    watch = (
        "import os, sys\n"
        "sys.addaudithook(lambda event, given: (event == 'os.mkdir' or "
        "event == 'open' and given[1] and 'w' in given[1]) and os._exit(1))"
    )
    for folder in installed["NUMBA_CACHE_DIR"], None:
        options = installed | {"NUMBA_CACHE_DIR": folder, "PYTHONDONTWRITEBYTECODE": 1}
        assert run_script(watch + search(), **options) == ["loaded"]


@pytest.mark.parametrize(
    ("change", "setting"),
    [
        ("import numba; numba.__version__ += '.1'", {}),
        ("import llvmlite; llvmlite.__version__ += '.1'", {}),
        ("import sys; sys.implementation.cache_tag += 'd'", {}),
        ("", {"NUMBA_BOUNDSCHECK": 1}),
        pytest.param("", {"NUMBA_CPU_NAME": "generic"}, marks=needs_avx2),
    ],
    ids=["numba", "llvmlite", "python", "options", "cpu"],
)
def test_anything_else_than_was_built_for_compiles(installed, change, setting):
    script = f"import numba\n{change}\n{search()}"
    output, errors = output_of(script, **installed | setting)
    assert output == ["compiled"]
    assert "because the installed ones" in errors
    assert run_script(script, **installed | setting) == ["loaded"]


def test_a_damaged_kernel_is_compiled_and_shipped_ones_call_it(site, installed, tmp_path):
    copy = shutil.copytree(site, tmp_path / "site")
    for number, path in enumerate((copy / SHIPPED).glob("*/sort_words_*")):
        content = path.read_bytes()
        path.write_bytes(content[:100] if number % 2 else content[:-50] + bytes(50))
    script = WATCH + (
        "    keys = np.random.default_rng(0).random(5000, np.float32)\n"
        "    print(np.array_equal(kvsort.argsort(keys), np.argsort(keys, kind='stable')))"
    )
    options = installed | {"cwd": copy, "PYTHONPATH": copy}
    (*compiled, result), errors = output_of(script, **options)
    assert "is damaged" in errors
    assert {name.partition("(")[0] for name in compiled} == {"kvsort._sort.cached.words.sort_words"}
    assert result == "True"
    assert run_script(script, **options) == ["True"]


@pytest.fixture
def source(tmp_path):
    return copy_sources(tmp_path / "source")


@needs_avx2
def test_a_portable_wheel_gives_each_cpu_the_best_code_that_it_can_run(source, tmp_path):
    """It is built as if on a CPU without AVX-512, which cannot run all that it compiles."""
    only_step(source, ONE_KERNEL + "; assert os.environ['NUMBA_CPU_NAME'] == 'x86-64-v3'")
    wheel, _ = build_wheel(source, KVSORT_PRECOMPILE="portable", NUMBA_CACHE_DIR=None, **HASWELL)
    site = install(wheel, tmp_path / "site")
    assert len(list((site / SHIPPED).glob("kvsort-*"))) == 2

    def outcome(**cpu):
        name = "from kvsort._jit import target; print(*(target.SHIPPED_TARGET or ())[:1])"
        options = {"cwd": site, "NUMBA_CACHE_DIR": tmp_path / "cache"} | cpu
        return output_of(search() + name, **options)[0]

    assert outcome() == ["loaded", {16: "x86-64-v4", 8: "x86-64-v3"}[target.REGISTER_LANES]]
    assert outcome(**HASWELL) == ["loaded", "x86-64-v3"]
    without_bmi2 = {"NUMBA_CPU_FEATURES": HASWELL["NUMBA_CPU_FEATURES"].replace("+bmi2", "-bmi2")}
    assert outcome(**HASWELL | without_bmi2) == ["compiled", ""]


def test_a_build_without_kernels_is_pure_and_keeps_none_from_an_earlier_one(source):
    only_step(source, ONE_KERNEL)
    assert "none-any" not in build_wheel(source)[0].name
    wheel, _ = build_wheel(source, KVSORT_PRECOMPILE=0)
    assert wheel.name.endswith("py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert not [name for name in archive.namelist() if SHIPPED.as_posix() in name]


def test_a_crash_while_compiling_fails_only_a_portable_build(source, tmp_path):
    only_step(source, "os._exit(9)")
    wheel, log = build_wheel(source)
    assert "each will compile on its first call" in log
    assert wheel.name.endswith("py3-none-any.whl")
    site = install(wheel, tmp_path / "site")
    output, errors = output_of(search(), cwd=site, NUMBA_CACHE_DIR=tmp_path / "cache")
    assert output == ["compiled"]
    assert "installed with no kernels" in errors
    log = pip("wheel", ".", cwd=source, status=1, KVSORT_PRECOMPILE="portable")
    assert "the kernels failed to compile" in log


def test_an_editable_install_compiles_nothing(source, tmp_path):
    only_step(source, f"os.mkdir({str(tmp_path / 'compiled')!r})")
    script = "from kvsort._build import backend as b; print(b.build_editable('dist'))"
    assert ".editable" in finish(start_python("-c", script, cwd=source))[0].splitlines()[-1]
    assert not (tmp_path / "compiled").exists()


def test_what_a_build_asks_pip_for(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(backend.build_meta, "get_requires_for_build_wheel", lambda _: [])
    monkeypatch.delenv("KVSORT_PRECOMPILE", raising=False)
    usual = backend.get_requires_for_build_wheel()
    assert any(each.startswith("numba>=") for each in usual)
    pinned = backend.get_requires_for_build_wheel({"numba": numba.__version__})
    assert pinned == [*usual, f"numba=={numba.__version__}"]
    monkeypatch.setenv("KVSORT_PRECOMPILE", "0")
    assert backend.get_requires_for_build_wheel() == []
    monkeypatch.setenv("KVSORT_PRECOMPILE", "avx2")
    with pytest.raises(ValueError, match=r"KVSORT_PRECOMPILE must be 0 .* not 'avx2'"):
        backend.get_requires_for_build_wheel()
