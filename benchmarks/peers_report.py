"""Writes the results of peers.py into docs/speed.md, between its two markers, and draws the chart."""

import os
import re
import statistics
from pathlib import Path

import matplotlib.pyplot as plt

NAMES = {"ncnn": "ncnn", "webgpu": "onnxruntime WebGPU", "litert": "LiteRT GPU"}
_MARKED = re.compile(r"(<!-- peers\.py -->\n).*(<!-- /peers\.py -->)", re.DOTALL)
_MIB = 1 << 20


def _table(head: list[str], rows: list[list[str]]) -> str:
    lines = [head, ["---"] + ["--:"] * (len(head) - 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _time(row: dict, key: str) -> str:
    if key not in row:
        return ""
    if row[key] is None:
        return "does not load"
    return f"{row[key]['ms']:.1f}" + ("" if row[key]["is_right"] else f" (off by {row[key]['error']:.0e})")


def _fastest_peer(row: dict) -> tuple[str, float]:
    """A peer counts even where its output is off, which can only make our ratio smaller."""
    times = {name: row[f"{name} current"]["ms"] for name in NAMES if row.get(f"{name} current")}
    name = min(times, key=times.__getitem__)
    return name, times[name]


def _tables(rows: list[dict], devices: dict) -> str:
    current, system = devices["current"], devices["system"]
    ratios = [_fastest_peer(row)[1] / row["tensel current"]["ms"] for row in rows]
    older = [
        row["ncnn system"]["ms"] / row["tensel system"]["ms"] if row.get("ncnn system") else 0 for row in rows
    ]
    speed, shares = [], []
    for row, ratio, old in zip(rows, ratios, older, strict=True):
        keys = ["tensel current", *(f"{name} current" for name in NAMES)]
        times = [_time(row, key) for key in keys] + [f"**{ratio:.1f}x**"]
        times += [_time(row, "tensel system"), _time(row, "ncnn system"), f"**{old:.1f}x**" if old else ""]
        speed.append([row["model"], *times])
        ours, before = row["tensel current"], row["tensel system"]
        seconds = ours["ms"] / 1000
        shares.append(
            [
                row["model"],
                f"{ours['flops'] / seconds / current['flops']:.0%}",
                f"{ours['traffic_bytes'] / seconds / current['bandwidth']:.0%}",
                f"{ours['memory_bytes'] / _MIB:.1f}",
                f"{ours['arena_bytes'] / ours['peak_bytes']:.2f}",
                str(ours["dispatches"]),
                f"{ours['cold_seconds']:.1f} / {before['cold_seconds']:.1f}",
                f"{ours['start_seconds']:.2f} / {before['start_seconds']:.2f}",
                f"{max(ours['error'], before['error']):.0e}",
            ]
        )
    new, old = current["version"], system["version"]
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    speed_head = [
        "Model",
        f"tensel, {new}",
        *NAMES.values(),
        "Lead",
        f"tensel, {old}",
        f"ncnn, {old}",
        "Lead",
    ]
    share_head = ["Model", "Of multiply-add rate", "Of bandwidth", "MiB", "Arena / live", "Dispatches"]
    share_head += ["Cold start, s", "Warm start, s", "Error"]
    return "\n\n".join(
        [
            f"Median milliseconds, array in to array out, float32, default settings, on {os.cpu_count()} "
            f"cores of an {processor[1] if processor else 'unknown processor'}. "
            f"Columns without a version are Mesa {new}.",
            _table(speed_head, speed),
            "The geometric mean of the lead over the fastest peer is "
            f"**{statistics.geometric_mean(ratios):.1f}x** "
            f"on Mesa {new} (least {min(ratios):.1f}x), and over ncnn "
            f"**{statistics.geometric_mean(filter(None, older)):.1f}x** on Mesa {old}.",
            f"On Mesa {new} the device does {current['flops'] / 1e9:.0f} GFLOP/s of bare multiply-adds and "
            f"copies {current['bandwidth'] / 1e9:.0f} GB/s. Start times are `ts.load` plus `prepare` in a "
            f"new process, on Mesa {new} / {old}. `import tensel` takes {current['import_seconds']:.2f} s.",
            _table(share_head, shares),
        ]
    )


def _draw(rows: list[dict], version: str, path: Path) -> None:
    figure, axes = plt.subplots(figsize=(8, 4.4), layout="constrained")
    for place, row in enumerate(rows):
        name, peer = _fastest_peer(row)
        ours = row["tensel current"]["ms"]
        axes.barh(place, peer / ours, color="#2b6cb0")
        axes.annotate(
            f" {ours:.0f} ms; {NAMES[name]} {peer:.0f}", (peer / ours, place), va="center", fontsize=8
        )
    axes.axvline(1, color="#555555", linewidth=1)
    axes.set_yticks(range(len(rows)), [Path(row["model"]).stem for row in rows])
    axes.invert_yaxis()
    axes.set_xlim(0, 1.4 * axes.get_xlim()[1])
    axes.set_xlabel(f"Times as fast as the fastest GPU peer (llvmpipe, Mesa {version})")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def write(rows: list[dict], devices: dict, docs: Path) -> str:
    text, page = _tables(rows, devices), docs / "speed.md"
    marked = page.read_text(encoding="utf-8") if page.exists() else "<!-- peers.py -->\n<!-- /peers.py -->\n"
    (docs / "images").mkdir(parents=True, exist_ok=True)
    page.write_text(_MARKED.sub(lambda match: f"{match[1]}{text}\n{match[2]}", marked), encoding="utf-8")
    _draw(rows, devices["current"]["version"], docs / "images" / "speed.png")
    return text
