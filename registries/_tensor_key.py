"""An array as a hashable value."""

from typing import Any

import numpy as np

from ._checks import check_version
from ._content import Content, has_fixed_items
from ._kvsort import as_array

_PICKLE_VERSION = 1
# A repr lists the items of a key only while they fit on a short line.
_MAX_ITEMS_SHOWN = 8
_MAX_CHARACTERS_SHOWN = 48


class TensorKey:
    """An immutable snapshot of an array, equal to another when dtype, shape and bits are.

    Memory layout, byte order, padding and which non-zero byte spells `True` never matter. Text
    compares item by item whichever dtype holds it, and so do byte strings.
    """

    __module__ = "registries"  # Pickles name the public path, so private files are free to move.
    __slots__ = ("_array", "_content")
    __array_ufunc__ = None  # `key == array` is then False, not an array of comparisons.

    _array: np.ndarray
    _content: Content

    def __init__(self, array: Any) -> None:
        if isinstance(array, TensorKey):
            self._array, self._content = array._array, array._content
            return
        array = as_array(array, "array")
        if has_fixed_items(array.dtype):
            self._content = Content(array, own=True)
            dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
            # Backed by `bytes`, so that nobody can make it writable again.
            self._array = np.ndarray(array.shape, dtype, self._content.data)
        else:
            self._array = array.copy()
            self._array.flags.writeable = False
            self._content = Content(self._array, own=True)

    @property
    def array(self) -> np.ndarray:
        """The snapshot, read-only."""
        return self._array.view()  # Even a read-only array can have its shape assigned.

    @property
    def fingerprint(self) -> int:
        """64 bits over dtype, shape and content, the same in every process and release."""
        return self._content.fingerprint

    def __hash__(self) -> int:
        return self._content.fingerprint

    def __eq__(self, other: object) -> bool:
        if isinstance(other, TensorKey):
            return self._content.same_as(other._content)
        if isinstance(other, Content):  # How a map finds a key without copying the array.
            return self._content.same_as(other)
        return NotImplemented

    def __repr__(self) -> str:
        dtype = "struct" if self._array.dtype.names is not None else self._content.kind
        label = f"{dtype} {self._array.shape}"
        if 0 < self._array.size <= _MAX_ITEMS_SHOWN:
            items = " ".join(np.array2string(self._array, separator=", ").split())
            if len(items) <= _MAX_CHARACTERS_SHOWN:
                return f"<TensorKey {label} {items}>"
        return f"<TensorKey {label} {self.fingerprint:#018x}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"version": _PICKLE_VERSION, "array": self.array}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state.get("version"), _PICKLE_VERSION, "the pickled TensorKey")
        TensorKey.__init__(self, state["array"])
