"""Mangling beside protobuf's text_format: speed, peak memory, growth with size, import time."""

import statistics
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import mangling
from tests.test_mangling import test_resources

from .conftest import ROUNDS, seconds

try:
    from google.protobuf import text_format

    from ..test_mangling.protobuf_peer import TensorProto
except ImportError:
    text_format = None

PREFIX = "tftensor$"
PEER = "protobuf text_format"
CONTENT_BYTES = 10_000_000
LISTED_VALUES = 100_000
PARSE_TARGET = 20
PRINT_TARGET = 4
MAX_PEAK_OVER_TEXT = 5
# The peer takes seconds and gigabytes for each large parse.
PARSE_ROUNDS = 3
GROWTH_FACTOR = 8


def random_floats(count):
    return np.random.default_rng(0).standard_normal(count, np.float32)


def packed_weights():
    return mangling.mangle_tensor(random_floats(CONTENT_BYTES // 4))


def packed_zeros():
    return mangling.mangle_tensor(np.zeros(CONTENT_BYTES // 4, np.float32))


def listed_floats(count=LISTED_VALUES):
    return mangling.mangle_tensor(mangling.Tensor(float_val=random_floats(count).tolist()))


# Name: the text, and whether the targets apply.
CASES = {
    "10 MB tensor_content, random float32": (packed_weights, True),
    "10 MB tensor_content, zeros": (packed_zeros, True),
    "100,000 float_val": (listed_floats, False),
}


def peer_parse(text):
    return text_format.Parse(text.removeprefix(PREFIX), TensorProto())


def peer_message(tensor):
    message = TensorProto(
        dtype=tensor.dtype, tensor_content=tensor.tensor_content, float_val=tensor.float_val
    )
    for dim in tensor.tensor_shape.dim if tensor.tensor_shape else ():
        message.tensor_shape.dim.add(size=dim.size)
    return message


def peer_print(message):
    return PREFIX + text_format.MessageToString(message, as_one_line=True)


@pytest.mark.parametrize("case", CASES)
def test_parse(race, case):
    make, has_target = CASES[case]
    text = make()
    tensor = mangling.demangle_tensor(text)
    assert mangling.mangle_tensor(tensor) == text
    if text_format:
        assert peer_parse(text) == peer_message(tensor)
    race(
        "Mangling: parsing",
        case,
        lambda: mangling.demangle_tensor(text),
        {PEER: text_format and (lambda: peer_parse(text))},
        target=PARSE_TARGET if has_target else None,
        rounds=PARSE_ROUNDS,
    )


@pytest.mark.parametrize("case", CASES)
def test_print(race, case):
    make, has_target = CASES[case]
    text = make()
    tensor = mangling.demangle_tensor(text)
    assert mangling.mangle_tensor(tensor) == text
    if text_format:
        message = peer_message(tensor)
        assert mangling.demangle_tensor(peer_print(message)) == tensor
    race(
        "Mangling: printing",
        case,
        lambda: mangling.mangle_tensor(tensor),
        {PEER: text_format and (lambda: peer_print(message))},
        target=PRINT_TARGET if has_target else None,
    )


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("case", [case for case, (_, has_target) in CASES.items() if has_target])
def test_peak_memory(measure, case):
    text = CASES[case][0]()
    array = mangling.demangle_tensor(text).to_numpy()

    def columns():
        reading = peak_bytes(lambda: mangling.demangle_tensor(text).to_numpy()) / len(text)
        writing = peak_bytes(lambda: mangling.mangle_tensor(array)) / len(text)
        assert max(reading, writing) < MAX_PEAK_OVER_TEXT
        return {
            "text": f"{len(text) / 1e6:.0f} MB",
            "text to array": f"{reading:.2f}x",
            "array to text": f"{writing:.2f}x",
            "target": f"under {MAX_PEAK_OVER_TEXT}x",
        }

    measure("Mangling: peak memory over the text's size", case, columns)


def repeating(start, piece, end=""):
    return lambda count: start + piece * count + end


def print_again(text):
    return mangling.mangle_tensor(mangling.demangle_tensor(text))


def dense_list(count):
    return f"dense<{[0.5] * count}> : tensor<{count}xf32>"


def many_resources(count):
    uses = "".join(f"dense_resource<w{i}> : tensor<i8>\n" for i in range(count))
    blobs = ", ".join(f'w{i}: "0x0100000007"' for i in range(count))
    return f"{uses}{{-# dialect_resources: {{ builtin: {{ {blobs} }} }} #-}}"


def binary_list(count):
    return mangling.Tensor(int_val=[300] * count).to_bytes()


GROWING = {
    "parse a bracketed list": (mangling.demangle, repeating(PREFIX + "int_val: [", "7, ", "7]")),
    "parse and print float_val fields": (print_again, listed_floats),
    "parse message fields": (mangling.demangle, repeating("tfshape$", "dim { size: 3 } ")),
    "parse adjacent strings": (mangling.demangle, repeating(PREFIX + "string_val: ", "'ab' ")),
    "parse Unicode escapes": (
        mangling.demangle,
        repeating(PREFIX + "string_val:'", r"\u20ac", "'"),
    ),
    "scan a line of attributes": (mangling.find_mangled, repeating("", '"tfdtype$DT_HALF", ')),
    "scan unclosed dense constants": (
        mangling.find_mangled,
        repeating("", '"dense<\n', '"tfshape$"'),
    ),
    "read a line of dense constants": (
        mangling.find_constants,
        repeating("", "dense<7> : tensor<i8>, "),
    ),
    "read one dense list": (mangling.find_constants, dense_list),
    "read resources and their blobs": (mangling.find_constants, many_resources),
    **{
        f"resources: {case}": (
            test_resources.constants_and_warnings,
            lambda count, make=make: make(count // 50),
        )
        for case, make in test_resources.GROWING.items()
    },
    "read a binary list": (mangling.Tensor.from_bytes, binary_list),
    "scan one long literal": (mangling.find_mangled, repeating('"tftensor$', r"\5C000" * 9, '"')),
}


@pytest.mark.parametrize("case", GROWING)
def test_growth(measure, case):
    function, make = GROWING[case]

    def median_seconds(count):
        text = make(count)
        assert function(text)
        return statistics.median(seconds(lambda: function(text)) for _ in range(3))

    def columns():
        small, large = median_seconds(25_000), median_seconds(25_000 * GROWTH_FACTOR)
        return {
            "25,000 items": f"{small * 1e3:.0f} ms",
            f"{GROWTH_FACTOR} times as many": f"{large * 1e3:.0f} ms",
            "growth": f"{large / small:.1f}x",
        }

    measure("Mangling: growth with input size", case, columns)


def test_import_time(measure):
    def import_seconds(module):
        return seconds(
            lambda: subprocess.run([sys.executable, "-c", f"import {module}"], check=True)
        )

    def columns():
        modules = ["numpy", "mangling"]
        rounds = [[import_seconds(module) for module in modules] for _ in range(ROUNDS)]
        medians = np.median(rounds, axis=0)
        return {name: f"{time * 1e3:.0f} ms" for name, time in zip(modules, medians, strict=True)}

    measure("Mangling: import time", "start Python and import", columns)
