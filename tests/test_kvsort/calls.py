"""Every operation, as a call on keys of one or two dimensions. A new one joins by one line.

`host/test_many_cpus.py` makes each call as if on many CPUs, and `install/test_build.py` checks that
none of them compiles anything after an install. A label begins with its public function's name.
"""

import numpy as np

import kvsort


def flat(keys):
    return keys.reshape(-1)


def some(keys, count):
    return flat(keys)[:: max(keys.size // count, 1)].copy()


def offsets(keys):
    """Segments whose lengths grow from none to half of the keys."""
    return np.append(0, np.geomspace(0.5, keys.size, 24).round().astype(int))


def places(keys):
    return np.arange(keys.size, dtype=np.int32).reshape(keys.shape)


def weights(keys):
    return {"weights": np.arange(len(keys)) % 3 + 1.0, "method": "inverted_cdf"}


def labels(keys, count=100):
    """One for each place along the first axis."""
    return np.arange(len(keys)) * 7919 % count


def table(keys):
    return {"a": flat(keys), "b": flat(keys)[::-1]}


OPERATIONS = {
    "argpartition": lambda k: np.take_along_axis(k, kvsort.argpartition(k, 1, 0), 0)[1],
    "argsort": lambda k: kvsort.argsort(k, 0),
    "argsort of rows, int32": lambda k: kvsort.argsort(k, index_dtype=np.int32, descending=True),
    "argsort of segments": lambda k: kvsort.argsort(flat(k), offsets=offsets(k)),
    "argsort_table": lambda k: kvsort.argsort_table(table(k), ["a", "b"], index_dtype=np.int32),
    "factorize": lambda k: kvsort.factorize(flat(k)),
    "factorize, int32": lambda k: kvsort.factorize(flat(k), index_dtype=np.int32),
    "group": lambda k: kvsort.group(flat(k)),
    "group, int32": lambda k: kvsort.group(flat(k), index_dtype=np.int32),
    "isin": lambda k: kvsort.isin(k, some(k, 9)),
    "isin among many": lambda k: kvsort.isin(k, flat(k)[::2]),
    "lexsort": lambda k: kvsort.lexsort((k, k[::-1], k)),
    "lexsort, int32": lambda k: kvsort.lexsort((k,) * 3, index_dtype=np.int32),
    "median": lambda k: kvsort.median(k, 0),
    "median by labels": lambda k: kvsort.median(k, 0, by=labels(k)),
    "median of segments": lambda k: kvsort.median(flat(k), offsets=offsets(k)),
    "nanmedian": lambda k: kvsort.nanmedian(k, -1),
    "nanquantile": lambda k: kvsort.nanquantile(k, [0.01, 0.5], 0),
    "partition at one place": lambda k: kvsort.partition(k, len(k) // 2, 0),
    "partition": lambda k: kvsort.partition(k, [1, len(k) // 2], 0)[[1, len(k) // 2]],
    "quantile": lambda k: kvsort.quantile(k, np.linspace(0, 1, 11), -1),
    "quantile with weights": lambda k: kvsort.quantile(k, [0.2, 0.7], 0, **weights(k)),
    "rank": lambda k: kvsort.rank(k),
    "rank by labels": lambda k: kvsort.rank(k, 0, by=labels(k, 9999)),
    "rank of segments": lambda k: kvsort.rank(flat(k), offsets=offsets(k), method="dense"),
    "rolling_median": lambda k: kvsort.rolling_median(k, 5, 0),
    "rolling_median on times": lambda k: kvsort.rolling_median(
        k, 9, 0, on=labels(k, 9999), by=labels(k, 3)
    ),
    "rolling_quantile of several": lambda k: kvsort.rolling_quantile(
        k, 99, [0.1, 0.9], 0, on=labels(k) / 2
    ),
    "rolling_quantile": lambda k: kvsort.rolling_quantile(k, 101, 0.3, min_count=1),
    "rolling_rank": lambda k: kvsort.rolling_rank(k, 21, 0, by=labels(k, 3)),
    "searchsorted": lambda k: kvsort.searchsorted(kvsort.sort(some(k, 9999)), k),
    "sort": lambda k: kvsort.sort(k, 0),
    "sort of repeats": lambda k: kvsort.sort(np.resize(some(k, 50), k.size), ordering="numpy"),
    "sort of rows": lambda k: kvsort.sort(k, ordering="numpy"),
    "sort_by_key": lambda k: kvsort.sort_by_key(k, places(k)),
    "sort_by_key, two payloads": lambda k: kvsort.sort_by_key(k, (k, places(k).astype("u1")), 0),
    "sort_table": lambda k: [*kvsort.sort_table(table(k), ["b", "a"]).values()],
    "top_k": lambda k: kvsort.top_k(k, 2, 0),
    "top_k by labels": lambda k: kvsort.top_k(flat(k), 2, by=labels(flat(k))),
    "top_k of many, int32": lambda k: kvsort.top_k(k, k.shape[-1] // 9, index_dtype=np.int32),
    "top_k of segments": lambda k: kvsort.top_k(flat(k), 3, offsets=offsets(k)),
    "unique": lambda k: kvsort.unique(k),
    "unique with all results": lambda k: kvsort.unique(k, True, True, True),
}
