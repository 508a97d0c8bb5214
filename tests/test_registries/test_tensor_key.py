import pickle

import ml_dtypes
import numpy as np
import pytest
import xxhash
from numpy.dtypes import StringDType

from registries import TensorKey, TensorMap

from .support import round_trip

PADDED = np.dtype([("a", "u1"), ("b", "u4")], align=True)
MATRIX = np.array([[0, 1], [2, 3]])
FIXED = [*"?bBhHiIqQefdgFDG", "M8[ns]", "m8[D]", ml_dtypes.bfloat16, ml_dtypes.float8_e5m2]


def padded(litter, dtype=PADDED):
    array = np.full(2 * dtype.itemsize, litter, np.uint8).view(dtype)
    array["a"], array["b"] = 1, 2
    return array


def assert_one_key(*arrays):
    keys = [TensorKey(array) for array in arrays]
    keys += [round_trip(keys[-1], protocol) for protocol in range(pickle.HIGHEST_PROTOCOL + 1)]
    assert all(key == keys[0] and key.fingerprint == keys[0].fingerprint for key in keys)
    table = TensorMap([(arrays[0], "found")])
    assert [table.get(array) for array in arrays] == ["found"] * len(arrays)


@pytest.mark.parametrize("dtype", [*FIXED, "U3", "S3", PADDED], ids=str)
def test_layout_never_matters(dtype):
    array = np.arange(12).reshape(3, 4).astype(dtype)
    unaligned = np.ndarray(array.shape, array.dtype, bytearray(array.nbytes + 1), offset=1)
    unaligned[...] = array
    strided, backwards = array.repeat(2, axis=1)[:, ::2], array[::-1].copy()[::-1]
    swapped = array.byteswap().view(array.dtype.newbyteorder())
    assert_one_key(array, np.asfortranarray(array), strided, backwards, unaligned, swapped)
    assert_one_key(np.broadcast_to(array[:1, 1], 5), array[:1, 1].repeat(5))
    assert_one_key(array[0, ::2], array[0, ::2].copy())
    assert_one_key(array[:0], array[:0].copy())
    assert_one_key(array[1, 1, ...], array[1, 1, ...].copy())
    assert (TensorKey(swapped).array == array).all()


def test_padding_never_matters():
    assert_one_key(padded(0), padded(255), padded(0, np.dtype([("a", "u1"), ("b", ">u4")])))
    nested = np.dtype([("pair", PADDED, (2,))])
    assert_one_key(padded(0).view(nested), padded(255).view(nested))
    assert_one_key(np.uint8([0, 1, 1]).view(bool), np.uint8([0, 2, 255]).view(bool))
    assert_one_key(np.uint8([0x03]).view(ml_dtypes.int4), np.uint8([0xF3]).view(ml_dtypes.int4))


@pytest.mark.skipif(np.finfo(np.longdouble).nmant != 63, reason="only x87 floats have padding")
def test_long_double_padding_never_matters():
    littered = np.ones(1, np.longdouble)
    littered.view(np.uint8)[10:] ^= 0xFF
    assert_one_key(np.ones(1, np.longdouble), littered)


def test_text_and_bytes_compare_by_item():
    text = ["a" * 40, "", "naïve"]
    assert_one_key(text, *(np.array(text, dtype) for dtype in ("U50", StringDType(), object)))
    assert_one_key(np.array([b"a", b"bc"], "S9"), np.array([b"a", b"bc"], object))
    assert_one_key(np.array(["\ud800"]), np.array(["\ud800"], object))
    assert_one_key(np.array([np.nan]), [np.nan])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (MATRIX, MATRIX.T),
        (MATRIX, MATRIX.ravel()),
        (np.uint8([200]), np.int8([-56])),
        (np.int32(1), np.int64(1)),
        (np.array(1), np.array([1])),
        (np.zeros((0, 2)), np.zeros((2, 0))),
        ([0.0], [-0.0]),
        ([np.nan], [-np.nan]),
        (np.zeros(1, "M8[s]"), np.zeros(1, "M8[ms]")),
        (np.zeros(1, ml_dtypes.bfloat16), np.zeros(1, "V2")),
        (np.zeros(1, ml_dtypes.float8_e4m3fn), np.zeros(1, ml_dtypes.float8_e4m3fnuz)),
        (np.zeros(1, [("a", "u1")]), np.zeros(1, [("b", "u1")])),
        (np.array(["a" * 40], StringDType()), np.array(["b" * 40], StringDType())),
        (["ab", "c"], ["a", "bc"]),
        (["a"], [b"a"]),
        (np.array(["a\0"], object), ["a"]),
    ],
)
def test_two_keys(one, other):
    assert TensorKey(one) != TensorKey(other)
    assert TensorKey(one).fingerprint != TensorKey(other).fingerprint
    assert other not in TensorMap([(one, 1)])


# Users store fingerprints: these values may never change.
@pytest.mark.parametrize(
    ("array", "encoding", "golden"),
    [
        (np.int16([[1, 2]]), b'["int16",[1,2]]\n\1\0\2\0', 0x7B30CA3B3F28F84F),
        (np.float32(1), b'["float32",[]]\n\0\0\x80\x3f', 0xEE2F47A648B0F03C),
        (np.zeros((0, 3)), b'["float64",[0,3]]\n', 0x24650DC2C0D1F8C7),
        ([True, False], b'["bool",[2]]\n\1\0', 0x03CC11F5961AECEC),
        (np.ones(1, ml_dtypes.bfloat16), b'["bfloat16",[1]]\n\x80\x3f', 0x336C2C671E51068E),
        (np.zeros(1, "M8[ns]"), b'["datetime64[ns]",[1]]\n' + bytes(8), 0x6600ACC93C71E14D),
        (["é"], b'["text",[1]]\n\2' + bytes(7) + b"\xc3\xa9", 0x7AD3A239FC93DB2C),
        ([b"a"], b'["bytes",[1]]\n\1' + bytes(7) + b"a", 0x20FBDE4428B385BF),
        (
            padded(9),
            b'[[["a","uint8",[]],["b","uint32",[]]],[2]]\n\1\1\2\0\0\0\2\0\0\0',
            0xBACB6BA76CE74F4E,
        ),
        (np.ones(5000, np.uint8), b'["uint8",[5000]]\n' + b"\1" * 5000, 0x3894B4BEF5CE2C6A),
    ],
    ids=lambda value: hex(value) if isinstance(value, int) else "",
)
def test_golden_fingerprints(array, encoding, golden):
    assert TensorKey(array).fingerprint == xxhash.xxh3_64_intdigest(encoding) == golden


@pytest.mark.parametrize("dtype", ["i8", "U2", object])
def test_a_key_is_a_snapshot(dtype):
    array = np.array(["1", "2"]).astype(dtype)
    key, original = TensorKey(array), array.copy()
    array[0] = array[1]
    assert key == TensorKey(original) == TensorKey(key)
    assert key.array.tolist() == original.tolist()
    with pytest.raises(ValueError, match="WRITEABLE"):
        key.array.flags.writeable = True
    with pytest.raises(AttributeError):
        key.fingerprint = 0


@pytest.mark.parametrize(
    "array",
    [
        np.array([1], object),
        np.array(["a", b"a"], object),
        np.array([None], StringDType(na_object=None)),
        np.zeros(1, [("field", object)]),
        np.ma.array([1]),
        None,
    ],
)
def test_refused_arrays(array):
    with pytest.raises(TypeError):
        TensorKey(array)


def test_torch_tensors():
    torch = pytest.importorskip("torch")
    assert_one_key(np.ones((3, 2), np.float32), torch.ones(2, 3, requires_grad=True).T)
    assert_one_key(np.ones(2, ml_dtypes.bfloat16), torch.ones(2, dtype=torch.bfloat16))


def test_repr_is_short():
    assert repr(TensorKey(MATRIX.astype("i4"))) == "<TensorKey int32 (2, 2) [[0, 1], [2, 3]]>"
    assert len(repr(TensorKey(np.arange(10**4)))) < 60
    assert len(repr(TensorKey(["long" * 100]))) < 60
