"""Operations, each with an oracle in plain Python. A new one joins the matrix by a line here.

An oracle sees only *levels*: each key's place among its kind's keys, or `NULL`, which is above all.
A call gets a `Case`, and gives its results as lists, with keys turned back into levels.
"""

import bisect
import collections
import math
from fractions import Fraction

import numpy as np

import kvsort
from tests.test_kvsort.matrix.kinds import plain, scalars_of
from tests.test_kvsort.matrix.results import check_floats, check_keys

NULL = 99
NAN = "NaN"  # So that lists of results compare equal.
WINDOW = 5


class Case:
    def __init__(self, kind, container, levels, threads=None):
        self.kind, self.container, self.levels, self.threads = kind, container, levels, threads
        self.level_of = {plain(key): level for level, key in enumerate(kind.keys)} | {None: NULL}
        self.by = np.arange(len(levels)) % 3

    def column(self, levels=None):
        """A new one each time, since a stream can be read only once."""
        levels = np.array(self.levels if levels is None else levels, np.int64)
        return self.container(self.kind, np.where(levels == NULL, -1, levels))

    def run(self, name, *arguments, **options):
        return getattr(kvsort, name)(self.column(), *arguments, threads=self.threads, **options)

    def levels_in(self, keys):
        """Of a long result, only some, since this takes microseconds for each."""
        scalars = scalars_of(keys)
        return [self.level_of[plain(scalars[i])] for i in some(range(len(keys)))]

    def read(self, keys):
        """The levels of keys that must have come back in their own library."""
        levels = self.levels_in(keys)
        check_keys(keys, self.column(), NULL in levels)
        return levels

    def picked(self, keys):
        assert isinstance(keys, np.ndarray)
        return self.levels_in(keys)

    def floats(self, name, *arguments, **options):
        """Ranks or moving statistics, as an array."""
        return check_floats(self.run(name, *arguments, **options), self.column())


def some(items):
    return list(items[:: len(items) // 300 + 1])


def floats(array):
    return [NAN if math.isnan(x) else x for x in np.asarray(array, float).ravel().tolist()]


def order(levels, descending=False):
    """With nulls last."""
    return sorted(
        range(len(levels)),
        key=lambda i: (levels[i] == NULL, -levels[i] if descending else levels[i]),
    )


def ranks(levels):
    in_order = sorted(levels)
    each = {
        x: (bisect.bisect_left(in_order, x) + bisect.bisect(in_order, x) + 1) / 2
        for x in set(levels)
    }
    return [NAN if level == NULL else each[level] for level in levels]


def distinct(levels):
    counts = collections.Counter(levels)
    keys = sorted(counts)
    return keys, [*map(levels.index, keys)], [*map(keys.index, levels)], [*map(counts.get, keys)]


def lower_median(levels):
    present = sorted(level for level in levels if level != NULL)
    return present[(len(present) - 1) // 2] if present else NULL


def by_thirds(oracle, levels):
    return [oracle(levels[start::3]) for start in range(min(len(levels), 3))]


def windows(levels):
    return [levels[max(end - WINDOW, 0) : end] for end in range(1, min(len(levels), 400) + 1)]


def exact_median(case, levels):
    """Of the keys that are present, as `plain` has them."""
    present = sorted(level for level in levels if level != NULL)
    if not present:
        return None
    low, high = (plain(case.kind.keys[present[(len(present) - step) // 2]]) for step in (1, 0))
    if math.inf in (abs(low), abs(high)):
        return None if low == -high else low + high
    return (Fraction(low) + Fraction(high)) / 2


def is_median(case, found, levels):
    expected, found = exact_median(case, levels), plain(found)
    if expected is None or found is None or math.isinf(expected):
        return found == expected
    tick = 86_400e6 if case.kind.numpy == "M8[D]" else 1 if case.kind.family == "time" else 1e-44
    # A moving window holds its integers as float64.
    largest = max(abs(plain(case.kind.keys[level])) for level in set(levels) - {NULL})
    lost = largest / 2**53 if len(levels) <= WINDOW and isinstance(largest, int) else 0
    return abs(Fraction(found) - expected) <= max(tick, lost, abs(expected) / 2**23)


def sought(case):
    return [*range(len(case.kind.keys)), *([NULL] if NULL in case.levels else [])]


def search(case, side, descending):
    keys = case.column([case.levels[i] for i in order(case.levels, descending)])
    options = {"descending": descending, "threads": case.threads}
    return kvsort.searchsorted(keys, case.column(sought(case)), side, **options).tolist()


def places(case, side, descending):
    def key(level):
        return level == NULL, -level if descending else level

    keys = sorted(map(key, case.levels))
    return [getattr(bisect, f"bisect_{side}")(keys, key(level)) for level in sought(case)]


def nulls_first(level):
    return level != NULL, level


def first_of_thirds(levels, k):
    each = by_thirds(lambda own: order(own, True)[:k], levels)
    return [3 * i + start for start, found in enumerate(each) for i in found]


def interleaved(parts, length):
    return [parts[i % 3][i // 3] for i in range(length)]


# Each is a call and its oracle. Both take a `Case`.
OPERATIONS = {
    "sort": (lambda c: c.read(c.run("sort")), lambda c: some(sorted(c.levels))),
    "argsort": (lambda c: c.run("argsort").tolist(), lambda c: order(c.levels)),
    "argsort down": (
        lambda c: c.run("argsort", descending=True).tolist(),
        lambda c: order(c.levels, True),
    ),
    "argsort down, nulls first": (
        lambda c: c.run("argsort", descending=True, ordering="total").tolist(),
        lambda c: sorted(range(len(c.levels)), key=lambda i: -c.levels[i]),
    ),
    "sort_by_key": (
        lambda c: c.run("sort_by_key", np.arange(len(c.levels)))[1].tolist(),
        lambda c: order(c.levels),
    ),
    "sort_by_key as values": (
        lambda c: c.read(kvsort.sort_by_key(-np.arange(len(c.levels)), c.column())[1]),
        lambda c: some(c.levels[::-1]),
    ),
    "sort_table": (
        lambda c: c.read(kvsort.sort_table({"k": c.column()}, "k")["k"]),
        lambda c: some(sorted(c.levels)),
    ),
    "lexsort": (
        lambda c: kvsort.lexsort((c.column(), c.by), threads=c.threads).tolist(),
        lambda c: sorted(order(c.levels), key=lambda i: i % 3),
    ),
    "argsort_table": (
        lambda c: kvsort.argsort_table({"k": c.column()}, "k", nulls="first").tolist(),
        lambda c: sorted(order(c.levels), key=lambda i: c.levels[i] != NULL),
    ),
    "top_k": (
        lambda c: (c.read((top := c.run("top_k", 3)).values), top.indices.tolist()),
        lambda c: ([c.levels[i] for i in order(c.levels, True)[:3]], order(c.levels, True)[:3]),
    ),
    "top_k smallest": (
        lambda c: c.run("top_k", 3, mode="smallest").indices.tolist(),
        lambda c: order(c.levels)[:3],
    ),
    "top_k by": (
        lambda c: c.run("top_k", 2, by=c.by).indices.tolist(),
        lambda c: first_of_thirds(c.levels, 2),
    ),
    "rank": (lambda c: floats(c.floats("rank")), lambda c: ranks(c.levels)),
    "rank in percent": (
        lambda c: floats(c.floats("rank", pct=True)),
        lambda c: [
            NAN if rank == NAN else rank / ranked
            for ranked in [len(c.levels) - c.levels.count(NULL)]
            for rank in ranks(c.levels)
        ],
    ),
    "rank by": (
        lambda c: floats(c.floats("rank", by=c.by)),
        lambda c: interleaved(by_thirds(ranks, c.levels), len(c.levels)),
    ),
    "partition": (lambda c: c.read(c.run("partition", 2)[2:3]), lambda c: sorted(c.levels)[2:3]),
    "argpartition": (lambda c: c.run("argpartition", -2)[-2], lambda c: order(c.levels)[-2]),
    "unique": (
        lambda c: (
            c.read((found := c.run("unique", True, True, True))[0]),
            *(each.tolist() for each in found[1:]),
        ),
        lambda c: distinct(c.levels),
    ),
    "factorize": (
        lambda c: (c.read((found := c.run("factorize")).keys), found.inverse.tolist()),
        lambda c: distinct(c.levels)[::2],
    ),
    "group": (
        lambda c: (
            c.read((found := c.run("group")).keys),
            np.diff(found.offsets).tolist(),
            found.indices.tolist(),
        ),
        lambda c: (*distinct(c.levels)[::3], order(c.levels)),
    ),
    "as labels": (
        lambda c: (
            c.read((found := kvsort.quantile(np.arange(len(c.levels)), 0, by=c.column())).keys),
            found.values.tolist(),
        ),
        lambda c: distinct(c.levels)[:2],
    ),
    "isin": (
        lambda c: c.run("isin", c.column(sought(c)[::-2])).tolist(),
        lambda c: [
            level != NULL and level in wanted for wanted in [sought(c)[::-2]] for level in c.levels
        ],
    ),
    "searchsorted": (lambda c: search(c, "left", False), lambda c: places(c, "left", False)),
    "searchsorted down": (lambda c: search(c, "right", True), lambda c: places(c, "right", True)),
    "searchsorted with nulls first": (
        lambda c: kvsort.searchsorted(
            c.column(sorted(c.levels, key=nulls_first)), c.column(sought(c)), "right"
        ).tolist(),
        lambda c: [sum(nulls_first(x) <= nulls_first(y) for x in c.levels) for y in sought(c)],
    ),
    "quantile": (
        lambda c: c.picked(c.run("quantile", [0.5], method="lower")),
        lambda c: [lower_median(c.levels)],
    ),
    "nanquantile by": (
        lambda c: c.picked(c.run("nanquantile", 0.5, method="lower", by=c.by).values),
        lambda c: by_thirds(lower_median, c.levels),
    ),
    "weighted nanquantile": (
        lambda c: c.picked(
            c.run("nanquantile", [0.5], method="inverted_cdf", weights=np.ones(len(c.levels)))
        ),
        lambda c: [lower_median(c.levels)],
    ),
    "median": (
        lambda c: is_median(c, c.run("median"), c.levels),
        lambda c: True,
    ),
    "nanmedian": (lambda c: is_median(c, c.run("nanmedian"), c.levels), lambda c: True),
    "rolling_median": (
        lambda c: all(
            map(
                is_median,
                [c] * 400,
                c.floats("rolling_median", WINDOW, min_count=1),
                windows(c.levels),
            )
        ),
        lambda c: True,
    ),
    "rolling_quantile": (
        lambda c: floats(
            c.floats("rolling_quantile", WINDOW, 0.5, method="lower", min_count=1)[:400]
        ),
        lambda c: [
            NAN if level == NULL else float(c.kind.keys[level])
            for level in map(lower_median, windows(c.levels))
        ],
    ),
    "rolling_rank": (
        lambda c: floats(c.floats("rolling_rank", WINDOW, min_count=1)[:400]),
        lambda c: [ranks(window)[-1] for window in windows(c.levels)],
    ),
}
