"""Conformance with what TensorFlow wrote: MANGLING_CORPUS, and constants.jsonl beside it."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import mangling
from mangling import DataType, ManglingError, Tensor

READERS = {
    "dtype": mangling.demangle_dtype,
    "shape": mangling.demangle_shape,
    "tensor": mangling.demangle_tensor,
}


def corpus_cases():
    path = os.environ.get("MANGLING_CORPUS")
    if not path:
        return [pytest.param(None, marks=pytest.mark.skip(reason="MANGLING_CORPUS is not set"))]
    cases = [json.loads(line) for line in Path(path).read_bytes().splitlines()]
    assert cases, f"{path} is empty"
    return [pytest.param(case, id=f"{n}-{case['kind']}") for n, case in enumerate(cases, 1)]


def constant_cases():
    corpus = os.environ.get("MANGLING_CORPUS")
    path = corpus and Path(corpus).with_name("constants.jsonl")
    if not (path and path.exists()):
        return [pytest.param(None, marks=pytest.mark.skip(reason="there is no constants.jsonl"))]
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def printed(case):
    return case["text"] if case["canonical"] else case["printed"]


def check_dtype(case):
    dtype = mangling.demangle_dtype(case["text"])
    assert dtype == case["number"]
    assert getattr(dtype.numpy_dtype, "name", None) == case["numpy_dtype"]
    assert mangling.mangle_dtype(dtype) == case["text"]


def check_shape(case):
    shape = mangling.demangle_shape(case["text"])
    assert mangling.mangle_shape(shape) == printed(case)
    dims = case["dims"]
    expected = None if dims is None else tuple(None if size == -1 else size for size in dims)
    assert shape.to_tuple() == expected
    if "names" in case:
        assert [dim.name for dim in shape.dim] == case["names"]
    else:
        assert mangling.mangle_shape(dims) == printed(case)


def check_tensor(case):
    tensor = mangling.demangle_tensor(case["text"])
    assert mangling.mangle_tensor(tensor) == printed(case)
    assert tensor.dtype is DataType[case["dtype"]]
    if case.get("opaque"):
        with pytest.raises(ManglingError):
            tensor.to_numpy()
        return
    array = tensor.to_numpy()
    assert array.dtype == np.dtype(case["numpy_dtype"])
    assert list(array.shape) == case["shape"]
    if "strings" in case:
        assert [item.hex() for item in array.ravel()] == case["strings"]
    else:
        assert array.tobytes().hex() == case["hex"]
    if case.get("from_array"):
        assert mangling.mangle_tensor(array) == case["text"]
    if case.get("from_tensor"):
        assert mangling.mangle_tensor(array, dtype=tensor.dtype, packed=True) == case["text"]


def check_invalid(case):
    read = READERS[case["of"]]
    if case["stage"] == "parse":
        with pytest.raises(ManglingError) as caught:
            read(case["text"])
        assert caught.value.reason == case["status"]
        assert 0 <= caught.value.position <= len(case["text"])
    else:
        message = read(case["text"])
        with pytest.raises(ManglingError):
            message.to_tuple() if case["of"] == "shape" else message.to_numpy()


def check_mlir(case):
    assert [found.text for found in mangling.find_mangled(case["text"])] == case["mangled"]


CHECKS = {
    "dtype": check_dtype,
    "shape": check_shape,
    "tensor": check_tensor,
    "invalid": check_invalid,
    "mlir": check_mlir,
}


@pytest.mark.parametrize("case", corpus_cases())
def test_corpus_line(case):
    CHECKS[case["kind"]](case)


@pytest.mark.parametrize("case", constant_cases())
def test_constant_in_mlir_and_in_binary(case):
    (constant,) = mangling.find_constants(case["mlir"])
    tensor = Tensor.from_bytes(bytes.fromhex(case["proto"]))
    assert tensor.to_bytes().hex() == case["proto"]
    for array in constant.value, tensor.to_numpy():
        assert (array.dtype.name, list(array.shape)) == (case["dtype"], case["shape"])
        if case["dtype"] == "object":
            assert [item.hex() for item in array.ravel()] == case["values"]
        else:
            assert array.tobytes().hex() == case["values"]
