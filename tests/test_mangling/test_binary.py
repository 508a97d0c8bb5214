"""The binary TensorProto, with protobuf's own reader and writer as the oracle."""

import random
import tracemalloc

import numpy as np
import pytest
from google.protobuf import text_format
from google.protobuf.message import DecodeError

from mangling import DataType, ManglingError, Tensor, TensorShape, mangle_tensor

from .invariants import BINARY_SEEDS, check_binary
from .protobuf_peer import TensorProto


def random_scalar(field, rng):
    if field.type == field.TYPE_STRING:
        return "".join(rng.choices("aé€\0", k=rng.randrange(3)))
    if field.type == field.TYPE_BYTES:
        return rng.randbytes(rng.choice([0, 1, 200]))
    if field.type == field.TYPE_BOOL:
        return rng.random() < 0.5
    if field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE):
        return rng.choice([-0.0, -np.inf, 1e-45, rng.gauss(0, 1)])
    bits = 64 if field.type in (field.TYPE_INT64, field.TYPE_UINT64) else 32
    low = 0 if field.type in (field.TYPE_UINT32, field.TYPE_UINT64) else -(2 ** (bits - 1))
    high = low + 2**bits - 1
    return rng.choice([low, high, 0, 1, 127, 128, rng.randint(low, high)])


def fill(message, rng, depth=0):
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        for _ in range(rng.randrange(3 if depth < 4 else 1)):
            if not field.message_type and hasattr(value, "append"):
                value.append(random_scalar(field, rng))
            elif not field.message_type:
                setattr(message, field.name, random_scalar(field, rng))
            else:
                fill(value.add() if hasattr(value, "add") else value, rng, depth + 1)
    return message


def read_by_protobuf(data):
    """Return what protobuf writes of the known fields, or None if it refuses the data."""
    try:
        message = TensorProto.FromString(data)
    except DecodeError:
        return None
    message.DiscardUnknownFields()
    return message.SerializeToString()


@pytest.mark.parametrize("seed", range(30))
def test_every_field_agrees_with_protobuf(seed):
    message = fill(TensorProto(), random.Random(seed))
    data = message.SerializeToString()
    tensor = Tensor.from_bytes(data)
    assert tensor.to_bytes() == data
    assert text_format.Parse(mangle_tensor(tensor).partition("$")[2], TensorProto()) == message


@pytest.mark.parametrize("seed", range(10))
def test_joined_messages_merge(seed):
    rng = random.Random(seed)
    data = b"".join(fill(TensorProto(), rng).SerializeToString() for _ in range(3))
    assert Tensor.from_bytes(data).to_bytes() == read_by_protobuf(data)


@pytest.mark.parametrize(
    ("digits", "expected"),
    [
        ("", Tensor()),
        ("0801 0803", Tensor(DataType.DT_INT32)),
        ("3801 3a020203 3804", Tensor(int_val=[1, 2, 3, 4])),
        ("2d0000803f 2a0400000040", Tensor(float_val=[1, 2])),
        ("38ffffffff0f 5802", Tensor(int_val=[-1], bool_val=[True])),
        ("1200", Tensor(tensor_shape=TensorShape())),
        ("f80105 fa010141 fb010801fc01 0d00000000 0806", Tensor(DataType.DT_INT8)),
    ],
)
def test_other_spellings(digits, expected):
    data = bytes.fromhex(digits)
    assert Tensor.from_bytes(data) == expected
    assert read_by_protobuf(data) == expected.to_bytes()


@pytest.mark.parametrize(
    ("digits", "complaint"),
    [
        ("08", "at byte 1, got one that is cut off"),
        ("08" + "ff" * 10 + "01", "at most 10 bytes"),
        ("22ffffffff07 00", "2147483647 bytes of field 4 at byte 6, got only 1"),
        ("2a03 000000", "whole items of float_val"),
        ("3a0180 0801", "cut off"),
        ("0000", "number 0"),
        ("0f", "wire type 7"),
        ("0b 14", "wire type 4"),
        ("0b", "cut off"),
        ("7a03 0a01ff", "UTF-8 for type_name at byte 4"),
    ],
)
def test_malformed_data_is_refused(digits, complaint):
    data = bytes.fromhex(digits)
    assert read_by_protobuf(data) is None
    with pytest.raises(ManglingError, match=complaint):
        Tensor.from_bytes(data)


@pytest.mark.parametrize("index", range(len(BINARY_SEEDS)))
def test_mutated_data_is_read_or_refused_as_by_protobuf(index):
    rng = random.Random(index)
    for _ in range(300):
        data = bytearray(BINARY_SEEDS[index])
        start = rng.randrange(len(data))
        data[start : start + rng.choice([0, 1, 1, 999])] = rng.randbytes(rng.randrange(2))
        expected = read_by_protobuf(bytes(data))
        assert check_binary(data) == (expected is not None), data.hex()
        if expected is not None:
            assert Tensor.from_bytes(data).to_bytes() == expected


@pytest.mark.parametrize("bits", [0x7F800001, 0xFFA00000, 0x7FC12345])
def test_a_listed_nan_keeps_its_bits(bits):
    data = bytes.fromhex("0801 2a04") + bits.to_bytes(4, "little")
    tensor = Tensor.from_bytes(data)
    assert tensor.to_bytes() == data
    assert tensor.to_numpy().view(np.uint32) == bits


def test_nesting_stops_at_100():
    deepest = Tensor()
    for _ in range(50):
        deepest = Tensor(variant_val=[Tensor.Variant(tensors=[deepest])])
    data = deepest.to_bytes()
    assert Tensor.from_bytes(data).to_bytes() == data
    with pytest.raises(ManglingError, match="no deeper than 100"):
        Tensor(variant_val=[Tensor.Variant(tensors=[deepest])]).to_bytes()
    deeper = TensorProto()
    deeper.variant_val.add().tensors.add().MergeFromString(data)
    for hostile in deeper.SerializeToString(), b"\x0b" * 100_000:
        with pytest.raises(ManglingError, match="no deeper than 100"):
            Tensor.from_bytes(hostile)


def test_a_huge_shape_takes_no_memory():
    data = Tensor(DataType.DT_FLOAT, TensorShape([TensorShape.Dim(2**40)])).to_bytes()
    tracemalloc.start()
    try:
        with pytest.raises(ManglingError, match="max_bytes"):
            Tensor.from_bytes(data).to_numpy()
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()


def test_a_name_that_tensorflow_could_not_read_back_is_not_written():
    with pytest.raises(ManglingError, match="type_name must be UTF-8"):
        Tensor(variant_val=[Tensor.Variant("\udcff")]).to_bytes()


def test_data_must_be_bytes_like():
    assert Tensor.from_bytes(memoryview(b"\x08\x01")).dtype is DataType.DT_FLOAT
    with pytest.raises(TypeError, match="data must be bytes, not str"):
        Tensor.from_bytes("0801")
