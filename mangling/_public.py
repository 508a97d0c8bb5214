"""Makes public objects go by their public names, in pickles, tracebacks and `help()`.

Earlier pickles name `_attributes`, `_dtypes`, `_kinds`, `_messages` and `_mlir`, so what those
modules define must stay importable from them.
"""

import inspect
from typing import Any, get_type_hints

_PACKAGE = "mangling"


def publish(item: Any) -> None:
    """Rename the module of a function, or of a class with its methods and inner classes."""
    item = getattr(item, "__func__", item)
    if not (inspect.isclass(item) or inspect.isfunction(item)):
        return
    if not str(item.__module__).startswith(f"{_PACKAGE}._"):
        return
    if inspect.isclass(item):
        # A class's annotations are looked up in the module that it names, so resolve them first.
        item.__annotations__ = get_type_hints(item, include_extras=True)
        for member in vars(item).values():
            publish(member)
    item.__module__ = _PACKAGE
