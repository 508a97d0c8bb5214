"""Sorting mapped files in bounded memory, by cutting a job into jobs that fit.

Many rows are cut into slabs of whole rows. One long row is spread over buckets in its own targets,
and then each bucket is copied out and sorted back into its place.
"""

import math
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

from kvsort._files.mappings import is_mapped, reserve
from kvsort._files.memory import Job, sort_in_memory
from kvsort._files.spread import Bucket, spread
from kvsort._host.threads import run_ranges
from kvsort._jit.thread_counts import threads_for
from kvsort._keys.options import thread_limit

# The manual promises 256 MB. The rest is left for threads, and for what the allocator holds back.
# Less would mean more buckets, and so shorter runs.
WORKING_BYTES = 176 << 20
assert WORKING_BYTES < 1 << 32, "positions within a stretch have 32 bits"
# Each thread adds up to 4 MB of scratch, and this many already keep memory and disks busy.
MAX_THREADS = 16
# The most that a sort takes for each key besides its arrays: labels, moves, positions and a native
# copy. Compound keys are also packed, and rearranged between rounds.
SCRATCH_PER_KEY = 24
SCRATCH_PER_COLUMN = 48
# Buckets are planned this much smaller than what fits. One that still does not is spread again,
# from a temporary file.
BUCKET_SLACK = 2.5
# Progress is counted in keys, each of which is counted, spread and sorted.
PASSES = 3

Progress = Callable[[int], object]


def ignore_progress(keys: int) -> None:
    """For callers that show none."""


def _temporary_like(array: np.ndarray) -> np.ndarray:
    """Its file has no name, so the system frees it with the array, even after a crash."""
    if not array.nbytes:
        return np.empty_like(array)
    with tempfile.TemporaryFile() as file:
        reserve(file, array.nbytes)
        return np.asarray(np.memmap(file, array.dtype, "w+", shape=array.shape))


def flattened(array: np.ndarray, ndim: int) -> np.ndarray:
    """The array with its first `ndim` dimensions made one."""
    needs_copy = ndim > 1 and not array.flags.c_contiguous
    if needs_copy and is_mapped(array) and array.nbytes > WORKING_BYTES // 16:
        array, given = _temporary_like(array), array
        array[...] = given
    return array.reshape(math.prod(array.shape[:ndim]), *array.shape[ndim:])


def _widths(job: Job) -> list[int]:
    """The bytes that each source, and the positions, have for a key."""
    arrays = job.sources + job.targets if job.positions else job.sources
    return [array.nbytes // job.sources[0].size for array in arrays]


def _capacity(job: Job) -> int:
    """How many keys fit in memory, with each array copied on the way in and on the way out."""
    scratch = SCRATCH_PER_KEY + SCRATCH_PER_COLUMN * (len(job.order.descending) - 1)
    return max(WORKING_BYTES // (2 * sum(_widths(job)) + scratch), 1)


def _cut(job: Job, index: Any, axis: int) -> Job:
    sources, targets = ([array[index] for array in each] for each in (job.sources, job.targets))
    return job._replace(sources=sources, targets=targets, axis=axis)


def _sort_slabs(job: Job, progress: Progress) -> None:
    keys = job.sources[0]
    others = (axis for axis in range(keys.ndim) if axis != job.axis)
    outer = max(others, key=lambda axis: abs(keys.strides[axis]))
    step, before = _capacity(job) * keys.shape[outer] // keys.size, (slice(None),) * outer
    for first in range(0, keys.shape[outer], step or 1):
        if step:
            sort_files(_cut(job, (*before, slice(first, first + step)), job.axis), progress)
        else:
            sort_files(_cut(job, (*before, first), job.axis - (outer < job.axis)), progress)


def _copy_range(start: int, stop: int, source: np.ndarray, target: np.ndarray) -> None:
    target[start:stop] = source[start:stop]


def _sort_bucket(job: Job, places: list[np.ndarray], bucket: Bucket) -> None:
    order, parts = job.order, [array[bucket.places] for array in places]
    size, columns = len(parts[0]), len(order.descending)
    if size < 2 or (bucket.tied and columns == 1):
        return
    if bucket.tied:  # The other columns decide, and the first only follows them.
        order = order._replace(descending=order.descending[1:])
        parts.insert(columns - 1, parts.pop(0))
    fits, threads = size <= _capacity(job), threads_for(size, thread_limit(order.threads))
    spares = [np.empty(p.shape, p.dtype) if fits else _temporary_like(p) for p in parts]
    # Keys that only serve to order the positions need not be written back.
    unwanted = columns if job.positions else 0
    for part, spare in zip(parts[unwanted:], spares[unwanted:], strict=True):
        run_ranges(_copy_range, size, threads, (part, spare))
    sources, targets = parts[:unwanted] + spares[unwanted:], spares[:unwanted] + parts[unwanted:]
    sort_files(Job(order, sources, targets), ignore_progress)


def _sort_row(job: Job, progress: Progress) -> None:
    # Positions leave no room for the keys that they are to be sorted by.
    places = [*map(_temporary_like, job.sources), *job.targets] if job.positions else job.targets
    # A stretch has its grouped items, up to two copies of the source, two labels and an index.
    stretch = max(WORKING_BYTES // (3 * max(_widths(job)) + 8), 1)
    bucket_length = math.ceil(_capacity(job) / BUCKET_SLACK)
    for bucket in spread(job.order, job.sources, places, stretch, bucket_length, progress):
        _sort_bucket(job, places, bucket)
        progress(bucket.places.stop - bucket.places.start)


def sort_files(job: Job, progress: Progress) -> None:
    keys, threads = job.sources[0], min(thread_limit(job.order.threads), MAX_THREADS)
    job = job._replace(order=job.order._replace(threads=threads))
    if keys.size <= _capacity(job):
        sort_in_memory(job)
        progress(PASSES * keys.size)
    elif keys.ndim > 1:
        _sort_slabs(job, progress)
    else:
        _sort_row(job, progress)
