"""A report as tables of printable text, for the terminal and the page alike."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tensel._model.description.report import Report

# Of metadata. The JSON report has all of it.
_LONGEST_VALUE = 400


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    columns: list[str]
    rows: list[list[str]]


def printable(value: object) -> str:
    """Control and direction characters are spelled out, so that a name cannot steer a terminal."""
    text = str(value)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def format_shape(shape: Sequence[int | str | None] | None) -> str:
    if shape is None:
        return "Unknown"
    return printable("(" + ", ".join("?" if size is None else str(size) for size in shape) + ")")


def summary(report: Report) -> list[tuple[str, str]]:
    facts = [
        ("Producer", report["producer"] or "unknown"),
        ("Opset", report["opset"] or "none"),
        ("Total weight size", format_bytes(report["weight_bytes"])),
    ]
    if report["label_count"]:
        facts.append(("Labels", report["label_count"]))
    if profile := report.get("profile"):
        facts.append(("Time", f"{profile['milliseconds']:.2f} ms on {profile['device']}"))
    return [(name, printable(value)) for name, value in facts]


def tables(report: Report) -> list[Table]:
    def table(key: str, title: str, columns: list[str], rows: list[list[Any]]) -> Table:
        return Table(key, title, columns, [[printable(cell) for cell in row] for row in rows])

    def tensors(key: str, note: str = "") -> Table:
        rows = [[t["index"], t["name"], format_shape(t["shape"]), t["dtype"] or "?"] for t in report[key]]
        return table(key, f"{key.title()} ({len(rows)}{note})", ["index", "name", "shape", "type"], rows)

    dims = [[name, "dynamic" if n is None else n] for name, n in report["dynamic_dimensions"].items()]
    layers = [_layer_cells(layer, bool(report["problems"])) for layer in report["layers"]]
    metadata = [[key, _shortened(value)] for key, value in report["metadata"].items()]
    glsl = [
        [part["layer"], number, line.removesuffix("\r").expandtabs(4)]
        for part in report["glsl"]
        for number, line in enumerate(part["source"].split("\n"), 1)
    ]
    found = [
        tensors("inputs"),
        tensors("outputs"),
        table("dimensions", f"Dynamic dimensions ({len(dims)})", ["name", "value"], dims),
        table(
            "layers",
            f"Layers ({len(layers)})",
            list(layers[0] if layers else ()),
            [list(x.values()) for x in layers],
        ),
        table("glsl", "GLSL, which runs only with allow_glsl=True", ["layer", "line", "source"], glsl),
        tensors("constants", f", with {report['weight_count']:,} weights"),
        table("metadata", f"Metadata ({len(metadata)})", ["key", "value"], metadata),
    ]
    return [item for item in found if item.rows or item.key not in ("dimensions", "glsl", "metadata")]


def _layer_cells(layer: dict[str, Any], marks_problems: bool) -> dict[str, Any]:
    cells = {"index": layer["index"], "type": layer["type"]}
    if marks_problems:
        cells["cannot run"] = "; ".join(layer["problems"])
    if "milliseconds" in layer:
        cells["ms"] = f"{layer['milliseconds']:.3f}" if layer["dispatches"] else "-"
    results = zip(layer["outputs"], layer["output_shapes"], strict=True)
    cells["outputs"] = ", ".join(f"{name} {format_shape(shape)}" for name, shape in results if name)
    cells["inputs"] = ", ".join(name or "-" for name in layer["inputs"])
    cells["properties"] = ", ".join(f"{key}={value}" for key, value in layer["properties"].items())
    return cells


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}... ({len(text):,} characters)"


def format_bytes(size: int) -> str:
    for unit, amount in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= amount:
            return f"{size / amount:.2f} {unit} ({size:,} bytes)"
    return f"{size} bytes"
