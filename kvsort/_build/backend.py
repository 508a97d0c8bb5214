"""The build backend: that of setuptools, with Numba in the environment where a wheel needs it.

Listing Numba in `[build-system]` instead would make every editable install fetch it twice.
"""

import tomllib
from pathlib import Path
from typing import Any

from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403

from kvsort._build.settings import NOTHING, precompile_setting

# Kernels load only under the releases of these that compiled them. A build takes the newest, unless
# it is told otherwise: `pip install . --config-settings numba=0.62.1`.
_COMPILERS = ("numba", "llvmlite")


def get_requires_for_build_wheel(config_settings: dict[str, Any] | None = None) -> list[str]:
    requirements = build_meta.get_requires_for_build_wheel(config_settings)
    if precompile_setting() == NOTHING:
        return requirements
    project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
    given = config_settings or {}
    pins = [f"{name}=={given[name]}" for name in _COMPILERS if name in given]
    return [*requirements, *project["dependencies"], *pins]
