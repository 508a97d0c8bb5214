"""Containers. A new one joins the matrix by a line in `CONTAINERS`.

Each takes a kind and its keys' levels, with -1 for a null, and gives None if it cannot hold those.
"""

from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa


def objects(kind, levels):
    return np.fromiter([*kind.keys, None], object)[levels]


def numpy(kind, levels):
    keys = [tuple(key.values()) if isinstance(key, dict) else key for key in kind.keys]
    array = np.array(keys, kind.numpy)[levels]
    return np.ma.array(array, mask=levels < 0) if (levels < 0).any() else array


def indices(levels):
    return pa.array(levels.astype(np.int8), mask=levels < 0)


def arrow(kind, levels):
    if kind.is_declared:
        return dictionary(kind, levels)
    if len(levels) > 1000 and kind.arrow != pa.string_view():
        return pa.array(kind.keys, kind.arrow).take(indices(levels))
    return pa.array(objects(kind, levels).tolist(), kind.arrow)


def dictionary(kind, levels):
    """Unless its order is declared, the dictionary is backwards."""
    if kind.is_declared:
        return pa.DictionaryArray.from_arrays(indices(levels), kind.keys, ordered=True)
    backwards = np.where(levels < 0, -1, len(kind.keys) - 1 - levels)
    return pa.DictionaryArray.from_arrays(indices(backwards), pa.array(kind.keys[::-1], kind.arrow))


def chunked(kind, levels):
    """Slices of longer arrays, with an empty one among them."""
    parts = np.split(levels, [len(levels) // 3] * 2)
    return pa.chunked_array([arrow(kind, np.r_[0, -1, 0, part, -1])[3:-1] for part in parts])


def run_ends(kind, levels):
    """A slice that begins and ends within a run."""
    padded = np.r_[0, levels[:1], levels, levels[-1:]]
    ends = np.flatnonzero(np.diff(padded, append=-2))
    runs = pa.RunEndEncodedArray.from_arrays(pa.array(ends + 1, "int32"), arrow(kind, padded[ends]))
    return runs[2:-1]


def polars(kind, levels):
    if kind.is_declared:
        return pl.Series(objects(kind, levels).tolist(), dtype=pl.Enum(kind.keys))
    return pl.Series(arrow(kind, np.r_[0, levels]))[1:]


def shuffled(values):
    """With an index that would mislead whoever went by label."""
    return pd.Series(values, index=np.arange(len(values))[::-1])


def pandas(kind, levels):
    return shuffled(pd.array(kind.keys, kind.pandas).take(levels, allow_fill=True))


def categorical(kind, levels):
    if isinstance(kind.keys[0], dict | complex):
        return None
    categories = pd.Index(kind.keys, dtype=kind.pandas or object)
    return shuffled(pd.Categorical.from_codes(levels, categories, kind.is_declared))


class Capsule:
    """Offers Arrow's C interface for one array, and nothing else."""

    def __init__(self, array):
        self.array = array

    def __len__(self):
        return len(self.array)

    def __arrow_c_array__(self, requested_schema=None):
        return self.array.__arrow_c_array__()


class OneShot:
    """A stream that is empty once it has been read."""

    def __init__(self, column):
        self.column = column

    def __arrow_c_stream__(self, requested_schema=None):
        column, self.column = self.column, pa.chunked_array([], self.column.type)
        return column.__arrow_c_stream__()


class _Spoiler:
    """Overwrites some memory when the last buffer in it is released, as an allocator may."""

    # Never freed, so that a late read gives wrong keys every time, and not a crash now and then.
    kept: ClassVar[list] = []

    def __init__(self, memory):
        self.memory = memory
        self.kept.append(memory)

    def __del__(self):
        self.memory[:] = 0xA5


def fleeting_copy(table):
    """A table whose buffers last just as long as something holds them."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    memory = np.frombuffer(sink.getvalue(), np.uint8).copy()
    buffer = pa.foreign_buffer(memory.ctypes.data, memory.size, _Spoiler(memory))
    return pa.ipc.open_stream(buffer).read_all()


class Fleeting:
    """Makes its buffers for each export, as Polars and DuckDB do, and spoils them on release."""

    def __init__(self, column):
        self.table = pa.table({"x": column})

    def __arrow_c_stream__(self, requested_schema=None):
        return fleeting_copy(self.table)["x"].__arrow_c_stream__()


def by_value(make):
    return lambda kind, levels: None if kind.is_declared else make(kind, levels)


def needing(library, make):
    return lambda kind, levels: None if getattr(kind, library) is None else make(kind, levels)


CONTAINERS = {
    "list": by_value(lambda kind, levels: objects(kind, levels).tolist()),
    "objects": by_value(objects),
    "NumPy": needing("numpy", numpy),
    "pandas": needing("pandas", pandas),
    "pandas categories": categorical,
    "pandas on Arrow": needing(
        "arrow", lambda *given: shuffled(pd.arrays.ArrowExtensionArray(arrow(*given)))
    ),
    "Polars": needing("arrow", polars),
    "Arrow": needing("arrow", arrow),
    "Arrow chunks": needing("arrow", chunked),
    "Arrow dictionary": needing("arrow", dictionary),
    "capsule": needing("arrow", lambda *given: Capsule(arrow(*given))),
    "Arrow run ends": needing("arrow", run_ends),
    "fleeting": needing("arrow", lambda *given: Fleeting(chunked(*given))),
    "fleeting dictionary": needing("arrow", lambda *given: Fleeting(dictionary(*given))),
    "one-shot stream": needing("arrow", lambda *given: OneShot(chunked(*given))),
}
# Those that only export Arrow's interface, so that their results are NumPy's.
EXPORTERS = ("capsule", "fleeting", "fleeting dictionary", "one-shot stream")
