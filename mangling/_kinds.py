"""The three kinds of mangled value and the prefixes that mark them."""

import enum


class MangledKind(enum.Enum):
    """What a string's prefix says that it holds.

    Parameters
    ----------
    value : int
        A member's number.

    Examples
    --------
    >>> import mangling
    >>> mangling.get_mangled_kind("tfshape$") is mangling.MangledKind.TENSOR_SHAPE
    True
    """

    UNKNOWN = 0
    DATA_TYPE = 1
    TENSOR_SHAPE = 2
    TENSOR = 3


PREFIXES = {
    MangledKind.DATA_TYPE: "tfdtype$",
    MangledKind.TENSOR_SHAPE: "tfshape$",
    MangledKind.TENSOR: "tftensor$",
}
