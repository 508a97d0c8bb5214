"""Building and installing wheels from a private copy of the sources, with no network."""

import shutil

from kvsort._jit import target
from tests.test_kvsort.support import ROOT, finish, start_python

# A cold build on a busy machine. The limit only turns a hang into a failure.
BUILD_SECONDS = 1800
SHIPPED = target.SHIPPED.relative_to(ROOT)
HASWELL = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": ",".join(f"+{feature}" for feature in sorted(target._V3)),
}
ONE_KERNEL = "kvsort.searchsorted(np.float32([1]), np.array(2, 'f4'))"


def copy_sources(folder):
    ignore = shutil.ignore_patterns("__pycache__")
    for package in "kvsort", "registries", "mangling":
        shutil.copytree(ROOT / package, folder / package, ignore=ignore)
    for name in "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, folder)
    return folder


def only_step(source, body):
    """Make a build of `source` do just this, in place of minutes of warm-ups."""
    with (source / "kvsort/_cli/warm_ups.py").open("a") as file:
        file.write(f"\ndef step():\n    import os, kvsort\n    {body}\nSTEPS = dict(one=step)\n")


def pip(*arguments, cwd, status=0, **environment):
    offline = "--verbose", "--no-deps", "--no-index", "--no-build-isolation"
    settings = {"PYTHONPATH": None, "KVSORT_PRECOMPILE": None} | environment
    process = start_python("-m", "pip", *arguments, *offline, cwd=cwd, **settings)
    return "".join(finish(process, status, BUILD_SECONDS))


def build_wheel(source, **environment):
    """The wheel, and what the build printed."""
    shutil.rmtree(source / "dist", ignore_errors=True)
    log = pip("wheel", "--wheel-dir", "dist", ".", cwd=source, **environment)
    (wheel,) = (source / "dist").iterdir()
    return wheel, log


def install(wheel, site):
    pip("install", "--target", site, wheel, cwd=site.parent)
    return site
