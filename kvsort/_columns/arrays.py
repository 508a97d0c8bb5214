"""NumPy's arrays as columns. Only objects and `StringDType` have to be read for that."""

import math

import numpy as np

from kvsort._columns.column import (
    Column,
    Complex,
    Numbers,
    Records,
    if_any,
    is_masked,
    numbers,
    own_mask,
)
from kvsort._columns.objects import read_objects
from kvsort._columns.text import Text, at_offsets, text_in
from kvsort._encoding.rules import NUMBERS, is_number
from kvsort._text.extents import PADDED_8, PADDED_32
from kvsort._text.objects import unpacked


def _padded(flat: np.ndarray, name: str) -> Text:
    native, is_bytes = flat.astype(flat.dtype.newbyteorder("="), copy=False), flat.dtype.kind == "S"
    layout, unit = (PADDED_8, 1) if is_bytes else (PADDED_32, 4)
    piece = native.size, layout, native, native.strides[0], native.itemsize
    return text_in([piece], is_bytes, name, unit)


def _variable(flat: np.ndarray, name: str) -> Text:
    if isinstance(getattr(flat.dtype, "na_object", None), str):  # Such a null is that string.
        flat = flat.astype("T")
    data, offsets, nulls = unpacked(np.ascontiguousarray(flat))
    return text_in([at_offsets(offsets, data)], False, name).with_nulls(if_any(nulls))


def _records(flat: np.ndarray, name: str) -> Records:
    """A field that is an array counts item by item. In a masked array, each has its own mask."""
    names, fields = [], []
    for field in flat.dtype.names or ():
        items = flat[field].reshape(flat.size, math.prod(flat.dtype[field].shape))
        for each in items.T:
            names.append(field)
            fields.append(column_of(each, f"field {field!r} of {name}"))
    return Records(shape=flat.shape, names=tuple(names), fields=tuple(fields))


def _typed(flat: np.ndarray, name: str) -> Column:
    dtype, nulls = flat.dtype, None
    if dtype.names is not None:
        return _records(flat, name)
    if is_masked(flat):
        mask, flat = np.ma.getmask(flat), np.ma.getdata(flat, subok=False)
        nulls = None if mask is np.ma.nomask else own_mask(np.asarray(mask))
    if dtype.kind == "O":
        return read_objects(flat if nulls is None else np.where(nulls, np.array(None), flat), name)
    if is_number(dtype):
        return numbers(flat, nulls)
    if dtype.kind in "SUT":
        return (_variable if dtype.kind == "T" else _padded)(flat, name).with_nulls(nulls)
    if dtype.char in "FD":
        parts = numbers(flat.real), numbers(flat.imag)
        return Complex(shape=flat.shape, names=("real", "imag"), fields=parts, nulls=nulls)
    raise TypeError(
        f"{name} must be {NUMBERS}; complex64/128; text or bytes; objects of one such kind; "
        f"or records of these, not {dtype}"
    )


def column_of(keys: np.ndarray | Column, name: str) -> Column:
    """The typed form of what an adapter gave. An array's results are made of its own items."""
    if isinstance(keys, Column):
        return keys
    flat = keys.reshape(-1)
    if type(flat) is np.ndarray and is_number(flat.dtype):
        return Numbers(shape=keys.shape, values=flat, source=flat.__getitem__)
    return _typed(flat, name).replace(shape=keys.shape, source=flat.__getitem__)
