"""How many threads a job is worth."""

from kvsort._jit.declare import driver

# Waking a thread takes about as long as sorting a third of this many keys.
MIN_KEYS_PER_THREAD = 1 << 15
# With fewer, one row's sort is nearly done by the time that a thread has woken.
MIN_KEYS_PER_THREAD_IN_ROW = 20_000
# With this many jobs each, threads that take whole jobs finish close together. With fewer, they
# share each job instead.
MIN_JOBS_PER_THREAD = 4
# Spare chunks let a thread that started late catch up, but each adds a line of counters to sum.
CHUNKS_PER_THREAD = 4


@driver
def threads_for(key_count: int, threads: int) -> int:
    return 1 if threads == 1 else max(1, min(threads, key_count // MIN_KEYS_PER_THREAD))


@driver
def threads_in_row(length: int, threads: int) -> int:
    return max(1, min(threads, length // MIN_KEYS_PER_THREAD_IN_ROW))


@driver
def share_threads(jobs: int, threads: int) -> tuple[int, int]:
    """The threads that take whole jobs, and those that share each job."""
    return (threads, 1) if jobs >= MIN_JOBS_PER_THREAD * threads else (1, threads)
