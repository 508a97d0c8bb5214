"""Which CPUs use an install's kernels, and what it says when it has to compile after all.

Each install here is a copy of the sources in which the build has shipped a single call's kernels.
"""

import platform
import shutil

import numba
import pytest

from kvsort._jit import target
from tests.test_kvsort.install.building import HASWELL, ONE_KERNEL, SHIPPED, copy_sources, only_step
from tests.test_kvsort.install.test_cache import search
from tests.test_kvsort.support import finish, start_python

needs_avx2 = pytest.mark.skipif(target.REGISTER_LANES < 8, reason="runs code for AVX2")


def run(site, *arguments, **settings):
    options = {"cwd": site, "NUMBA_CACHE_DIR": site / "cache"} | settings
    return finish(start_python(*arguments, **options))


def assert_quiet(site, outcome, script=None, **settings):
    assert run(site, "-c", script or search(), **settings) == (f"{outcome}\n", "")


def assert_explains(site, reason, script=None, **settings):
    """Once, though several kernels compile, and not when the cache has them."""
    script = script or search(("f4", "f8"))
    output, errors = run(site, "-W", "error", "-c", script, **settings)
    (line,) = errors.splitlines()
    assert output == "compiled\n"
    assert reason in line
    assert "python -m kvsort --compile" in line
    assert_quiet(site, "loaded", script, **settings)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """It is built as if on a Haswell, unless this CPU could not run that code."""
    site = copy_sources(tmp_path_factory.mktemp("built"))
    only_step(site, ONE_KERNEL)
    cpu = HASWELL if target.REGISTER_LANES >= 8 else {}
    assert not run(site, "-m", "kvsort._build.kernels", 1, **cpu)[1]
    shutil.rmtree(site / "cache")
    (site / "kvsort-1.0.dist-info").mkdir()
    return site


@pytest.fixture
def site(built, tmp_path):
    return shutil.copytree(built, tmp_path / "site")


@needs_avx2
def test_any_cpu_of_the_builds_level_or_above_uses_its_kernels(site):
    assert_quiet(site, "loaded")
    assert_quiet(site, "loaded", NUMBA_CPU_NAME="x86-64-v4", NUMBA_CPU_FEATURES="")
    zen = {
        "NUMBA_CPU_NAME": "znver2",
        "NUMBA_CPU_FEATURES": HASWELL["NUMBA_CPU_FEATURES"] + ",+aes",
    }
    assert_quiet(site, "loaded", **zen)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="x86's levels")
def test_no_level_is_offered_to_a_cpu_that_lacks_one_of_its_features():
    for missing in target._V4:
        features = ",".join("+-"[each == missing] + each for each in target._V4)
        offered = [name for name, _ in target.runnable_targets(("some", features))]
        assert offered == ["some" if missing in target._V3 else "x86-64-v3"]


@needs_avx2
def test_a_cpu_below_the_level_is_explained(site):
    features = HASWELL["NUMBA_CPU_FEATURES"].replace("+bmi2", "-bmi2")
    assert_explains(site, "features of x86-64-v3", **HASWELL | {"NUMBA_CPU_FEATURES": features})


@pytest.mark.parametrize(
    ("change", "setting", "reason"),
    [
        ("numba.__version__ += '.1'", {}, f"Numba {numba.__version__} (not {numba.__version__}.1)"),
        ("llvmlite.__version__ += '.1'", {}, "built with llvmlite"),
        ("sys.implementation.cache_tag += 'd'", {}, "built with Python"),
        ("", {"NUMBA_BOUNDSCHECK": 1}, "NUMBA_BOUNDSCHECK 0 (not 1)"),
    ],
    ids=["numba", "llvmlite", "python", "options"],
)
def test_another_toolchain_is_explained(site, change, setting, reason):
    assert_explains(site, reason, f"import llvmlite, numba, sys\n{change}\n{search()}", **setting)


@pytest.mark.parametrize("harm", [lambda path: path.write_text("?"), lambda path: path.unlink()])
def test_a_damaged_kernel_is_named(site, harm):
    harm(path := min((site / SHIPPED).glob("*/*")))
    assert_explains(site, f"{path} is damaged or missing", search())


def test_a_damaged_manifest_loses_no_kernel(site):
    (site / SHIPPED / "manifest.json").write_text("{")
    assert_quiet(site, "loaded")
    assert_explains(site, "manifest.json is damaged")


def test_an_edited_source_is_named(site):
    with (path := site / "kvsort/_encoding/codes.py").open("a") as file:
        file.write("# An edit.\n")
    assert_explains(site, f"{path} has been edited")


def test_an_install_without_kernels_says_so_and_an_editable_one_does_not(site):
    shutil.rmtree(site / SHIPPED)
    assert_explains(site, "installed with no kernels")
    shutil.rmtree(site / "cache")
    (site / "kvsort-1.0.dist-info").rmdir()
    assert_quiet(site, "compiled")


def test_the_layers_of_an_njit_caller_need_no_explaining(site):
    call = "numba.njit(lambda keys: kvsort.searchsorted(keys, keys))(np.float32([1, 2]))"
    assert_quiet(site, "[0 1]", f"import kvsort, numba, numpy as np; print({call})")
    assert list(site.glob("cache/kvsort-*/*"))


def test_compiling_ahead_and_looking_for_a_kernel_say_nothing(site):
    shutil.rmtree(site / SHIPPED)
    assert_quiet(site, None, "from kvsort._jit.compiler import cache; print(cache.load('absent'))")
    output, errors = run(site, "-m", "kvsort", "--compile")
    assert "because" not in output + errors
    assert_quiet(site, "loaded")


def test_a_broken_log_does_not_fail_the_call(site):
    shutil.rmtree(site / SHIPPED)
    broken = "import logging; logging.getLogger('kvsort').addFilter(lambda record: 1 / 0)"
    assert_quiet(site, "compiled", broken + search())
