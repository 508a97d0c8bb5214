"""Turn a benchmark run's JSON into tables and plots."""

import argparse
import json
import re
from collections import defaultdict
from importlib import metadata
from pathlib import Path
from statistics import geometric_mean, median

PAGE = Path(__file__).parents[2] / "docs/benchmarks.md"
PACKAGES = ["numba", "numpy", "torch", "polars", "pyarrow", "jax", "scipy", "dask", "protobuf"]
PACKAGES += ["pandas", "duckdb", "bottleneck", "onnxruntime"]
# What we aim for is printed, but the published page has only what was measured.
GOALS = ("Target", "target", "Bound")
# The README's chart: each bar's label, and its benchmark.
HEADLINES = {
    "stable argsort, 4M floats": "test_core.py::test_long_row[float32-8]",
    "stable argsort, 4M integers": "test_core.py::test_long_row[int32-3]",
    "sort, 4M flight delays, one thread": "test_real_data.py::test_sort[delays-float64-4000000]",
    "sort, 10 floats": (
        "test_small_calls.py::TestPlainNumbers::test_kvsort_numpy[sort(a)-float64-10]"
    ),
    "argsort, 1M words": "test_text.py::test_arrow_text[words]",
    "order of 1M rows by 3 columns": "test_text.py::test_argsort_table",
    "isin, 2M strings": "test_columns.py::test_isin_of_text[Arrow-200000-100000]",
    "median by group, 4M rows": "test_groups.py::test_median[two integers of 100 values each]",
    "moving median of 1,001": "test_groups.py::test_rolling_median[1001-noise]",
}


def figure(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:#.3g}".rstrip(".")


def duration(seconds):
    for unit, size in ("s", 1), ("ms", 1e-3), ("µs", 1e-6):
        if seconds >= size:
            return f"{figure(seconds / size)} {unit}"
    return f"{figure(seconds * 1e9)} ns"


def ratio_of(benchmark):
    peers = [median(times) for times in benchmark["extra_info"]["peers"].values() if times]
    return min(peers) / benchmark["stats"]["median"] if peers else None


def race_columns(benchmark):
    info, ours = benchmark["extra_info"], benchmark["stats"]["median"]
    columns = {"Ours": duration(ours / info["calls"]), "Ratio": "no peer"}
    ratio = ratio_of(benchmark)
    if ratio:
        columns["Ratio"] = f"**{figure(ratio)}x**"
    if info["target"]:
        missed = ratio and ratio < info["target"]
        columns["Target"] = f"{info['target']:.3g}x" + (", **missed**" if missed else "")
    others = info["peers"] | {f"({name})": times for name, times in info["shown"].items()}
    for name, times in others.items():
        columns[name] = duration(median(times) / info["calls"]) if times else "missing"
    return columns


def markdown(names, rows):
    lines = [names, ["---"] * len(names), *([row.get(name, "") for name in names] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def grid(benchmarks, left_out):
    """A ratio in each cell, and our time for the first column."""

    def cell(ratio, target):
        missed = "Target" not in left_out and target and ratio < target
        return f"{figure(ratio)}x" + (f", **missed** {target:.3g}x" if missed else "")

    first = benchmarks[0]["extra_info"]
    rows, timed = {}, f"Ours, {first['column']}"
    for each in benchmarks:
        info = each["extra_info"]
        row = rows.setdefault(info["case"], {"Case": info["case"]})
        if info["column"] == first["column"]:
            row[timed] = duration(each["stats"]["median"] / info["calls"])
        row[info["column"]] = cell(ratio_of(each), info["target"])
    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    mean = cell(geometric_mean(map(ratio_of, benchmarks)), first.get("mean_target"))
    return f"{markdown(names, rows.values())}\n\nThe geometric mean is {mean}."


def table(benchmarks, left_out):
    if "column" in benchmarks[0]["extra_info"]:
        return grid(benchmarks, left_out)
    rows = [
        {"Case": each["extra_info"]["case"]}
        | (each["extra_info"].get("columns") or race_columns(each))
        for each in benchmarks
    ]
    names = list(dict.fromkeys(name for row in rows for name in row if name not in left_out))
    # Where each case has peers of its own, a column for every one would be mostly empty.
    peers = [name for name in names[3:] if name not in GOALS]
    rare = [name for name in peers if sum(name in row for row in rows) <= len(rows) / 2]
    if len(rare) > 2:
        names = [*(name for name in names if name not in rare), "Peers"]
        for row in rows:
            row["Peers"] = "; ".join(f"{name} {row[name]}" for name in rare if name in row)
    return markdown(names, rows)


def plot(title, benchmarks, folder):
    from matplotlib.figure import Figure

    lines = -(-len(benchmarks) // 3)
    picture = Figure((12, 3.8 * lines), layout="constrained")
    panels = picture.subplots(lines, min(len(benchmarks), 3), sharey=True, squeeze=False)
    colours = defaultdict(lambda: f"C{len(colours)}")
    for panel, benchmark in zip(panels.flat, benchmarks, strict=False):
        info = benchmark["extra_info"]
        for name, times in info["curves"].items():
            width = 2.5 if name == "kvsort" else 1
            panel.loglog(info["sizes"], times, label=name, linewidth=width, color=colours[name])
        panel.set(title=info["case"], xlabel="keys in a row")
        panel.grid(alpha=0.3)
    for panel in panels[:, 0]:
        panel.set_ylabel("nanoseconds per key")
    panels[0, 0].legend()
    name = re.sub(r"\W+", "-", title.lower()) + ".png"
    picture.savefig(folder / name, dpi=80)
    return f"![{title}]({name})"


def draw_headlines(run, folder):
    """Only a run that has all of them replaces the chart."""
    from matplotlib.figure import Figure

    found = {each["fullname"].rpartition("/")[2]: each for each in run["benchmarks"]}
    if not found.keys() >= set(HEADLINES.values()):
        return
    picture = Figure((8, 3.5), layout="constrained")
    panel = picture.subplots()
    for label, name in reversed(HEADLINES.items()):
        ours, peers = found[name]["stats"]["median"], found[name]["extra_info"]["peers"]
        seconds, peer = min((median(times), peer) for peer, times in peers.items() if times)
        own, other = (
            duration(each / found[name]["extra_info"]["calls"]) for each in (ours, seconds)
        )
        text = f"{seconds / ours:.1f}x {peer} ({own} beside {other})"
        panel.bar_label(panel.barh(label, seconds / ours, color="C0"), [text], padding=4)
    panel.axvline(1, color="black", linewidth=1)
    panel.set(xlabel="times as fast as the fastest peer", xlim=(0, 2 * panel.get_xlim()[1]))
    panel.spines[["top", "right"]].set_visible(False)
    picture.savefig(folder / "speed.png", dpi=100)


def machine(run):
    def version(package):
        try:
            return f"{package} {metadata.version(package)}"
        except metadata.PackageNotFoundError:
            return f"no {package}"

    info = run["machine_info"]
    cpu = info["cpu"]
    vectors = next((f for f in ("avx512f", "avx2", "asimd") if f in cpu.get("flags", ())), "")
    return (
        f"Measured on {run['datetime'][:10]}: {cpu.get('brand_raw')}, {cpu['count']} cores, "
        f"{vectors}, {info['system']}, Python {info['python_version']};\n"
        f"{', '.join(map(version, PACKAGES))}."
    )


def sections(run, folder, left_out):
    grouped = defaultdict(list)
    for benchmark in run["benchmarks"]:
        grouped[benchmark["extra_info"]["table"]].append(benchmark)
    return {"Machine": machine(run)} | {
        title: plot(title, each, folder)
        if "curves" in each[0]["extra_info"]
        else table(each, left_out)
        for title, each in grouped.items()
    }


def publish(page, title, text):
    """Replace what stands between a title's markers. A new title goes at the end."""
    start, end = f"<!-- {title} -->\n", "<!-- end -->\n"
    before, found, rest = page.partition(start)
    heading = "" if found else f"\n## {title}\n\n"
    return f"{before}{heading}{start}{text}\n{end}{rest.partition(end)[2]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--publish", action="store_true", help=f"write into docs/{PAGE.name}")
    options = parser.parse_args()
    folder = PAGE.parent if options.publish else options.run.parent
    run = json.loads(options.run.read_bytes())
    draw_headlines(run, folder)
    for title, text in sections(run, folder, GOALS if options.publish else ()).items():
        if options.publish:
            PAGE.write_text(publish(PAGE.read_text("utf-8"), title, text), "utf-8")
        else:
            print(f"## {title}\n\n{text}\n")


if __name__ == "__main__":
    main()
