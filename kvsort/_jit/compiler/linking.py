"""Machine code that a user's `cache=True` function takes along.

Users' functions call ours by symbol, since optimising a copy of them would take many seconds. A
cached one must still run after kvsort is upgraded or its cache is cleared. So it also refers to an
*environment*, which Numba pickles with it and with whatever calls it, and that holds the code.
"""

import sys
from typing import Any

from llvmlite import binding
from numba.core.compiler_lock import global_compiler_lock
from numba.core.environment import Environment
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from kvsort._jit import target  # noqa: F401  It defines a symbol that the code links to.

# Numba finds a function's environments by this start of their symbols.
_ENVIRONMENT_PREFIX = "_ZN08NumbaEnv"
# Numba's own table of environments is weak.
_environments: dict[str, Any] = {}
_loaded: set[str] = set()


class _MachineCode:
    """Object files by symbol. Unpickling loads them."""

    def __init__(self, objects: dict[str, bytes]) -> None:
        self.objects = objects

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_machine_code, (self.objects,)


def is_linked(symbol: str) -> bool:
    return symbol in _loaded


def note_linked(symbol: str) -> None:
    """For code that Numba has put in its engine itself."""
    _loaded.add(symbol)


def link(objects: dict[str, bytes]) -> None:
    context = cpu_target.target_context
    with global_compiler_lock:
        rtsys.initialize(context)
        engine = context.codegen()._engine._ee
        for symbol in objects.keys() - _loaded:
            engine.add_object_file(binding.ObjectFileRef.from_data(objects[symbol]))
            _loaded.add(symbol)
        engine.finalize_object()


def _load_machine_code(objects: dict[str, bytes]) -> _MachineCode:
    link(objects)
    return _MachineCode(objects)


# Users' caches hold this name and these arguments, so neither may ever change.
_load_machine_code.__module__ = "kvsort"


def attach(context: Any, builder: Any, symbol: str, objects: dict[str, bytes]) -> None:
    """Make the function that `builder` is writing keep `objects`, all that `symbol` needs."""
    name = _ENVIRONMENT_PREFIX + symbol
    if name not in _environments:
        environment = _environments[name] = Environment(vars(sys.modules["kvsort"]))
        environment.env_name = name
        environment.consts.append(_MachineCode(objects))
        Environment._memo.setdefault(name, environment)
    context.declare_env_global(builder.module, name)
