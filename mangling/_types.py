"""Reads the MLIR type of a constant, such as `tensor<2x3xf32>`."""

import re
from typing import NamedTuple

from ._dtypes import STORAGE, DataType, Storage
from ._errors import ManglingError, unexpected
from ._values import MAX_NUMPY_RANK

# How far before a constant `memref.global` may have put its type. A bound keeps the search
# linear, and this one has room for many more dimensions than a model uses.
MAX_CHARACTERS_IN_GLOBAL_TYPE = 512

_TENSORFLOW_TYPES = {
    "i1": DataType.DT_BOOL,
    "index": DataType.DT_INT64,
    **{
        f"{sign}{bits}": DataType[f"DT_{name}{bits}"]
        for sign, name in [("i", "INT"), ("si", "INT"), ("ui", "UINT")]
        for bits in (2, 4, 8, 16, 32, 64)
    },
    "f4E2M1FN": DataType.DT_FLOAT4_E2M1FN,
    **{
        f"f8{layout}": DataType[f"DT_FLOAT8_{layout}"]
        for layout in ("E5M2", "E4M3FN", "E4M3FNUZ", "E4M3B11FNUZ", "E5M2FNUZ")
    },
    "bf16": DataType.DT_BFLOAT16,
    "f16": DataType.DT_HALF,
    "f32": DataType.DT_FLOAT,
    "f64": DataType.DT_DOUBLE,
    "complex<f32>": DataType.DT_COMPLEX64,
    "complex<f64>": DataType.DT_COMPLEX128,
    "!tf_type.string": DataType.DT_STRING,
    "!tf.string": DataType.DT_STRING,  # Its earlier name.
}
ELEMENT_TYPES = {
    **{name: STORAGE[dtype] for name, dtype in _TENSORFLOW_TYPES.items()},
    # Integers of the other widths, each in the next wider of NumPy's.
    **{
        f"{sign}{bits}": Storage(f"{name}{max(1 << bits.bit_length(), 8)}", "", bits=bits)
        for sign, name in [("i", "int"), ("si", "int"), ("ui", "uint")]
        for bits in range(2, 64)
        if f"{sign}{bits}" not in _TENSORFLOW_TYPES
    },
    # The floats of ml_dtypes that TensorFlow lacks. No field of a Tensor lists them.
    **{
        f"f6{layout}": Storage(f"float6_{layout.lower()}", "", "uint8", mask=0x3F)
        for layout in ("E2M3FN", "E3M2FN")
    },
    **{
        f"f8{layout}": Storage(f"float8_{layout.lower()}", "", "uint8")
        for layout in ("E3M4", "E4M3", "E5M3FNU", "E8M0FNU")
    },
}

_SHAPED_TYPE = (
    r"(?P<container>tensor|vector|memref)<\s*"
    rf"(?P<sizes>(?:\d{{1,19}}\s*x\s*){{0,{MAX_NUMPY_RANK}}})"
    r"(?P<element>complex<\w+>|[!A-Za-z][\w.]*)"
)
_TYPE_AFTER = re.compile(rf">\s*:\s*{_SHAPED_TYPE}", re.ASCII)
_TYPE_BEFORE = re.compile(_SHAPED_TYPE, re.ASCII)
_CLOSE = re.compile(r"\s*>", re.ASCII)
# A memref may go on with a layout and a memory space, which do not reorder a constant's elements.
_CLOSE_MEMREF = re.compile(r"\s*(?:,(?:->|[^<>\n]|<(?:->|[^<>\n])*+>)++)?>", re.ASCII)
_EQUALS = re.compile(r"\s*=\s*", re.ASCII)


class ShapedType(NamedTuple):
    container: str  # "tensor", "vector" or "memref".
    shape: tuple[int, ...]
    element: str

    @property
    def storage(self) -> Storage:
        return ELEMENT_TYPES[self.element]

    @property
    def is_tensorflows(self) -> bool:
        """Whether a TensorFlow constant could have this type."""
        return self.container != "memref" and self.element in _TENSORFLOW_TYPES


def read_type(text: str, start: int, body_end: int) -> tuple[ShapedType, int]:
    """Return the type of the constant at `start`, whose `>` is at `body_end`, and where it ends."""
    if match := _TYPE_AFTER.match(text, body_end):
        return _checked(text, match)
    # `memref.global @w : memref<2xf32> = dense<...>` gives the type first.
    opening = text.rfind("memref<", max(start - MAX_CHARACTERS_IN_GLOBAL_TYPE, 0), start)
    if opening >= 0 and (match := _TYPE_BEFORE.match(text, opening, start)):
        close = _CLOSE_MEMREF.match(text, match.end(), start)
        if close and _EQUALS.fullmatch(text, close.end(), start):
            return _checked(text, match)[0], body_end + 1
    expected = f"a type such as ': tensor<2x3xf32>', with at most {MAX_NUMPY_RANK} known sizes,"
    raise unexpected(text, body_end + 1, expected)


def _checked(text: str, match: re.Match[str]) -> tuple[ShapedType, int]:
    container, sizes, element = match.groups()
    if element not in ELEMENT_TYPES:
        expected = "a type of TensorFlow or ml_dtypes, or an integer of 2 to 64 bits,"
        raise unexpected(text, match.start("element"), expected)
    close = (_CLOSE_MEMREF if container == "memref" else _CLOSE).match(text, match.end())
    if not close:
        raise unexpected(text, match.end(), "the '>' that closes the type")
    try:
        _ = ELEMENT_TYPES[element].dtype
    except AttributeError:
        raise ManglingError(f"{element} needs a newer release of ml_dtypes") from None
    return ShapedType(container, tuple(map(int, sizes.split("x")[:-1])), element), close.end()
