"""The values of all the constants in MLIR text, whichever way each is spelled."""

import io
import warnings
from typing import NamedTuple

import numpy as np

from ._attributes import demangle_tensor
from ._dense import read_dense
from ._errors import ManglingError, require_str
from ._mlir import RESOURCE_OPENING, Mark, read_literal
from ._places import Place, located_marks
from ._resources import Blobs, read_reference
from ._values import DEFAULT_MAX_BYTES, check_max_bytes, elements_of, require_within


class Constant(NamedTuple):
    """A constant that `find_constants` found.

    Parameters
    ----------
    value : numpy.ndarray
        Its elements. Strings are an object array of bytes.
    start, end : int
        Its span in the text: from `dense` to the end of the type, or a mangled tensor's literal
        with the quotes.

    Examples
    --------
    >>> import mangling
    >>> mangling.find_constants("x = dense<7> : tensor<i8>")
    [Constant(value=array(7, dtype=int8), start=4, end=25)]
    """

    value: np.ndarray
    start: int
    end: int


def find_constants(mlir_text: str, *, max_bytes: int = DEFAULT_MAX_BYTES) -> list[Constant]:
    """Return each `dense`, `dense_resource` and mangled tensor constant as an array, in order.

    A constant that cannot be read, or does not fit, is skipped with a UserWarning. A `dense`
    splat, where one element stands for all, is a read-only broadcast. MLIR's own constants are
    passed over in `//` comments.

    Parameters
    ----------
    mlir_text : str
        An MLIR dump, or a log that quotes one.
    max_bytes : int
        The most memory that all the arrays together may take. A splat takes one element's.

    Returns
    -------
    list of Constant
        Named tuples `(value, start, end)`.

    Examples
    --------
    >>> import mangling
    >>> text = 'w = dense<[0.5, 2.0]> : tensor<2xf32>, q = "tftensor$dtype: DT_QINT8 int_val: 3"'
    >>> [constant.value for constant in mangling.find_constants(text)]
    [array([0.5, 2. ], dtype=float32), array(3, dtype=int8)]
    """
    require_str("mlir_text", mlir_text)
    max_bytes = check_max_bytes(max_bytes)
    constants = []
    used = 0
    blobs = Blobs(io.BytesIO())
    if RESOURCE_OPENING in mlir_text:
        blobs.scan(mlir_text)
    for mark, place in located_marks(mlir_text):
        if mark.kind == "attribute" or place.in_comment:
            continue
        try:
            if mark.kind == "resource":
                constant, used = _read_resource(mlir_text, mark, place, blobs, max_bytes, used)
            else:
                constant, used = _read_inline(mlir_text, mark, max_bytes, used)
        except ManglingError as error:
            message = f"skipped the constant at line {place.line}, column {place.column}: {error}"
            warnings.warn(message, stacklevel=2)
        else:
            constants.append(constant)
    return constants


def _read_resource(
    text: str, mark: Mark, place: Place, blobs: Blobs, max_bytes: int, used: int
) -> tuple[Constant, int]:
    """As `_read_inline`. The size is checked first, since many constants may name one blob."""
    reference, end = read_reference(text, mark, place)
    used += blobs.size_of(reference)
    require_within(used, max_bytes)
    return Constant(blobs.read(reference).to_array(), mark.start, end), used


def _read_inline(text: str, mark: Mark, max_bytes: int, used: int) -> tuple[Constant, int]:
    """Return the constant at `mark`, and how much of `max_bytes` is used with it."""
    if mark.kind == "dense":
        elements, _, end = read_dense(text, mark)
    else:
        elements = elements_of(demangle_tensor(read_literal(text, mark.start, mark.end)))
        assert mark.end is not None
        end = mark.end
    is_splat = mark.kind == "dense" and elements.stored.size == 1
    used += (elements._replace(total=1) if is_splat else elements).nbytes
    require_within(used, max_bytes)
    return Constant(elements.to_array(broadcast=is_splat), mark.start, end), used
