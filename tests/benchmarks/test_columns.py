"""Linear work on text, dictionaries and nulls, beside each peer on the same container."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_array_equal

import kvsort
from tests.benchmarks.test_text import words

TABLE = "Linear work on real columns"
N = 2_000_000


def vocabulary(rng, count):
    """Real words, and after those run out, identifiers."""
    real = rng.permutation(sorted(set(words(rng))))[: min(count, 20_000)].tolist()
    return real + [f"id{number:09}" for number in rng.choice(10**9, count - len(real), False)]


def text(rng, count, size=N):
    return pa.array(vocabulary(rng, count)).take(rng.integers(0, count, size))


def set_peers(column, members):
    series, listed = pl.Series(column), pl.Series(members).implode()
    frame, items = column.to_pandas(), members.to_pylist()
    return {
        "Arrow": lambda: pc.is_in(column, members),
        "Polars": lambda: series.is_in(listed),
        "pandas": lambda: frame.isin(items),
    }


def unique_peers(column):
    return {
        "Arrow": column.unique,
        "Polars": pl.Series(column).unique,
        "pandas": column.to_pandas().unique,
    }


@pytest.mark.parametrize(("values", "count"), [(100, 5), (200_000, 100_000)])
@pytest.mark.parametrize("holder", ["Arrow", "Polars", "a dictionary", "`U`", "Python's strings"])
def test_isin_of_text(race, rng, holder, values, count):
    column = text(rng, values)
    members = column.unique()[:count]
    expected, target = pc.is_in(column, members), 1.2
    if holder == "a dictionary":
        keys, sought, target = column.dictionary_encode(), members, 1.5
        peers = set_peers(keys, members)
    elif holder in ("Arrow", "Polars"):
        keys, sought = (column, members) if holder == "Arrow" else map(pl.Series, (column, members))
        peers = set_peers(column, members)
    else:
        dtype = "U" if holder == "`U`" else object
        keys, sought = (np.array(each.to_pylist(), dtype) for each in (column, members))
        peers = {"pandas": lambda: pd.Series(keys, dtype=object, copy=False).isin(sought)}
        if count < 100:  # Among many, it takes from seconds to hours.
            peers["NumPy"] = lambda: np.isin(keys, sought)
    assert_array_equal(kvsort.isin(keys, sought), expected)
    case = f"`isin`, 2M strings in {holder} among {count:,}"
    race(TABLE, case, lambda: kvsort.isin(keys, sought), peers, target=target, rounds=5)


@pytest.mark.parametrize("values", [100, 40_000])
@pytest.mark.parametrize("holder", ["Arrow", "a dictionary"])
def test_unique_text(race, rng, holder, values):
    column = text(rng, values)
    keys = column if holder == "Arrow" else column.dictionary_encode()
    assert kvsort.unique(keys).to_pylist() == sorted(column.unique().to_pylist())
    case, target = (
        f"`unique`, 2M strings in {holder}, {values:,} values",
        1.2 if holder == "Arrow" else 1.5,
    )
    race(TABLE, case, lambda: kvsort.unique(keys), unique_peers(keys), target=target)


def test_top_strings(race, rng):
    column = text(rng, 200_000, 1_000_000)
    series = pl.Series(column)
    peers = {"Arrow": lambda: pc.top_k_unstable(column, 10), "Polars": lambda: series.top_k(10)}
    assert kvsort.top_k(column, 10).values == column.take(peers["Arrow"]())
    race(TABLE, "`top_k`, 10 of 1M strings", lambda: kvsort.top_k(column, 10), peers, target=1)


@pytest.mark.parametrize("name", ["nanmedian", "top_k", "isin"])
def test_integers_with_nulls(race, rng, name):
    values = rng.integers(0, 10**6, 2 * N)
    column, members = pa.array(values, mask=rng.random(2 * N) < 0.01), values[:12].copy()
    series, listed = pl.Series(column), pl.Series(members).implode()
    arguments, peer = {
        "nanmedian": ((), series.median),
        "top_k": ((10,), lambda: series.top_k(10)),
        "isin": ((members,), lambda: series.is_in(listed)),
    }[name]

    def job(keys):
        return lambda: getattr(kvsort, name)(keys, *arguments)

    found, expected = job(column)(), peer()
    if name == "top_k":
        found, expected = found.values, expected.sort(descending=True)
    assert_array_equal(found, expected.fill_null(False) if name == "isin" else expected)
    peers = {"Polars": peer}
    if (
        name != "nanmedian"
    ):  # Arrow's median is approximate, and its quantile no quicker than Polars'.
        peers["Arrow"] = (
            (lambda: pc.top_k_unstable(column, 10))
            if name == "top_k"
            else lambda: pc.is_in(column, pa.array(members))
        )
    case = f"`{name}`, 4M int64 with 1% nulls"
    race(TABLE, case, job(column), peers, target=1.2, shown={"without nulls": job(values)})


@pytest.mark.parametrize("holder", ["Arrow", "Polars"])
def test_one_search_in_text(race, rng, holder):
    column = text(rng, 200_000, 1_000_000).sort()
    series, query, calls = pl.Series(column), column[777_777].as_py(), 200
    keys = column if holder == "Arrow" else series
    assert kvsort.searchsorted(keys, query) == series.search_sorted(query, "left")
    peers = {"Polars": lambda: [series.search_sorted(query, "left") for _ in range(calls)]}
    case = f"one `searchsorted` in 1M strings of {holder}"
    race(
        TABLE,
        case,
        lambda: [kvsort.searchsorted(keys, query) for _ in range(calls)],
        peers,
        target=0.5,
        calls=calls,
    )


@pytest.mark.parametrize("layout", ["lists of views", "run ends"])
def test_rows_that_arrow_cannot_take(race, rng, layout):
    keys, strings = rng.random(N // 2), text(rng, 1000, N)
    if layout == "run ends":
        rows = pc.run_end_encode(pa.array(np.arange(N // 2) // 7))
    else:
        rows = pa.ListArray.from_arrays(np.arange(0, N + 1, 2), strings.cast(pa.string_view()))
    table = pa.table({"key": keys, "rows": rows})

    def decoded():
        plain = (
            pc.run_end_decode(rows) if layout == "run ends" else rows.cast(pa.list_(pa.string()))
        )
        return table.set_column(1, "rows", plain)

    frame = pl.DataFrame(decoded())
    peers = {
        "Polars": lambda: frame.sort("key", maintain_order=True),
        "Arrow, decoding first": lambda: decoded().sort_by("key"),
    }
    assert (
        kvsort.sort_table(table, "key")["rows"][:999].to_pylist()
        == peers["Polars"]()["rows"][:999].to_list()
    )
    case = f"`sort_table`, 1M Arrow rows with {layout}"
    race(TABLE, case, lambda: kvsort.sort_table(table, "key"), peers, target=0.7, rounds=3)
