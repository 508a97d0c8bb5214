"""Arrays and sizes to text and back."""

import math
import struct

import ml_dtypes
import numpy as np
import pytest

from mangling import (
    DataType,
    ManglingError,
    demangle,
    demangle_shape,
    mangle_shape,
    mangle_tensor,
)

from .invariants import assert_same_array

ARRAY_TYPES = [dtype for dtype in DataType if dtype < 100 and dtype.numpy_dtype is not None]
ALWAYS_LISTED = {
    "BOOL",
    "UINT16",
    "COMPLEX64",
    "COMPLEX128",
    "STRING",
    "INT4",
    "UINT4",
    "INT2",
    "UINT2",
}
NARROW_BITS = {"int4": 4, "uint4": 4, "int2": 2, "uint2": 2, "float4_e2m1fn": 4, "bool": 1}


def random_array(dtype, shape, rng):
    count = math.prod(shape)
    if dtype.kind == "O":
        strings = [rng.bytes(rng.choice([0, 2, 130])) + b"\0" * (n % 2) for n in range(count)]
        return np.array(strings, object).reshape(shape)
    raw = rng.integers(0, 2 ** NARROW_BITS.get(dtype.name, 8), count * dtype.itemsize, np.uint8)
    return raw.view(dtype).reshape(shape)


def tensor_text(dtype, shape, values=""):
    dims = " ".join(f"dim {{ size: {size} }}" for size in shape)
    return f"tftensor$dtype: DT_{dtype} tensor_shape {{ {dims} }} {values}"


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("dtype", ARRAY_TYPES, ids=lambda dtype: dtype.name)
def test_every_dtype_round_trips(dtype, packed):
    rng = np.random.default_rng(dtype)
    for shape in [(), (1,), (1, 1), (2,), (0,), (3, 0), (2, 3, 4), (300,)]:
        array = random_array(dtype.numpy_dtype, shape, rng)
        packs = packed or (array.size > 1 and dtype.name[3:] not in ALWAYS_LISTED)
        if not packs and array.dtype.name.startswith(("float32", "float64", "complex")):
            array = np.where(np.isnan(array), 0, array)  # Lists lose a NaN's bits.
        text = mangle_tensor(array, dtype=dtype, packed=packed)
        tensor = demangle(text)
        assert tensor.dtype is dtype
        assert bool(tensor.tensor_content) == (packs and array.size > 0)
        assert_same_array(tensor.to_numpy(), array)
        assert mangle_tensor(tensor) == text
        for view in (array.T, array.ravel()[::-2], np.broadcast_to(array, (2, *shape))):
            assert mangle_tensor(view, packed=packed) == mangle_tensor(view.copy(), packed=packed)


@pytest.mark.parametrize(
    ("value", "options", "dtype", "ending"),
    [
        (0.2, {}, "FLOAT", "float_val: 0.2"),
        (np.float64(0.2), {}, "DOUBLE", "double_val: 0.2"),
        (0.2, {"dtype": np.float64}, "DOUBLE", "double_val: 0.2"),
        (2.0, {"dtype": ml_dtypes.bfloat16}, "BFLOAT16", "half_val: 16384"),
        ([9], {}, "INT32", "int_val: 9"),
        ([2**31], {}, "INT64", "int64_val: 2147483648"),
        ([2**64 - 1, 0], {"dtype": "u8"}, "UINT64", '"' + r"\377" * 8 + r"\000" * 8 + '"'),
        ([], {"dtype": DataType.DT_STRING}, "STRING", "{ dim { } }"),
        ([b"a\0", "é"], {}, "STRING", r'string_val: "a\000" string_val: "\303\251"'),
        (np.array(["ab", "c"], "T"), {"packed": True}, "STRING", r'"\002\001abc"'),
        (np.array([1, 258], ">i2"), {}, "INT16", r'"\001\000\002\001"'),
        (np.uint8([0, 7]).view(bool), {"packed": True}, "BOOL", r'"\000\001"'),
        (np.array([-2, 1], ml_dtypes.int2), {"packed": True}, "INT2", r'"\376\001"'),
        (np.array([(-9,)], [("qint8", "i1")]), {}, "QINT8", "int_val: -9"),
        (np.int64([65, 66]), {"dtype": DataType.DT_QUINT8}, "QUINT8", '"AB"'),
    ],
)
def test_how_values_are_written(value, options, dtype, ending):
    text = mangle_tensor(value, **options)
    assert text.startswith(f"tftensor$dtype: DT_{dtype} tensor_shape {{")
    assert text.endswith(ending)


def test_options_write_a_tensor_anew():
    tensor = demangle(tensor_text("QUINT8", [3], "int_val: 65"))
    assert mangle_tensor(tensor, dtype=DataType.DT_QUINT8).endswith("int_val: 65")
    assert mangle_tensor(tensor, packed=True) == tensor_text("QUINT8", [3], 'tensor_content: "AAA"')
    assert mangle_tensor(tensor, dtype=np.int8) == tensor_text("INT8", [3], 'tensor_content: "AAA"')


@pytest.mark.parametrize(
    ("value", "options", "error", "message"),
    [
        (None, {}, TypeError, "holds a Python NoneType"),
        ([1, "a"], {}, TypeError, "holds a Python int"),
        ([[1], [1, 2]], {}, ValueError, "tensor must be a rectangular"),
        ([2**64 - 1, -1], {}, ValueError, "tensor must have integers"),
        (np.ma.array([1], mask=[True]), {}, TypeError, "masked"),
        (np.zeros(1, "m8[s]"), {}, TypeError, "timedelta64"),
        ([1], {"packed": "yes"}, TypeError, "packed must be a bool"),
        ([200], {"dtype": DataType.DT_QINT8}, ValueError, "unchanged"),
        (np.int8([-1]), {"dtype": np.uint8}, ValueError, "unchanged"),
        (np.int64([2**53 + 1]), {"dtype": np.float64}, ValueError, "unchanged"),
        (np.float64([0.1]), {"dtype": np.float32}, ValueError, "unchanged"),
        ([1.0], {"dtype": np.int32}, ValueError, "unchanged"),
        (["1"], {"dtype": np.int32}, ValueError, "unchanged"),
        ([1], {"dtype": DataType.DT_INT32_REF}, ValueError, "not DT_INT32_REF"),
    ],
)
def test_refused_arrays(value, options, error, message):
    with pytest.raises(error, match=message):
        mangle_tensor(value, **options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (tensor_text("INT16", [4], "int_val: [5, 65542]"), np.int16([5, 6, 6, 6])),
        (tensor_text("INT64", [1], "int64_val: [5, 6]"), np.int64([5])),
        (tensor_text("DOUBLE", [2], "float_val: 5"), np.zeros(2)),
        (tensor_text("STRING", [2]), np.array([b"", b""], object)),
        (tensor_text("COMPLEX128", [2], "dcomplex_val: [4, 5, 6]"), np.array([4 + 5j] * 2)),
        (tensor_text("COMPLEX64", [1], "scomplex_val: 4"), np.complex64([0])),
        (tensor_text("HALF", [], "half_val: -16384"), np.float16(-2)),
        (tensor_text("UINT8", [1], "int_val: 1 tensor_content: 'A'"), np.uint8([65])),
        (tensor_text("INT32", [0], "tensor_content: 'odd'"), np.int32([])),
        (tensor_text("INT2", [2], r"tensor_content: '\377\3'"), np.array([-1, -1], ml_dtypes.int2)),
        ("tftensor$dtype: DT_BOOL tensor_shape { unknown_rank: true } bool_val: t", np.True_),
    ],
)
def test_how_values_are_read(text, expected):
    assert_same_array(demangle(text).to_numpy(), np.asarray(expected))


def test_content_is_little_endian_in_c_order():
    tensor = demangle(mangle_tensor(np.asfortranarray([[1.5, 2.5], [3.5, 4.5]])))
    assert tensor.tensor_content == struct.pack("<4d", 1.5, 2.5, 3.5, 4.5)
    tensor.to_numpy()[:] = 0
    assert tensor.to_numpy()[1, 0] == 3.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (tensor_text("FLOAT_REF", []), "not DT_FLOAT_REF"),
        (tensor_text("RESOURCE", []), "not DT_RESOURCE"),
        ("tftensor$dtype: 64", "not 64"),
        (tensor_text("FLOAT", [2, -1]), "axis 1 must be 0 or more, not -1"),
        (tensor_text("FLOAT", [1] * 65), "NumPy can hold"),
        (tensor_text("FLOAT", [0, 2**62, 2**62]), "NumPy can hold"),
        (tensor_text("INT16", [2], "tensor_content: 'xyz'"), "must have 4 bytes .* not 3"),
        (tensor_text("BOOL", [1], "tensor_content: 'A'"), "not 65"),
        (tensor_text("STRING", [1], r"tensor_content: '\200'"), "varint"),
        (tensor_text("STRING", [1], r"tensor_content: '\5x'"), "the 5 bytes .* not 1"),
        (tensor_text("STRING", [10**12], "tensor_content: 'x'"), "a length for each"),
    ],
)
def test_messages_without_a_value(text, message):
    tensor = demangle(text)
    with pytest.raises(ManglingError, match=message):
        tensor.to_numpy()


def test_max_bytes():
    tensor = demangle(tensor_text("INT32", [5]))
    assert tensor.to_numpy(max_bytes=20).shape == (5,)
    with pytest.raises(ManglingError, match="at least 20 for this tensor, not 19"):
        tensor.to_numpy(max_bytes=19)
    with pytest.raises(ManglingError, match="max_bytes"):
        demangle(tensor_text("STRING", [10], f"string_val: '{'x' * 100}'")).to_numpy(1000)
    with pytest.raises(TypeError, match="max_bytes must be an integer"):
        tensor.to_numpy(None)
    with pytest.raises(ValueError, match="max_bytes must be 0 or more"):
        tensor.to_numpy(-1)


@pytest.mark.parametrize(
    ("shape", "body", "sizes"),
    [
        (None, "unknown_rank: true", None),
        ((), "", ()),
        ([None, 0, -1], "dim { size: -1 } dim { } dim { size: -1 }", (None, 0, None)),
        (np.uint8([6]), "dim { size: 6 }", (6,)),
    ],
)
def test_shapes(shape, body, sizes):
    assert mangle_shape(shape) == "tfshape$" + body
    assert demangle_shape("tfshape$" + body).to_tuple() == sizes


@pytest.mark.parametrize(
    ("shape", "error", "message"),
    [
        (3, TypeError, "shape must be a TensorShape"),
        ("", TypeError, "shape must be a TensorShape"),
        ({2, 3}, TypeError, "shape must be a TensorShape"),
        ([1, 2.0], TypeError, r"shape\[1\] must be an integer"),
        ([-3], ValueError, r"shape\[0\] must be an integer from -1"),
        ([1] * 255, ValueError, "at most 254"),
        ([2**32, 2**31], ValueError, r"fewer than 2\*\*63"),
    ],
)
def test_refused_shapes(shape, error, message):
    with pytest.raises(error, match=message):
        mangle_shape(shape)


@pytest.mark.parametrize("body", ["dim { size: -7 }", "dim { } unknown_rank: true"])
def test_invalid_shapes_are_kept_but_have_no_tuple(body):
    shape = demangle_shape("tfshape$" + body)
    assert mangle_shape(shape) == "tfshape$" + body
    with pytest.raises(ManglingError):
        shape.to_tuple()
