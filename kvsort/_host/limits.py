"""What a container or `ulimit` allows this process. Only Linux reports these."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

if sys.platform == "linux":
    import resource

_OWN_CGROUP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

# A thread's stack is as large as `ulimit -s` says. Where that is unlimited, it is at most this.
_USUAL_STACK_BYTES = 8 << 20
# glibc reserves this much address space for each thread that allocates, and never returns it.
_ARENA_BYTES = 64 << 20
# The most scratch that a kernel takes on each thread, which the allocator then keeps for it.
_SCRATCH_BYTES = 4 << 20
# Under a memory limit, helpers may cost one part in this many of the room that is left. They are
# kept for good, and slower calls are better than a `MemoryError` in the caller's next array.
_PARTS_OF_ROOM = 8
# Just under glibc's limit, which counts its own header too.
_LARGEST_KEPT_BLOCK = (32 << 20) - (1 << 16)


def _quota_files() -> Iterator[list[Path]]:
    """For this process's cgroups and those above them, the files with a quota and its period."""
    for line in _OWN_CGROUP.read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        if not controllers:  # Version 2.
            mounts, names = [""], ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mounts, names = [controllers, "cpu"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        # A container may see its own group as the root, under which the full path does not exist.
        for group in Path(own.lstrip("/")), *Path(own.lstrip("/")).parents:
            yield from ([_CGROUPS / mount / group / name for name in names] for mount in mounts)


@functools.cache
def cpu_quota() -> int:
    """The CPUs' worth of time that cgroups allow, rounded up."""
    quota = sys.maxsize
    with contextlib.suppress(OSError, ValueError):
        for files in _quota_files():
            with contextlib.suppress(OSError, ValueError):  # No file, or version 2's "max".
                microseconds, period = map(int, " ".join(map(Path.read_text, files)).split())
                if microseconds > 0:  # Version 1 has -1 for no quota.
                    quota = min(quota, -(-microseconds // period))
    return quota


def affordable_helpers(running: int) -> int:
    """How many helper threads `ulimit -v` and `ulimit -d` leave room for, with those `running`."""
    helpers = sys.maxsize
    if sys.platform == "linux":
        stack = resource.getrlimit(resource.RLIMIT_STACK)[0]
        stack = _USUAL_STACK_BYTES if stack == resource.RLIM_INFINITY else stack
        for kind, field, cost in (
            (resource.RLIMIT_AS, b"VmSize:", stack + _ARENA_BYTES),
            (resource.RLIMIT_DATA, b"VmData:", stack + _SCRATCH_BYTES),
        ):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                room = limit - _bytes_in_use(field) + running * cost
                helpers = min(helpers, room // (_PARTS_OF_ROOM * cost))
    return helpers


def _bytes_in_use(field: bytes) -> int:
    try:
        return 1024 * int(Path("/proc/self/status").read_bytes().split(field)[1].split()[0])
    except (OSError, IndexError):  # A sandbox may hide it.
        return 0


def keep_freed_memory() -> None:
    """Have glibc keep scratch between calls, where it would return it and fault it in again.

    It keeps twice the largest block of up to 32 MB that has been freed. So this allocates one,
    never touches it, and frees it. A program that has set malloc's thresholds itself keeps them.
    """
    with contextlib.suppress(MemoryError):
        np.empty(_LARGEST_KEPT_BLOCK, np.uint8)
