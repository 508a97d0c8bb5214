"""The grammar and the spelling of scalars, apart from what a message's value is."""

import ctypes
import math
import random
import sys

import numpy as np
import pytest

from mangling import DataType, ManglingError, Tensor, _escapes, demangle_tensor, mangle_tensor

PREFIX = "tftensor$"


@pytest.mark.parametrize(
    ("body", "printed"),
    [
        ("", ""),
        ("\v# one\r\n#two\n int_val\f:\t- # gap\n 6 # end", "int_val: -6"),
        (
            "half_val:[0XaB,017,-0];dtype:0x13,",
            "dtype: DT_HALF half_val: 171 half_val: 15 half_val: 0",
        ),
        ("dtype: DT_INVALID dtype: -5", "dtype: -5"),
        ("float8_val: '' float8_val: 'a' \"b\"'c'", 'float8_val: "abc"'),
        (
            "tensor_shape: < dim: [<>, {size: 0 size: 4}] >",
            "tensor_shape { dim { } dim { size: 4 } }",
        ),
        (
            "double_val: [6., 0f, 1.e2F, -INF]",
            "double_val: 6 double_val: 0 double_val: 100 double_val: -inf",
        ),
        ("float_val: [-4e38, 1e-50, -0.0]", "float_val: -inf float_val: 0 float_val: -0"),
        ("float_val: [1e-45, 16777217]", "float_val: 1.40129846e-45 float_val: 16777216"),
        ("float_val: 3.4028235677973366e38", "float_val: 3.40282347e+38"),
        ("float_val: 3.402823567797337e38", "float_val: inf"),
        ("int64_val: -0x8000000000000000", "int64_val: -9223372036854775808"),
        ("bool_val: [True, f, 01]", "bool_val: true bool_val: false bool_val: true"),
        (r"string_val: '\X7\501\1019\?'", r'string_val: "\007AA9?"'),
        (r"string_val: '\ud83c\udf0d\udf0d'", r'string_val: "\360\237\214\215\355\274\215"'),
        (r"string_val: '\U0011ABCD'", r'string_val: "\\U0011abcd"'),
        (r"variant_val { type_name: '\xff€' }", r'variant_val { type_name: "\377\342\202\254" }'),
    ],
)
def test_other_spellings_print_canonically(body, printed):
    assert mangle_tensor(demangle_tensor(PREFIX + body)) == PREFIX + printed


@pytest.mark.parametrize(
    "marked",
    [
        "int_val: ^08",
        "int_val: ^0x",
        "int_val: ^3.0",
        "int_val: ^--3",
        "int_val: ^3int_val: 4",
        "int_val: [3 ^4]",
        "int_val: [^,3]",
        "int_val: [3, ^]",
        "int_val: 3,^,",
        "int_val ^[3]",
        "uint64_val: ^-0x0",
        "double_val: ^0x10",
        "double_val: ^00.5",
        "double_val: ^nanf",
        "bool_val: ^-0",
        "bool_val: ^TRUE",
        "dtype: ^-DT_HALF",
        "dtype: ^4294967296",
        "version_number: 2 ^version_number: 2",
        "tensor_shape { } ^tensor_shape { }",
        "tensor_shape ^[{ }]",
        "tensor_shape { ^>",
        "tensor_shape { ^",
        "^}",
        "# comment ^\0",
        "string_val: 'a^\nb'",
        "string_val: 'a\"^",
        "string_val: 'a^\\",
        r"string_val: 'a^\U0001F30'",
        "string_val: 'é^\ud800'",
    ],
)
def test_errors_point_at_the_caret(marked):
    with pytest.raises(ManglingError) as caught:
        demangle_tensor(PREFIX + marked.replace("^", ""))
    assert caught.value.position == len(PREFIX) + marked.index("^")
    assert caught.value.reason == "INVALID_ARGUMENT"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX C library")
@pytest.mark.parametrize(
    ("field", "dtype", "reader", "digits"),
    [("float_val", "f4", "strtof", (6, 9)), ("double_val", "f8", "strtod", (15, 17))],
)
def test_floats_print_as_the_c_library_decides(field, dtype, reader, digits):
    read = getattr(ctypes.CDLL(None), reader)
    read.restype = ctypes.c_float if dtype == "f4" else ctypes.c_double
    rng = np.random.default_rng(1)
    bits = np.frombuffer(rng.bytes(16_000), dtype)
    short = rng.integers(-999_999, 999_999, 2000) * 10.0 ** rng.integers(-48, 30, 2000)
    values = [v for v in bits.tolist() + short.astype(dtype).tolist() if not math.isnan(v)]
    expected = []
    for value in values:
        brief, full = (f"{value:.{count}g}" for count in digits)
        underflows = dtype == "f4" and abs(value) < np.finfo(dtype).smallest_normal
        expected.append(brief if read(brief.encode(), None) == value and not underflows else full)
    text = mangle_tensor(Tensor(**{field: values}))
    assert text.split()[1::2] == expected
    assert list(getattr(demangle_tensor(text), field)) == values


SPELLED = {
    "\\\\": b"\\", '\\"': b'"', "\\'": b"'", "\\n": b"\n", "\\000": b"\0", "\\377": b"\xff",
    "7": b"7", "n": b"n", "'": b"'", "é": b"\xc3\xa9", "\\1z": b"\1z",
}  # fmt: skip
RARELY_SPELLED = {"\\?": b"?", "\\777": b"\xff", "\\x41": b"A", "\\a": b"\a", '" "': b""}


@pytest.mark.parametrize("block", [1, 4, 5, 7, 64, _escapes.READ_BLOCK_CHARACTERS])
def test_long_strings_are_read_across_blocks(monkeypatch, block):
    monkeypatch.setattr(_escapes, "READ_BLOCK_CHARACTERS", block)
    rng = random.Random(block)
    meanings = SPELLED | RARELY_SPELLED
    for backslash_weight in [1, 1, 100, 1000] * 5:
        weights = [backslash_weight] + [1] * (len(SPELLED) - 1) + [0.002] * len(RARELY_SPELLED)
        pieces = rng.choices(list(meanings), weights, k=rng.randrange(3000))
        start = f'{PREFIX}tensor_content: "{"".join(pieces)}'
        tensor = demangle_tensor(start + '" string_val: "next"')
        assert tensor.tensor_content == b"".join(meanings[piece] for piece in pieces)
        assert tensor.string_val == (b"next",)
        for fault in ["\n", "\0", "\\9", "\\\n"]:
            with pytest.raises(ManglingError) as caught:
                demangle_tensor(start + fault + '"')
            assert caught.value.position == len(start)


@pytest.mark.parametrize("size", [1, 255, 256, 257, 32_768, 32_769, 100_001])
@pytest.mark.parametrize("zeros", [0, 40_000])
def test_bytes_print_as_protobuf_escapes_them(size, zeros):
    text_encoding = pytest.importorskip("google.protobuf.text_encoding")
    data = np.random.default_rng(size).bytes(size) + (bytes(99) + b"!") * (zeros // 100)
    text = mangle_tensor(Tensor(tensor_content=data))
    assert text == f'{PREFIX}tensor_content: "{text_encoding.CEscape(data, False)}"'
    assert demangle_tensor(text).tensor_content == data


def fill_randomly(message, rng, depth=0):
    makers = {
        "INT32": lambda: rng.randrange(-(2**31), 2**31),
        "INT64": lambda: rng.randrange(-(2**63), 2**63),
        "UINT32": lambda: rng.getrandbits(32),
        "UINT64": lambda: rng.getrandbits(64),
        "FLOAT": lambda: rng.gauss(0, 1) * 10.0 ** rng.randrange(-45, 37),
        "DOUBLE": lambda: rng.gauss(0, 1) * 10.0 ** rng.randrange(-320, 300),
        "BOOL": lambda: rng.random() < 0.5,
        "ENUM": lambda: rng.choice([*DataType, 64]),
        "BYTES": lambda: rng.randbytes(rng.randrange(5)),
        "STRING": lambda: "".join(rng.choices("a\"'\\\n#}é€", k=rng.randrange(4))),
    }
    for field in message.DESCRIPTOR.fields:
        current = getattr(message, field.name)
        repeated = hasattr(current, "extend")
        for _ in range(rng.randrange(3 if depth < 3 else 1)):
            if field.message_type:
                child = current.add() if repeated else current
                child.SetInParent()
                fill_randomly(child, rng, depth + 1)
                continue
            [make] = (m for k, m in makers.items() if field.type == getattr(field, f"TYPE_{k}"))
            current.append(make()) if repeated else setattr(message, field.name, make())


@pytest.mark.parametrize("seed", range(40))
def test_every_field_survives_an_exchange_with_protobuf(seed):
    text_format = pytest.importorskip("google.protobuf.text_format")
    from .protobuf_peer import TensorProto

    message = TensorProto()
    fill_randomly(message, random.Random(seed))
    theirs = text_format.MessageToString(
        message,
        as_one_line=bool(seed & 1),
        pointy_brackets=bool(seed & 2),
        use_short_repeated_primitives=bool(seed & 4),
    )
    ours = mangle_tensor(demangle_tensor(PREFIX + theirs)).removeprefix(PREFIX)
    assert text_format.Parse(ours, TensorProto()) == message

    # Floats are where the two printers part ways; all else agrees to the byte, order included.
    for name in ["float_val", "double_val", "scomplex_val", "dcomplex_val"]:
        for tensor in [message, *(t for v in message.variant_val for t in v.tensors)]:
            tensor.ClearField(name)
    line = PREFIX + text_format.MessageToString(message, as_one_line=True, as_utf8=False)
    assert mangle_tensor(demangle_tensor(line)) == line
