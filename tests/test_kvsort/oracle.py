"""The ordering table, written twice with no bit tricks: plainly, and fast enough for long rows."""

import functools
import math

import ml_dtypes
import numpy as np

ML_FLOATS = [name for name in dir(ml_dtypes) if name.startswith(("bfloat16", "float8"))]
DTYPES = [
    *map(
        np.dtype,
        [
            "?",
            "i1",
            "i2",
            "i4",
            "i8",
            "u1",
            "u2",
            "u4",
            "u8",
            "f2",
            "f4",
            "f8",
            "M8[ns]",
            "M8[D]",
            "m8[s]",
        ],
    ),
    *(np.dtype(getattr(ml_dtypes, name)) for name in ML_FLOATS),
]
# Kernels are compiled by width, so these reach all of them.
WIDTHS = list(map(np.dtype, ["i1", "f2", "f4", "f8"]))
OPTIONS = [
    {"descending": descending, "ordering": ordering}
    for ordering in ("total", "numpy")
    for descending in (False, True)
]


def _is_float(dtype):
    return dtype.kind == "f" or dtype.name in ML_FLOATS


def _describe(keys):
    """Each key's value, whether it is NaN or NaT, and whether it has a minus sign."""
    nowhere = np.zeros(keys.shape, bool)
    if keys.dtype.kind in "mM":
        return keys.astype(np.int64), np.isnat(keys), nowhere
    if not _is_float(keys.dtype):
        return keys.view(np.uint8) != 0 if keys.dtype == bool else keys, nowhere, nowhere
    with np.errstate(invalid="ignore"):
        values = keys.astype(np.float64)
        return values, np.isnan(values), nowhere if "fnu" in keys.dtype.name else np.signbit(keys)


def plain_argsort(keys, descending=False, ordering="total"):
    """Python's `sorted` with a comparator, for 1-D keys."""
    described = list(zip(*(part.tolist() for part in _describe(keys)), strict=True))

    def sign(left, right):
        return (left > right) - (left < right)

    def place(value, nan, minus):
        if nan:
            return (-1, -math.inf, 0) if minus else (1, math.inf, 0)
        return 0, value, not minus

    def compare(i, j):
        left, right = described[i], described[j]
        if ordering == "total":
            rising = sign(place(*left), place(*right))
        elif left[1] or right[1]:
            return sign(left[1], right[1])
        else:
            rising = sign(left[0], right[0])
        return -rising if descending else rising

    return np.array(sorted(range(len(keys)), key=functools.cmp_to_key(compare)), np.intp)


def levels(keys, descending=False, ordering="total"):
    """Integers that compare and tie as the keys should."""
    values, nan, minus = _describe(keys)
    level = 2 * np.unique(np.where(nan, values.dtype.type(0), values), return_inverse=True)[1]
    level, beyond = level.reshape(keys.shape), 2 * keys.size + 2
    if ordering == "numpy":
        return np.where(nan, beyond, -level if descending else level)
    level = np.where(nan, np.where(minus, -beyond, beyond), level - minus)
    return -level if descending else level


def argsort(keys, axis=-1, **options):
    return np.argsort(levels(keys, **options), axis, kind="stable")


def segmented_argsort(keys, offsets, **options):
    segments = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    return np.lexsort((levels(keys, **options), segments))


def take(keys, indices, axis=-1):
    """Through raw bytes, so that no NaN is quieted and no bool is normalised."""
    return np.take_along_axis(keys.view(f"u{keys.itemsize}"), indices, axis).view(keys.dtype)


def assert_same_bits(actual, expected):
    assert (type(actual), actual.dtype, actual.shape) == (
        np.ndarray,
        expected.dtype,
        expected.shape,
    )
    if actual.tobytes() != expected.tobytes():
        raw = f"u{math.gcd(actual.itemsize, 8)}"
        np.testing.assert_array_equal(actual.ravel().view(raw), expected.ravel().view(raw))


def edge_values(dtype):
    """Zeros, infinities, NaNs, NaT and extreme keys, with their neighbouring bit patterns."""
    bits = 8 * dtype.itemsize
    centres = [0, 1 << (bits - 1)]
    if dtype.kind == "f" or dtype.name == "bfloat16":
        special = np.array([np.inf, -np.inf, np.nan, -np.nan, 1, -1]).astype(dtype)
        centres += special.view(f"u{dtype.itemsize}").tolist()
    near = [(centre + step) % (1 << bits) for centre in centres for step in range(-2, 3)]
    return np.array(near, f"u{dtype.itemsize}").view(dtype)


def awkward(rng, shape, dtype):
    """Any bits, with half of the keys replaced by edge values, so that there are many ties."""
    dtype = np.dtype(dtype)
    raw = np.dtype(f"u{dtype.itemsize}")
    keys = rng.integers(0, np.iinfo(raw).max, shape, raw, endpoint=True)
    edges = rng.choice(edge_values(dtype).view(raw), shape)
    return np.where(rng.random(shape) < 0.5, edges, keys).view(dtype)
