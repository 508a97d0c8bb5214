"""An array as a hashable value."""

from typing import Any

import numpy as np

from .._checks import check_version
from .compound import ANNOTATED, Compound, Node, values_of
from .content import Content, has_fixed_items
from .padding import UNPADDED
from .reading import read_key

# A key of one array is stored as the first release stored it, which can therefore read it.
_PLAIN_VERSION = 1
_COMPOUND_VERSION = 2
_ANNOTATED_VERSION = 3
# A repr lists the items of a key only while they fit on a short line.
_MAX_ITEMS_SHOWN = 8
_MAX_CHARACTERS_SHOWN = 48


class TensorKey:
    """An immutable snapshot of an array, equal to another when dtype, shape and bits are.

    Memory layout, byte order, padding and which non-zero byte spells `True` never matter. Text
    compares item by item whichever dtype holds it, and so do byte strings.

    Parameters
    ----------
    array : array, tensor, column, frame, or a list or tuple of any of these or of scalars
        Column names, an index of its own, element types, nulls, nesting, zones and the order of
        categories all count. What cannot be keyed in full, such as units, raises `TypeError`.

    Examples
    --------
    >>> TensorKey([1, 2]) == TensorKey(np.array([1, 2]))
    True
    >>> TensorKey([1, "a"]) == TensorKey(["1", "a"])
    False
    """

    __slots__ = ("_content", "_node")
    __array_ufunc__ = None  # `key == array` is then False, not an array of comparisons.

    _node: Node
    _content: Content

    def __init__(self, array: Any) -> None:
        if isinstance(array, TensorKey):
            self._node, self._content = array._node, array._content
        else:
            self._freeze(read_key(array, "array"))

    @property
    def array(self) -> np.ndarray:
        """The snapshot, read-only. Of a frame or the like, it has the values alone.

        Examples
        --------
        >>> TensorKey([1, 2]).array
        array([1, 2])
        """
        array = values_of(self._node).view()  # Even a read-only array can have its shape assigned.
        array.flags.writeable = False
        return array

    @property
    def fingerprint(self) -> int:
        """64 bits that equal keys share, the same in every process and release.

        Examples
        --------
        >>> hex(TensorKey(np.float32(1)).fingerprint)
        '0xee2f47a648b0f03c'
        """
        return self._content.fingerprint

    def __hash__(self) -> int:
        return self._content.fingerprint

    def __eq__(self, other: object) -> bool:
        if isinstance(other, TensorKey):
            return self._content == other._content
        if isinstance(other, Content):  # How a map finds a key without copying the array.
            return self._content == other
        return NotImplemented

    def __repr__(self) -> str:
        if isinstance(self._node, Compound):
            return f"<TensorKey {self._node.kind} {self.fingerprint:#018x}>"
        dtype = "struct" if self._node.dtype.names is not None else self._content.kind
        label = f"{dtype} {self._node.shape}"
        if 0 < self._node.size <= _MAX_ITEMS_SHOWN:
            items = " ".join(np.array2string(self._node, separator=", ").split())
            if len(items) <= _MAX_CHARACTERS_SHOWN:
                return f"<TensorKey {label} {items}>"
        return f"<TensorKey {label} {self.fingerprint:#018x}>"

    def __getstate__(self) -> dict[str, Any]:
        if isinstance(self._node, Compound):
            version = _ANNOTATED_VERSION if self._node.kind == ANNOTATED else _COMPOUND_VERSION
            return {"version": version, "tree": _as_plain_data(self._node)}
        return {"version": _PLAIN_VERSION, "array": self.array}

    def __setstate__(self, state: dict[str, Any]) -> None:
        newest = _PLAIN_VERSION if "array" in state else _ANNOTATED_VERSION
        check_version(state.get("version"), newest, "the pickled TensorKey")
        # Not read again: a later release's reading must not change a stored key.
        self._freeze(state["array"] if "array" in state else _from_plain_data(state["tree"]))

    def _freeze(self, node: Node) -> None:
        node = _detached(node)
        self._content = Content(node, own=True)
        self._node = _snapshot(node, self._content)


def _detached(node: Node) -> Node:
    """Copy what is read twice, or another thread's edit could part a key from its fingerprint."""
    if isinstance(node, Compound):
        return Compound(node.kind, tuple(map(_detached, node.parts)))
    if node.dtype is UNPADDED:
        return node.astype(object, "C")
    # `Content` copies fixed items in one pass, except that it first looks at bools.
    return node.view() if has_fixed_items(node.dtype) and node.dtype.kind != "b" else node.copy()


def _snapshot(node: Node, content: Content) -> Node:
    if isinstance(node, Compound):
        return Compound(node.kind, tuple(map(_snapshot, node.parts, content.parts)))
    if has_fixed_items(node.dtype):
        dtype = node.dtype if node.dtype.isnative else node.dtype.newbyteorder("=")
        # Backed by `bytes`, so that nobody can make it writable again.
        return np.ndarray(node.shape, dtype, content.data)
    node.flags.writeable = False
    return node


def _as_plain_data(node: Node) -> Any:
    return (
        (node.kind, list(map(_as_plain_data, node.parts))) if isinstance(node, Compound) else node
    )


def _from_plain_data(data: Any) -> Node:
    if isinstance(data, np.ndarray):
        return data
    kind, parts = data
    return Compound(kind, tuple(map(_from_plain_data, parts)))
