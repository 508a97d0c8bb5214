"""Imports of the libraries that only an extra installs."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Return the module, or raise an error that says how to get it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"registries.{extra} needs {error.name}, from the {extra} extra: "
            f"pip install 'kvsort[{extra}]'",
            name=error.name,
        ) from error


def progress_bar(extra: str, total: int | None = None) -> Any:
    """Return a count of batches, shown on standard error only if that is a terminal."""
    return require("tqdm", extra).tqdm(desc="Calibrating", total=total, unit="batch", disable=None)
