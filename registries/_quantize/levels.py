"""The values that a quantized type can hold."""

from typing import NamedTuple


class Levels(NamedTuple):
    """A `Scheme` as plain integers, for the kernel. A range is `steps` times its scale wide.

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
