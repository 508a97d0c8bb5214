"""When text is too uneven for `U` and `S`, which pad every item to the length of the longest."""

from collections.abc import Sequence

import numpy as np

# Text is padded while its longest item is within this length, or this many times the mean. Higher
# values keep more text in NumPy's usual dtypes, and let a key take more memory than its text.
_MAX_SHORT_LENGTH = 64
_MAX_TIMES_THE_MEAN = 16
# Marks objects that stand in for a `U` array, and so must join other items only as that would.
UNPADDED = np.dtype(object, metadata={"unpadded": True})


def is_uneven(longest: int, total: int, count: int) -> bool:
    return longest > _MAX_SHORT_LENGTH and longest * count > _MAX_TIMES_THE_MEAN * total


def join_unevenly(arrays: Sequence[np.ndarray], words: Sequence[str | bytes] = ()) -> bool:
    """Say whether the text in `arrays` and `words` is uneven when taken together."""
    lengths = list(map(len, words))
    longest, total, count = max(lengths) if lengths else 0, sum(lengths), len(lengths)
    for array in arrays:
        count += array.size
        if array.dtype.kind in "SU":
            width = array.itemsize // (4 if array.dtype.kind == "U" else 1)
            longest, total = max(longest, width), total + width * array.size
    return is_uneven(longest, total, count)
