"""What a build records beside its kernels, so that an install can say why it is compiling.

Nothing else reads the record: the kernels' own names decide which of them are used.
"""

import contextlib
import functools
import json
import logging
from pathlib import Path
from typing import Any

import xxhash

from kvsort._jit.target import SHIPPED, SHIPPED_TARGET, Target, folder_name, toolchain

_PACKAGES = Path(__file__).parents[2]
_FILE_NAME = "manifest.json"
_NOTICE = (
    "kvsort is compiling kernels, which slows first calls, because %s. To compile them all ahead, "
    "run `python -m kvsort --compile` with the same settings, or install kvsort again from its "
    "source with pip's --no-cache-dir."
)
_has_explained = False


def write_manifest(shipped: Path, targets: list[Target]) -> None:
    """Describe the kernels in `shipped`, which this copy of the sources has just given."""
    sources = (
        path for each in ("kvsort", "registries") for path in (_PACKAGES / each).rglob("*.py")
    )
    manifest = {
        "toolchain": toolchain(),
        "cpus": [name for name, _ in targets],
        "kernels": sorted(path.relative_to(shipped).as_posix() for path in shipped.glob("*/*")),
        "sources": {
            path.relative_to(_PACKAGES).as_posix(): _digest(path) for path in sorted(sources)
        },
    }
    (shipped / _FILE_NAME).write_text(json.dumps(manifest), "utf-8")


def explain_compiling(name: str) -> None:
    """Log why the kernel `name` did not come with the install, once, unless it never would have."""
    global _has_explained
    # Not `warnings`, which a filter can make errors of. Nor may a log's handler fail the call.
    with contextlib.suppress(Exception):
        if not _has_explained and (reason := _reason(name)):
            _has_explained = True
            logging.getLogger("kvsort").warning(_NOTICE, reason)


def _digest(path: Path) -> str | None:
    return xxhash.xxh3_64_hexdigest(path.read_bytes()) if path.is_file() else None


@functools.cache
def _manifest() -> Any:
    return json.loads((SHIPPED / _FILE_NAME).read_bytes())


@functools.cache
def _edited_sources() -> list[str]:
    sources = _manifest()["sources"]
    return [name for name in sources if _digest(_PACKAGES / name) != sources[name]]


def _reason(name: str) -> str | None:
    if not SHIPPED.is_dir():
        # An editable install keeps its metadata apart from the sources, and a build has none yet.
        is_installed = any(_PACKAGES.glob("kvsort-*.dist-info"))
        return "it was installed with no kernels" if is_installed else None
    try:
        built, current = _manifest()["toolchain"], toolchain()
    except (OSError, ValueError):
        return f"{SHIPPED / _FILE_NAME} is damaged or missing"
    if changes := [f"{x} {built[x]} (not {current[x]})" for x in built if built[x] != current[x]]:
        return f"the installed ones were built with {' and '.join(changes)}"
    if SHIPPED_TARGET is None:
        return f"the installed ones need a CPU with all the features of {_manifest()['cpus'][-1]}"
    if (file := f"{folder_name(SHIPPED_TARGET)}/{name}") in _manifest()["kernels"]:
        return f"{SHIPPED / file} is damaged or missing"
    if edited := _edited_sources():
        return f"{_PACKAGES / edited[0]} has been edited since the install"
    return None  # Such as the layer for an `@njit` caller's own argument types.
