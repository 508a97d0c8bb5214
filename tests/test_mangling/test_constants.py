"""find_constants, on spelled-out cases and against MLIR's own parser and printer."""

import random

import ml_dtypes
import numpy as np
import pytest

from mangling import find_constants

from .invariants import assert_same_array, constants_and_warnings

QUANTIZED = '"tftensor$dtype: DT_QINT8 tensor_shape { dim { size: 4 } } int_val: 5"'
TYPES = {
    "i1": "bool",
    "index": "int64",
    **{f"i{bits}": f"int{bits}" for bits in (2, 4, 8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (2, 4, 8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "si16": "int16",
    "bf16": "bfloat16",
    "f4E2M1FN": "float4_e2m1fn",
    "f8E5M2": "float8_e5m2",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E4M3FNUZ": "float8_e4m3fnuz",
    "f8E4M3B11FNUZ": "float8_e4m3b11fnuz",
    "f8E5M2FNUZ": "float8_e5m2fnuz",
    "f6E2M3FN": "float6_e2m3fn",
    "f6E3M2FN": "float6_e3m2fn",
    "f8E3M4": "float8_e3m4",
    "f8E4M3": "float8_e4m3",
    "f8E8M0FNU": "float8_e8m0fnu",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
}


def only_value(text):
    ((value, start, end),) = find_constants(text)
    assert (start, end) == (0, len(text))
    return value


def random_array(type_name, shape, seed):
    """Any bits at all, so NaNs with payloads and subnormals too."""
    dtype = np.dtype(TYPES[type_name])
    narrow = {"i1": 1, "i2": 2, "ui2": 2, "i4": 4, "ui4": 4, "f4E2M1FN": 4}
    narrow |= {"f6E2M3FN": 6, "f6E3M2FN": 6}
    size = np.prod(shape, dtype=int) * dtype.itemsize
    data = np.random.default_rng(seed).integers(2 ** narrow.get(type_name, 8), size=size)
    return data.astype(np.uint8).view(dtype).reshape(shape)


def in_hex(array, type_name):
    sizes = "".join(f"{size}x" for size in array.shape)
    return f'dense<"0x{array.tobytes().hex()}"> : tensor<{sizes}{type_name}>'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dense<[[1, -2], [0x10, 007]]> : tensor<2x2xi32>", np.int32([[1, -2], [16, 7]])),
        ("dense<[255, -128]> : vector<2xi8>", np.int8([-1, -128])),
        ("dense<18446744073709551615> : tensor<ui64>", np.uint64(2**64 - 1)),
        ("dense<[-8, 15]> : tensor<2xi4>", np.array([-8, -1], ml_dtypes.int4)),
        ("dense<[true, false, 1]> : tensor<3xi1>", np.array([True, False, True])),
        ("dense<[-0.0, 1.e39, 2.5E-1]> : tensor<3xf32>", np.float32([-0.0, np.inf, 0.25])),
        ("dense<0x7F800001> : tensor<f32>", np.uint32(0x7F800001).view(np.float32)),
        ("dense<(1.0, 0xFF800000)> : tensor<complex<f32>>", np.complex64(complex(1, -np.inf))),
        ("dense<\r\n [ 1 ,2 ] >:tensor< 2 x index >", np.int64([1, 2])),
        ("dense<> : tensor<0x10xf16>", np.empty((0, 10), np.float16)),
        ("dense<[[], []]> : tensor<2x0xi1>", np.empty((2, 0), bool)),
        ("dense<3> : tensor<0xi8>", np.int8([])),
        ('dense<"0x0000803F"> : tensor<2x3xf32>', np.ones((2, 3), np.float32)),
        ('dense<"0xFF0F"> : tensor<2xi4>', np.array([-1, -1], ml_dtypes.int4)),
        ('dense<"0x41"> : tensor<!tf_type.string>', np.array(b"0x41", object)),
        (
            r'dense<["é>\00", "\\\"", "tftensor$"]> : tensor<3x!tf.string>',
            np.array(["é>\0".encode(), b'\\"', b"tftensor$"], object),
        ),
        ("dense<0x7F> : tensor<2xf8E8M0FNU>", np.ones(2, ml_dtypes.float8_e8m0fnu)),
        ("dense<3> : memref<i64>", np.int64(3)),
        ("dense<[1, 2]> : memref<2xi8, strided<[2], offset: 1>, 3>", np.int8([1, 2])),
        ("dense<[1, 2]> : memref<2xi8, affine_map<(d0) -> (d0)>>", np.int8([1, 2])),
        (QUANTIZED, np.int8([5, 5, 5, 5])),
    ],
)
def test_spellings(text, expected):
    assert_same_array(only_value(text), np.asarray(expected))


@pytest.mark.parametrize("type_name", TYPES)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 1, 45), (300,)])
def test_hex(type_name, shape):
    array = random_array(type_name, shape, seed=0)
    assert_same_array(only_value(in_hex(array, type_name)), array)


@pytest.mark.parametrize("type_name", TYPES)
def test_what_mlir_prints(type_name):
    ir = pytest.importorskip("jaxlib.mlir.ir")
    with ir.Context():
        for seed, shape in enumerate([(), (0, 3), (3, 200), *[(2, 1, 45)] * 10]):
            array = random_array(type_name, shape, seed)
            text = in_hex(array, type_name)
            if type_name == "i1":  # Releases differ in their hex.
                listed = str(array.tolist()).lower() if array.size else ""
                text = f"dense<{listed}{text[text.index('>') :]}"
            (printed,) = find_constants(
                str(ir.Module.parse(f"module attributes {{a.b = {text}}} {{}}"))
            )
            assert_same_array(printed.value, array)


@pytest.mark.parametrize(
    ("digits", "bools"),
    [
        ("05", "101"),
        ("0501", "101000001"),
        ("FF", "1" * 20),
        ("00", "0" * 20),
        ("01", "1" * 20),
        ("01", "1"),
        ("0100", "10"),
        ("0100", "100000000"),
    ],
)
def test_bools_in_bits_or_in_bytes(digits, bools):
    value = only_value(f'dense<"0x{digits}"> : tensor<{len(bools)}xi1>')
    assert_same_array(value, np.array([bit == "1" for bit in bools]))


UNREADABLE = [
    ("dense<[1, 2]> : tensor<3xi8>", "',' for a list of 3"),
    ("dense<[[1], [2, 3]]> : tensor<2x1xi8>", "']' for a list of 1"),
    ("dense<[1]> : tensor<i8>", "an element of type i8"),
    ("dense<1, 2> : tensor<2xi8>", "'>' after the last"),
    ("dense<> : tensor<2xi8>", "an element of type i8"),
    ("dense<256> : tensor<i8>", "an element of type i8"),
    ("dense<128> : tensor<si8>", "an element of type si8"),
    ("dense<-1> : tensor<ui8>", "an element of type ui8"),
    ("dense<1.5> : tensor<i32>", "an element of type i32"),
    ("dense<1> : tensor<f32>", "an element of type f32"),
    ("dense<0x10000> : tensor<f16>", "an element of type f16"),
    ("dense<1.0> : tensor<complex<f32>>", "'('"),
    (r'dense<"\q"> : tensor<!tf_type.string>', "escapes"),
    ('dense<"0x010"> : tensor<2xi8>', "pairs of hex digits"),
    ('dense<"0x010203"> : tensor<2xi16>', "must have 4 bytes"),
    ('dense<"0x0002"> : tensor<2xi1>', "bytes 0 and 1"),
    ('dense<"0x01"> : tensor<4xi1>', "newer MLIR"),
    ('dense<"0x15"> : tensor<4xi1>', "beyond its 4 bools"),
    ("dense<[1, 2", "closes dense<"),
    ('dense<"0x01', "closes dense<"),
    ("dense<1>", "a type such as"),
    ("dense<1> : tensor<?xi8>", "known sizes"),
    ("dense<1> : tensor<2xi8", "closes the type"),
    ("dense<1> : memref<2xi8, strided<[1]", "closes the type"),
    ("dense<0.0> : tensor<f8E8M0FNU>", "an element of type f8E8M0FNU"),
    ("dense<-2.0> : tensor<f8E8M0FNU>", "an element of type f8E8M0FNU"),
    ("dense<0x40> : tensor<f6E2M3FN>", "an element of type f6E2M3FN"),
    ("dense<1> : tensor<2xi128>", "type of TensorFlow"),
    ("dense_resource<__elided__> : tensor<2xf32>", "lists its elements"),
    ('opaque<"elided_large_const", "0xDEADBEEF"> : tensor<2xf32>', "lists its elements"),
    ("sparse<[[0]], [1]> : tensor<2xi8>", "lists its elements"),
    ('"tftensor$dtype: DT_VARIANT"', "DT_VARIANT"),
    ('"tftensor$dtype: DT_', "closing quote"),
    (f"dense<{'[' * 100_000}1{']' * 100_000}> : tensor<1xi8>", "an element"),
    (f"dense<{'7' * 100_000}> : tensor<i64>", "an element"),
    (f"dense<1> : tensor<{'1x' * 65}i8>", "at most 64"),
    (f"dense<[1]> : tensor<{10**18}xi8>", f"a list of {10**18}"),
    (f"dense<1> : tensor<{10**18}x{10**18}xi8>", "NumPy can hold"),
    (f"dense<> : tensor<0x{10**18}x{10**18}xi8>", "NumPy can hold"),
]


@pytest.mark.parametrize(("text", "why"), UNREADABLE, ids=[text[:50] for text, _ in UNREADABLE])
def test_an_unreadable_constant_is_skipped_with_one_warning(text, why):
    constants, (warning,) = constants_and_warnings(f"\nx = {text}\ny = dense<9> : tensor<i8>")
    assert [constant.value for constant in constants] == [9]
    assert warning.startswith("skipped the constant at line 2, column 5: ")
    assert why in warning
    assert len(warning) < 250


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('name = "dense<", v = dense<1> : tensor<i8>', [1]),
        ('doc = "see \\"dense<1> : tensor<i8>\\\\", v = dense<2> : tensor<i8>', [2]),
        ('a 3" disk: "tf.Const"() {v = dense<1> : tensor<i8>, d = ""}', [1]),
        ("// old: dense<1> : tensor<i32>\ndense<2> : tensor<i8>\t// dense<3> : tensor<i8>", [2]),
        ("// dense<oops> sparse<> dense_resource<gone> : tensor<i8>", []),
        ("\ufeff// dense<1> : tensor<i8>\rdense<2> : tensor<i8>\r// dense<3> : tensor<i8>", [2]),
        ('s = "a // b\\" // c", v = dense<1> : tensor<i8>', [1]),
        ('s = "a\\\\" // a 3" disk: dense<1> : tensor<i8>', []),
        ("file://dump: dense<1> : tensor<i8>", [1]),
        ('// "tftensor$dtype: DT_INT8 int_val: 4"', [4]),
        ("memref.global constant @g : memref<i8, 1> = dense<5> {alignment = 64}", [5]),
        ("condense<1> : tensor<i8> #my.dense<2>", []),
        ('"tfdtype$DT_SPAM" "tfshape$dim {', []),
    ],
)
def test_only_constants_are_found(text, values):
    assert [constant.value for constant in find_constants(text)] == values


@pytest.mark.parametrize("name", [name for name in ml_dtypes.__all__ if name.startswith("float")])
def test_every_float_of_ml_dtypes(name):
    bits, layout = name.removeprefix("float").split("_")
    every = np.arange(2 ** int(bits), dtype=np.uint8).view(getattr(ml_dtypes, name))
    assert_same_array(only_value(in_hex(every, f"f{bits}{layout.upper()}")), every)
    with np.errstate(invalid="ignore"):
        finite = every[np.isfinite(every.astype(float))]
    listed = ", ".join(f"{number:e}" for number in finite.astype(float))
    text = f"dense<[{listed}]> : tensor<{finite.size}xf{bits}{layout.upper()}>"
    assert_same_array(only_value(text), finite)


def test_a_float_that_this_ml_dtypes_lacks_is_skipped(monkeypatch):
    monkeypatch.delattr(ml_dtypes, "float8_e5m3fnu", raising=False)
    with pytest.warns(UserWarning, match="f8E5M3FNU needs a newer release of ml_dtypes"):
        assert find_constants("dense<1.0> : tensor<f8E5M3FNU>") == []


def test_a_splat_is_a_read_only_broadcast_and_the_rest_are_writable():
    text = f"dense<2.5> : tensor<1000000x1000000xf32> dense<[1, 2]> : tensor<2xi8> {QUANTIZED}"
    splat, listed, mangled = (constant.value for constant in find_constants(text, max_bytes=10))
    assert (splat.shape, splat.strides, splat[-1, -1]) == ((10**6, 10**6), (0, 0), 2.5)
    assert [array.flags.writeable for array in (splat, listed, mangled)] == [False, True, True]


def test_max_bytes_bounds_the_whole_result():
    text = f"{QUANTIZED} dense<[1, 2]> : tensor<2xi16> {QUANTIZED} dense<[3, 4]> : tensor<2xi8>"
    with pytest.warns(UserWarning, match="max_bytes must be at least 12") as caught:
        constants = find_constants(text, max_bytes=10)
    assert [constant.value.tolist() for constant in constants] == [[5] * 4, [1, 2], [3, 4]]
    assert [warning.filename for warning in caught] == [__file__]


def test_arguments_are_checked():
    with pytest.raises(TypeError, match="mlir_text must be a str"):
        find_constants(b"")
    with pytest.raises(TypeError, match="max_bytes must be an integer"):
        find_constants("", max_bytes=1e9)
    with pytest.raises(ValueError, match="max_bytes must be 0 or more"):
        find_constants("", max_bytes=-1)


def integers_of(sign, bits):
    """Both ends of the type's range and some numbers between, and their type in MLIR."""
    low = 0 if sign == "ui" else -(1 << bits - 1)
    rng = random.Random(bits)
    numbers = [low, low + 2**bits - 1, *(low + rng.getrandbits(bits) for _ in range(120))]
    return numbers, f"tensor<{len(numbers)}x{sign}{bits}>"


@pytest.mark.parametrize("sign", ["i", "si", "ui"])
def test_integers_of_every_width(sign):
    for bits in range(2, 65):
        numbers, tensor = integers_of(sign, bits)
        raw = [(number % 2**bits).to_bytes((bits + 7) // 8, "little").hex() for number in numbers]
        blob = f'{{-# dialect_resources: {{ builtin: {{ w: "0x01000000{"".join(raw)}" }} }} #-}}'
        for body in f"dense<{numbers}>", f'dense<"0x{"".join(raw)}">', "dense_resource<w>":
            (constant,) = find_constants(f"{body} : {tensor}\n{blob}")
            assert constant.value.tolist() == numbers
        for splat in numbers[0], f'"0x{raw[0]}"':
            assert only_value(f"dense<{splat}> : {tensor}").tolist() == numbers[:1] * len(numbers)
        assert only_value(f'dense<"0x"> : tensor<0x{sign}{bits}>').size == 0
        for beyond in numbers[0] - 1, 2**bits:
            assert constants_and_warnings(f"dense<{beyond}> : {tensor}")[0] == []


@pytest.mark.parametrize("sign", ["i", "si", "ui"])
def test_integers_of_every_width_as_mlir_prints_them(sign):
    ir = pytest.importorskip("jaxlib.mlir.ir")
    for bits in range(2, 65):
        numbers, tensor = integers_of(sign, bits)
        with ir.Context():
            printed = str(
                ir.Module.parse(f"module attributes {{a.b = dense<{numbers}> : {tensor}}} {{}}")
            )
        assert find_constants(printed)[0].value.tolist() == numbers


@pytest.mark.parametrize(
    ("element", "dtype"),
    [("i3", "i1"), ("ui5", "u1"), ("i9", "i2"), ("si24", "i4"), ("ui33", "u8")],
)
def test_other_widths_take_the_next_wider_dtype(element, dtype):
    assert_same_array(only_value(f"dense<[1, 2]> : tensor<2x{element}>"), np.array([1, 2], dtype))
