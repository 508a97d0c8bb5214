"""Keys that no single array can hold, as trees whose leaves are arrays.

Users store fingerprints, so each kind and the order of its parts can never change:

- "items": the items of a list or a tuple
- "nullable": where the nulls are, then the other values
- "frame": the column labels, the row labels (or the number of rows), then each column
- "annotated": what counts for equality but not for the fingerprint, then the key without it
- any other kind: what describes the values (an index, a type, a zone), then the values
"""

from typing import Any, NamedTuple

import numpy as np


class Compound(NamedTuple):
    kind: str
    parts: tuple[Any, ...]


Node = np.ndarray | Compound
ANNOTATED = "annotated"


def described(value: object) -> Compound:
    """Stand for an object that has no dtype by its class and its text, which must say it all."""
    text = hex(value) if type(value) is int else repr(value)  # Long decimals are refused.
    return Compound("object", (type(value).__name__, text))


def values_of(node: Node) -> np.ndarray:
    """Return the values alone, as nearly as one array can hold them."""
    if not isinstance(node, Compound):
        return node
    if node.kind == "nullable":
        return _with_nulls(node.parts[0], values_of(node.parts[1]))
    if node.kind == "items":
        return _joined([values_of(part) for part in node.parts], 0)
    if node.kind == "frame":
        return _joined([values_of(part) for part in node.parts[2:]], 1)
    return values_of(node.parts[-1])


def _with_nulls(nulls: np.ndarray, values: np.ndarray) -> np.ndarray:
    # NumPy makes NaN or NaT of a None, where the dtype has one.
    dtype = values.dtype if values.dtype.kind in "fmM" else object
    filled = np.full((nulls.size, *values.shape[1:]), None).astype(dtype)
    filled[~nulls] = values
    return filled


def _joined(arrays: list[np.ndarray], axis: int) -> np.ndarray:
    if len({array.shape for array in arrays}) != 1:
        return np.fromiter(arrays, object, len(arrays))
    are_numbers = arrays[0].ndim > 0 and all(array.dtype.kind in "biufc" for array in arrays)
    if not are_numbers and len({array.dtype for array in arrays}) > 1:
        arrays = [array.astype(object) for array in arrays]
    return np.stack(arrays, axis)
