"""Input patterns for the tests and the benchmarks. Each takes a generator, a size and a dtype."""

import numpy as np


def any_bits(rng, n, dtype):
    """Every bit pattern alike: for floats, NaN payloads and subnormals too."""
    return rng.integers(0, 256, n * np.dtype(dtype).itemsize, np.uint8).view(dtype)


def random(rng, n, dtype):
    """Normally distributed floats, or integers over their whole range."""
    if np.dtype(dtype).kind in "iumM":
        return any_bits(rng, n, dtype)
    return rng.standard_normal(n).astype(dtype)


def ascending(rng, n, dtype):
    return np.sort(random(rng, n, dtype))


def descending(rng, n, dtype):
    return ascending(rng, n, dtype)[::-1].copy()


def constant(rng, n, dtype):
    return np.repeat(random(rng, 1, dtype), n)


def sorted_runs(rng, n, dtype, runs=4):
    return np.concatenate([np.sort(run) for run in np.array_split(random(rng, n, dtype), runs)])


def two_sorted_runs(rng, n, dtype):
    return sorted_runs(rng, n, dtype, 2)


def rotated(rng, n, dtype):
    """Two sorted runs that do not interleave, as in a ring buffer."""
    return np.roll(ascending(rng, n, dtype), n // 3)


def pipe_organ(rng, n, dtype):
    return np.concatenate([ascending(rng, n // 2, dtype), descending(rng, n - n // 2, dtype)])


def random_tail(rng, n, dtype, share=0.01):
    tail = int(n * share)
    return np.concatenate([ascending(rng, n - tail, dtype), random(rng, tail, dtype)])


def short_random_tail(rng, n, dtype):
    return random_tail(rng, n, dtype, 0.0001)


def displaced(rng, n, dtype):
    """Sorted, and then 1% of the keys shuffled among themselves."""
    keys, places = ascending(rng, n, dtype), rng.choice(n, n // 100, replace=False)
    keys[places] = keys[rng.permutation(places)]
    return keys


def few_swaps(rng, n, dtype):
    keys, places = ascending(rng, n, dtype), rng.choice(n, min(n, 10), replace=False)
    keys[places] = keys[places[::-1]]
    return keys


def random_front(rng, n, dtype):
    return np.roll(random_tail(rng, n, dtype), n // 100)


def locally_displaced(rng, n, dtype):
    """A log in which 1% of the entries arrive up to 100 places late."""
    late = (rng.random(n) < 0.01) * rng.integers(1, 100, n)
    return ascending(rng, n, dtype)[np.argsort(np.arange(n) + late, kind="stable")]


def few_values(rng, n, dtype):
    return rng.choice(random(rng, 16, dtype), n)


def some_duplicates(rng, n, dtype):
    """Ids of which a tenth occur again."""
    keys = random(rng, n, dtype)
    keys[: n // 10] = keys[n - n // 10 :]
    return rng.permutation(keys)


def zipf(rng, n, dtype):
    return (rng.zipf(1.2, n) % 2**31).astype(dtype)


def half_zeros(rng, n, dtype):
    keys = random(rng, n, dtype)
    keys[rng.random(n) < 0.5] = 0
    return keys


def dominant_value(rng, n, dtype):
    keys = random(rng, n, dtype)
    keys[rng.random(n) < 0.95] = keys[:1]
    return keys


def some_nan(rng, n, dtype):
    keys = random(rng, n, dtype)
    if keys.dtype.kind == "f":
        keys[rng.random(n) < 0.3] = np.nan
    return keys


def _from_bits(bits, dtype):
    return bits.astype(f"u{np.dtype(dtype).itemsize}").view(dtype)


def _centres(rng, count, dtype):
    return random(rng, count, dtype).view(f"u{np.dtype(dtype).itemsize}").astype(np.uint64)


def timestamps_with_outlier(rng, n, dtype):
    """A day's worth of nanoseconds, or of seconds in 32 bits, and one zero."""
    scale = 10**9 if np.dtype(dtype).itemsize == 8 else 1
    keys = rng.integers(1_700_000_000 * scale, 1_700_086_400 * scale, n).astype(dtype)
    keys[n // 2 : n // 2 + 1] = 0
    return keys


def tight_clusters(rng, n, dtype, clusters=20):
    """Clusters whose members differ only in their lowest third of bits."""
    spread = 1 << (8 * np.dtype(dtype).itemsize // 3)
    centres = rng.choice(_centres(rng, clusters, dtype), n)
    return _from_bits(centres ^ rng.integers(0, spread, n, np.uint64), dtype)


def wide_magnitudes(rng, n, dtype):
    """Every exponent alike, for integers too."""
    keys = any_bits(rng, n, dtype)
    if keys.dtype.kind == "f":
        return np.where(np.isfinite(keys), keys, 1)
    return keys >> rng.integers(0, 8 * keys.itemsize, n).astype(dtype)


def _near_ties(rng, n, dtype, sizes, shift=0):
    count = n // min(sizes) + 1
    centres = np.repeat(_centres(rng, count, dtype), rng.choice(sizes, count))[:n]
    return _from_bits(rng.permutation(centres ^ rng.integers(0, 64, n, np.uint64) << shift), dtype)


def _hidden_bit(dtype):
    return 25 if np.dtype(dtype).itemsize == 8 else 0


def near_pairs(rng, n, dtype):
    """Against our design: each key has a twin that differs only in bits that a word leaves out."""
    return _near_ties(rng, n, dtype, [2])


def near_groups(rng, n, dtype):
    """The same in groups of unpredictable size."""
    return _near_ties(rng, n, dtype, range(2, 7))


def hidden_groups(rng, n, dtype):
    """Groups that differ in bits which a word holds, but which its leading digits do not reach."""
    return _near_ties(rng, n, dtype, range(2, 17), _hidden_bit(dtype))


def hidden_crowds(rng, n, dtype):
    """The same in groups just too large for the smallest sorts, so that they are mostly padding."""
    return _near_ties(rng, n, dtype, [17, 18, 19, 65], _hidden_bit(dtype))


def nested_clusters(rng, n, dtype):
    """Against our design: every byte takes few values, so each step settles little."""
    size = np.dtype(dtype).itemsize
    choices = max(2, round(n ** (1 / size)))
    palette = rng.integers(0, 120, (size, choices), np.uint8)
    return palette[np.arange(size), rng.integers(0, choices, (n, size))].view(dtype).reshape(n)


PRESORTED = [
    ascending,
    descending,
    constant,
    two_sorted_runs,
    sorted_runs,
    rotated,
    pipe_organ,
    short_random_tail,
    random_tail,
    random_front,
    few_swaps,
    displaced,
    locally_displaced,
]
SKEWED = [
    few_values,
    some_duplicates,
    zipf,
    half_zeros,
    dominant_value,
    some_nan,
    timestamps_with_outlier,
    tight_clusters,
    wide_magnitudes,
]
HOSTILE = [near_pairs, near_groups, hidden_groups, hidden_crowds, nested_clusters]
ALL = [random, any_bits, *PRESORTED, *SKEWED, *HOSTILE]
