"""The values that a quantized type can hold."""

from typing import NamedTuple


class Levels(NamedTuple):
    """What values are rounded to, in scales. A range is `steps` scales wide.

    `middle` is the zero point if `symmetric`. `mantissa_bits` is 0 for integers; for a float8,
    `least_exponent` is that of its least normal number.
    """

    qmin: int
    qmax: int
    steps: int
    symmetric: int
    middle: int
    mantissa_bits: int
    least_exponent: int
