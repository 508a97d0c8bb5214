"""Living within a container's CPU quota, and within memory limits on any number of CPUs."""

import sys

import pytest

from kvsort._host import limits
from kvsort._host import threads as host
from tests.test_kvsort.support import run_script

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses rlimits and /proc")


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("own", "files", "expected"),
    [
        ("0::/job", {"cpu.max": "max 100000", "job/cpu.max": "max 100000"}, 8),
        ("1:cpu:/old\n0::/job", {"cpu.max": "max 100000", "job/cpu.max": "150000 100000"}, 2),
        ("1:cpu:/old\n0::/job", {"cpu.max": "50000 100000", "job/cpu.max": "max 1"}, 1),
        ("4:cpu,cpuacct:/a/b", version_1("cpu,cpuacct/a/b", 250_000), 3),
        ("4:cpu,cpuacct:/a/b", version_1("cpu/a/b", -1) | version_1("cpu/a", 400_000), 4),
        ("4:cpuacct,cpu:/docker/1:2\n0::/", version_1("cpu", 200_000), 2),
        ("4:cpu:/", version_1("cpu", -1), 8),
        ("5:cpuset:/a\n4:cpu:/b", version_1("cpu/a", 100_000), 8),
        ("nonsense", {}, 8),
    ],
)
def test_a_containers_quota_bounds_the_default_threads(tmp_path, monkeypatch, own, files, expected):
    for name, text in (files | {"own": own + "\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "_OWN_CGROUP", tmp_path / "own")
    monkeypatch.setattr(limits, "cpu_quota", limits.cpu_quota.__wrapped__)
    monkeypatch.setattr(host, "usable_cpus", lambda: 8)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    assert host.default_threads() == expected


PRELUDE = """
    import os, pathlib, resource, tempfile, threading
    from kvsort._host import limits
    from kvsort._jit.parallel import CompiledTeam
    os.sched_getaffinity, limits.cpu_quota = lambda _: range({cpus}), lambda: {cpus}
    rng = np.random.default_rng(0)
    CompiledTeam()

    def used(field):
        status = pathlib.Path("/proc/self/status").read_text()
        return 1024 * int(status.split(field + ":")[1].split()[0])

    def leave(megabytes, kind):
        limit = used({{"AS": "VmSize", "DATA": "VmData"}}[kind]) + (megabytes << 20)
        resource.setrlimit(getattr(resource, "RLIMIT_" + kind), (limit, resource.RLIM_INFINITY))
"""


def run_on(cpus, script, **options):
    script = PRELUDE.format(cpus=cpus) + script.replace("\n        ", "\n    ")
    return run_script(script, NUMBA_NUM_THREADS=None, **options)


@linux_only
@pytest.mark.parametrize("kind", ["AS", "DATA"])
@pytest.mark.parametrize("cpus", [16, 128])
def test_helpers_leave_the_caller_its_room(cpus, kind):
    script = f"""
        keys = rng.random(4 << 20, np.float32)
        expected = kvsort.sort(keys, threads=1)
        leave(256, "{kind}")
        print(all(np.array_equal(kvsort.sort(keys), expected) for _ in range(3)))
        print(np.ones(160 << 20, np.uint8).all())
        leave(1 << 17, "{kind}")
        kvsort.sort(keys)
        print(threading.active_count())
    """
    assert run_on(cpus, script) == ["True", "True", str(cpus)]


MAPPED = """
        size, piece = 24 << 20, 1 << 20
        keys, out = (np.memmap(tempfile.TemporaryFile(), "i4", shape=size) for _ in range(2))
        keys.reshape(-1, piece)[:] = tile = rng.permutation(piece).astype("i4")
        kvsort.argsort(tile, index_dtype="i4", threads=1), kvsort.sort(tile, threads=1)
        {before}
        kvsort.argsort(keys, index_dtype="i4", out=out)
        {after}
        print(np.array_equal(out[:: size // piece], np.argsort(tile)))
"""


@linux_only
def test_a_mapped_argsort_on_many_cpus_fits_a_limit_of_256_mb(tmp_path):
    script = MAPPED.format(before="leave(244, 'DATA')", after="")
    assert run_on(64, script, TMPDIR=tmp_path) == ["True"]


@linux_only
def test_a_mapped_argsort_on_many_cpus_touches_at_most_256_mb(tmp_path):
    """With no limit, so that every helper exists and may take part."""
    watch = """
        kvsort.sort(np.tile(tile, 5))
        seen, done = [used("RssAnon")], threading.Event()

        def watch():
            while not done.wait(0.002):
                seen.append(used("RssAnon"))

        threading.Thread(target=watch, daemon=True).start()
    """
    script = MAPPED.format(before=watch, after="done.set(), print(max(seen) - seen[0])")
    added, right = run_on(128, script, TMPDIR=tmp_path)
    assert 0 < int(added) <= 256 * 10**6
    assert right == "True"


@linux_only
def test_a_top_k_that_runs_out_of_memory_leaks_nothing():
    script = """
        keys, failures = rng.random(4_000_000), 0
        kvsort.top_k(keys, 100_000)
        before = used("VmSize")
        for megabytes in range(10, 200, 10):
            leave(megabytes, "AS")
            try:
                kvsort.top_k(keys, 100_000)
            except MemoryError:
                failures += 1
            resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
        # The allocator may keep one freed block. Each failure that leaked would add two or three.
        print(failures > 3, used("VmSize") - before < 48 << 20)
    """
    assert run_on(1, script) == ["True True"]
