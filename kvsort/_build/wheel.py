"""The setuptools command that builds a wheel. Editable installs never run it."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools.command.bdist_wheel import bdist_wheel

from kvsort._build.settings import NOTHING, PORTABLE, precompile_setting


def _compile_kernels(packages: Path, setting: str) -> bool:
    """Compile with the built copy of the packages, in a process whose crash we would survive."""
    with tempfile.TemporaryDirectory(prefix="kvsort-", ignore_cleanup_errors=True) as scratch:
        # Neither bytecode nor the compile cache may land among the files that go in the wheel.
        cache = os.path.abspath(os.environ.get("NUMBA_CACHE_DIR") or scratch)
        path = os.pathsep.join(filter(None, [str(packages), os.environ.get("PYTHONPATH")]))
        settings = {"NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": "1", "PYTHONPATH": path}
        command = [sys.executable, "-m", "kvsort._build.kernels", setting]
        return subprocess.call(command, cwd=packages, env=os.environ | settings) == 0


class WheelWithKernels(bdist_wheel):
    def run(self) -> None:
        setting = precompile_setting()
        packages = Path(self.get_finalized_command("build").build_lib).resolve()
        # setuptools would pack whatever an earlier build left here, such as its kernels.
        shutil.rmtree(packages / "kvsort", ignore_errors=True)
        self.run_command("build")
        if setting != NOTHING:
            self._add_kernels(packages, setting)
        super().run()

    def _add_kernels(self, packages: Path, setting: str) -> None:
        if _compile_kernels(packages, setting):
            # Like an extension module, they tie the wheel to one Python and one platform.
            self.root_is_pure = False
            self.distribution.has_ext_modules = lambda: True
        elif setting == PORTABLE:
            raise RuntimeError("KVSORT_PRECOMPILE=portable, but the kernels failed to compile")
        else:
            self.warn("the kernels failed to compile, so each will compile on its first call")
