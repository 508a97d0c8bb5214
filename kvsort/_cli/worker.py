"""One step of compiling ahead, in a process of its own.

It reads a pickled function from its input, calls it, and writes back what has been compiled.
"""

import contextlib
import pickle
import sys
import tempfile
from pathlib import Path

from kvsort._jit.compiler import cache
from kvsort._jit.compiler.compilation import Compilations, Reference

# The functions and signatures that a process has compiled or loaded, each with its cache file.
Compiled = dict[Reference, Path]


def writable_directory() -> Path:
    for directory in cache.directories():
        try:
            directory.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=directory).close()
        except OSError:
            continue
        return directory
    tried = ", ".join(str(directory.parent) for directory in cache.directories())
    raise OSError(f"no directory takes the compile cache ({tried}): set NUMBA_CACHE_DIR")


def _compiled_so_far() -> Compiled:
    directory = writable_directory()
    for unit in [unit for each in Compilations.declared() for unit in each.units.values()]:
        Compilations.code_of(unit)  # It loads the callees, which the cache has only linked.
    return {
        (function.name, parameters): directory / unit.symbol
        for function in Compilations.declared()
        for parameters, unit in function.units.items()
        if unit.machine_code
    }


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        pickle.load(sys.stdin.buffer)()
    pickle.dump(_compiled_so_far(), sys.stdout.buffer)
