"""`dense_resource` constants, on spelled-out cases and against MLIR's own printer."""

import random

import numpy as np
import pytest

from mangling import find_constants
from mangling._command import main

from .invariants import assert_same_array, constants_and_warnings
from .test_constants import TYPES, random_array

USE = "c = dense_resource<w> : tensor<i8>\n"


def section(entries, dialect="builtin"):
    return f"{{-# dialect_resources: {{ {dialect}: {{ {entries} }} }} #-}}\n"


def blob(number):
    return section(f'w: "0x01000000{number:02X}"')


def values(text):
    return [constant.value.tolist() for constant in find_constants(text)]


def use_and_entry(name, array, type_name):
    sizes = "".join(f"{size}x" for size in array.shape)
    use = f"dense_resource<{name}> : tensor<{sizes}{type_name}>"
    return use, f'{name}: "0x10000000{array.tobytes().hex()}"'


def test_the_first_four_bytes_are_the_alignment():
    text = "c = dense_resource<w> : tensor<2xf32>\n" + section('w: "0x040000000000803F00000040"')
    ((value, start, end),) = find_constants(text)
    assert_same_array(value, np.float32([1, 2]))
    assert text[start:end] == "dense_resource<w> : tensor<2xf32>"


@pytest.mark.parametrize("type_name", TYPES)
def test_what_mlir_prints(type_name):
    ir = pytest.importorskip("jaxlib.mlir.ir")
    arrays = [random_array(type_name, shape, 0) for shape in [(), (0, 3), (2, 1, 45)]]
    names = "torch_tensor_1.float32", '"é \\"x\\" // {"', "_w$0"
    uses, entries = zip(*map(use_and_entry, names, arrays, [type_name] * 3), strict=True)
    text = f"module attributes {{a.b = [{', '.join(uses)}]}} {{}}\n{section(', '.join(entries))}"
    with ir.Context():
        printed = str(ir.Module.parse(text))
    for each in text, printed:
        for constant, array in zip(find_constants(each), arrays, strict=True):
            assert_same_array(constant.value, array)


@pytest.mark.parametrize("seed", range(30))
def test_blobs_are_found_wherever_they_stand(seed, tmp_path, capsys):
    rng, pieces, expected = random.Random(seed), [], {}
    for index in range(rng.randint(1, 6)):
        type_name = rng.choice(["i1", "ui8", "i32", "f16", "f64", "complex<f32>"])
        array = random_array(type_name, [rng.randrange(4) for _ in range(rng.randrange(3))], seed)
        use, entry = use_and_entry(f"w{index}", array, type_name)
        expected[use], decoy = array, f'w{index}: "0x01000000"'
        spaced = section(entry).replace(" ", rng.choice([" ", "", "\r\n", " // #-} }\n"]))
        pieces += [spaced, section(decoy, "other"), f"// {section(decoy)}"]
        pieces += [use] * rng.randint(1, 2)
    rng.shuffle(pieces)
    text = "".join(piece + rng.choice(" \n") for piece in pieces)
    (dump := tmp_path / "dump.mlir").write_bytes(text.encode())
    assert main([str(dump), "--extract", str(tmp_path / "out.npz")]) == 0
    assert capsys.readouterr().err == ""
    arrays = [expected[piece] for piece in pieces if piece in expected]
    with np.load(tmp_path / "out.npz") as saved:
        for array, constant, name in zip(arrays, find_constants(text), saved, strict=True):
            assert_same_array(constant.value, array)
            assert_same_array(saved[name], array)


def test_each_dump_of_a_log_gets_its_own_blob():
    assert values(USE + blob(1) + USE + USE + blob(2) + USE) == [1, 2, 2, 2]
    assert values((USE + blob(1) + USE + blob(2)).replace("\n", " ")) == [1, 2]
    assert values(blob(1) + USE + "// -----\n" + blob(2) + USE) == [1, 2]


def module(resources):
    return f"module {{\n  module @inner {{\n  {USE}  }}\n}}\n{resources}"


@pytest.mark.parametrize(
    ("elided", "whole"),
    [
        (USE + "{-#\n\n#-}\n", USE + blob(2)),
        (USE.strip() + " {-# #-} ", USE.strip() + " " + blob(2)),
        (USE + section(""), USE + blob(2)),
        (module("{-# #-}\n"), module(blob(2))),
        (module(section('small: "0x0100000007"')), module(blob(2))),
        (module(section('w: "0x0100000007"', "other")), module(blob(2))),
    ],
)
def test_a_dump_with_elided_blobs_never_takes_another_dumps(elided, whole, tmp_path, capsys):
    for text in elided + whole, whole + elided, whole + elided + whole:
        constants, (warning,) = constants_and_warnings(text)
        assert [constant.value for constant in constants] == [2] * text.count(blob(2))
        assert "was elided" in warning
        (dump := tmp_path / "dump.mlir").write_bytes(text.encode())
        assert main([str(dump), "--extract", str(tmp_path / "out.npz")]) == 0
        assert capsys.readouterr().err.count("was elided") == 1


def test_the_modules_of_one_dump_share_its_blobs():
    assert values(module("") + module(blob(1))) == [1, 1]
    assert values(blob(1) + module("")) == [1]


def test_a_global_gives_its_type_first():
    assert values("memref.global @g : memref<1xi8> = dense_resource<w>\n" + blob(3)) == [[3]]


def test_each_use_has_its_own_array_and_counts_against_max_bytes():
    (first, second), (warning,) = constants_and_warnings(USE * 3 + blob(1), max_bytes=2)
    first.value[...] = 9
    assert second.value == 1
    assert "line 3, column 5: max_bytes must be at least 3" in warning


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (USE, "the blob 'w' is missing"),
        (USE + section('ww: "0x0100000007"'), "missing"),
        (USE + section('w: "0x0100000007"', "other"), "missing"),
        (USE + blob(1).replace("dialect_", "external_"), "missing"),
        (USE + "// -----\n" + blob(1), "missing"),
        (USE + 's = "' + blob(1).replace('"', '\\"').strip() + '"', "missing"),
        (USE + section("") + 'w: "0x0100000007"', "missing"),
        (USE.replace("<w>", "<__elided__>"), "was elided"),
        (USE + section('w: "0x010000000708"'), "must have 1 bytes for 1 elements of int8, not 2"),
        (USE.replace("<i8", "<9xi8") + blob(1), "must have 9 bytes"),
        (USE.replace("<i8", f"<{10**18}xi8") + blob(1), f"must have {10**18} bytes"),
        (USE + section('w: "0x07"'), "at line 2, must start with its alignment"),
        (USE + section('w: "0x0300000007"'), "a power of 2"),
        (USE + section('w: "0x010000000"'), "pairs of hex digits"),
        (USE + section('w: "0x01000000é7"'), "pairs of hex digits"),
        (USE + section("w: true"), "string of hex digits"),
        (USE + blob(1).partition('" }')[0], "whole string"),
        (USE.replace("i8", "i1") + blob(2), "bytes 0 and 1"),
        (USE.replace("i8", "!tf.string") + blob(1), "not strings"),
        (USE.replace("<w>", "<>") + blob(1), "a blob's name"),
        (USE.replace("<w>", f"<{'w' * 10_000}>"), "the blob '...www"),
    ],
    ids=lambda text: text[-40:],
)
def test_an_unreadable_resource_is_skipped_with_one_warning(text, why):
    constants, (warning,) = constants_and_warnings(text)
    assert constants == []
    assert warning.startswith("skipped the constant at line 1, column 5: ")
    assert why in warning
    assert len(warning) < 250


def uses_of_one_blob(element, digits):
    return lambda count: (
        f"dense_resource<w> : tensor<{count * 200}x{element}> " * count
        + section(f'w: "0x01000000{digits * count * 200}"')
    )


GROWING = {
    "one name in many sections": lambda count: (USE + blob(1) + "// -----\n") * count,
    "uses of a blob of bad hex": uses_of_one_blob("i8", "0x"),
    "uses of a blob of bad bools": uses_of_one_blob("i1", "02"),
    "uses of a blob of the wrong size": uses_of_one_blob("i16", "00"),
    "open braces": lambda count: USE + "{-# " + 'a: { w: "" ' * count * 4,
    "escaped quotes": lambda count: "{-# // \r" + USE.strip() + ' "' + '\\"' * count * 20,
    "unclosed types": lambda count: "dense_resource<w> : memref<i8, " * count,
}


@pytest.mark.parametrize("case", GROWING)
def test_long_and_awkward_texts_are_read(case):
    """The benchmarks show that the time of each is linear."""
    assert any(constants_and_warnings(GROWING[case](2000)))
