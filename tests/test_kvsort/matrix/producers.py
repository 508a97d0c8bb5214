"""The ways in which people come by a frame. A new one joins the matrix by a line in `PRODUCERS`.

Each takes a pyarrow table, and gives its rows back in their order, in buffers of its own making.
Built by hand, a column would have one chunk, no offset, and a test that keeps it alive.
"""

import io
import itertools

import duckdb
import narwhals
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

ROW = "row number"


def thirds(table):
    ends = [len(table) * part // 3 for part in range(4)]
    return [table.slice(start, end - start) for start, end in itertools.pairwise(ends)]


def csv(table):
    file = io.BytesIO()
    pyarrow.csv.write_csv(numbered(table), file)  # A row of one null would be a blank line.
    return io.BytesIO(file.getvalue())


def parquet(table):
    file = io.BytesIO()
    pyarrow.parquet.write_table(table, file, row_group_size=len(table) // 3 + 1)
    return io.BytesIO(file.getvalue())


def ipc(table):
    file = io.BytesIO()
    with pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table.combine_chunks(), max_chunksize=len(table) // 3 + 1)
    return io.BytesIO(file.getvalue())


def numbered(table):
    return table.append_column(ROW, pa.array(np.arange(len(table))))


def doubled(table):
    """Each row twice, so that a filter on odd row numbers leaves the table."""
    return numbered(table.take(np.arange(len(table)).repeat(2)))


def row_numbers(table):
    return numbered(table).select([ROW])


def to_pandas(table):
    """With the dtypes that hold nulls."""
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return table.to_pandas(types_mapper=nullable.get)


def to_polars(table):
    """Polars takes every dictionary for one with no order."""
    enums = {
        field.name: pl.Enum(table[field.name].chunk(0).dictionary.to_pylist())
        for field in table.schema
        if getattr(field.type, "ordered", False)
    }
    return pl.from_arrow(table, rechunk=False).cast(enums)


def arrow_csv(table):
    options = pyarrow.csv.ConvertOptions(
        column_types=table.schema, strings_can_be_null=True, quoted_strings_can_be_null=False
    )
    blocks = pyarrow.csv.ReadOptions(block_size=256 + 16 * len(table))
    return pyarrow.csv.read_csv(csv(table), blocks, convert_options=options)


class Query:
    """Runs in DuckDB, whose results are made for each export, and freed after it."""

    def __init__(self, table):
        self.connection = duckdb.connect(config={"threads": 1})
        self.connection.register("given", table)

    def __getitem__(self, name):
        return self.connection.sql(f'select "{name}" from given').to_arrow_table()[name]


PRODUCERS = {
    "pandas CSV": lambda t: pd.read_csv(csv(t), dtype_backend="numpy_nullable"),
    "pandas Parquet": lambda t: pd.read_parquet(parquet(t)),
    "pandas Parquet on Arrow": lambda t: pd.read_parquet(parquet(t), dtype_backend="pyarrow"),
    "pandas IPC": lambda t: pd.read_feather(ipc(t), dtype_backend="numpy_nullable"),
    "pandas concat": lambda t: pd.concat(map(to_pandas, thirds(t))),
    "pandas slice": lambda t: to_pandas(doubled(t)).iloc[1::2],
    "pandas filter": lambda t: (frame := to_pandas(doubled(t)))[frame[ROW] % 2 == 1],
    "pandas join": lambda t: to_pandas(row_numbers(t)).merge(to_pandas(numbered(t))[::-1], "left"),
    "Polars CSV": lambda t: pl.read_csv(csv(t), schema=to_polars(numbered(t)).schema),
    "Polars Parquet": lambda t: pl.read_parquet(parquet(t)),
    "Polars IPC": lambda t: pl.read_ipc(ipc(t)),
    "Polars concat": lambda t: pl.concat(map(to_polars, thirds(t)), rechunk=False),
    "Polars slice": lambda t: pl.concat([to_polars(t)] * 3, rechunk=True)[len(t) : 2 * len(t)],
    "Polars filter": lambda t: pl.concat(map(to_polars, thirds(doubled(t)))).filter(
        pl.col(ROW) % 2 == 1
    ),
    "Polars join": lambda t: to_polars(row_numbers(t)).join(
        to_polars(numbered(t)).reverse(), ROW, "left", maintain_order="left"
    ),
    "Arrow CSV": arrow_csv,
    "Arrow Parquet": lambda t: pyarrow.parquet.read_table(parquet(t)),
    "Arrow IPC": lambda t: pa.ipc.open_file(ipc(t)).read_all(),
    "Arrow concat and slice": lambda t: pa.concat_tables([t, *thirds(t), t]).slice(len(t), len(t)),
    "Arrow filter": lambda t: doubled(t).filter(np.arange(2 * len(t)) % 2 == 1),
    "Arrow join": lambda t: row_numbers(t).join(numbered(t), ROW).sort_by(ROW),
    "DuckDB": Query,
    "narwhals": lambda t: narwhals.from_native(pl.concat(map(to_polars, thirds(t)))),
}
