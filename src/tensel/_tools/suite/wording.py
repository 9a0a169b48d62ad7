"""A report in a screen of text."""

from __future__ import annotations

from tensel._tools.suite.case import Figures

_MOST_SCATTER = 0.25  # beyond it, frames that only draw would miss the budget's margin too
# Each column's title, the part and the figure that it shows, and its format.
_COLUMNS = (
    ("ms", "default", "milliseconds", "{:.2f}"),
    ("Arithmetic", "default", "share_of_multiply_add_rate", "{:.0%}"),
    ("Traffic", "default", "share_of_bandwidth", "{:.0%}"),
    ("Error", "default", "error", "{:.0e}"),
    ("Half time", "half", "time_over_default", "{:.2f}x"),
    ("Half error", "half", "error", "{:.0e}"),
    ("Tuned time", "tuned", "time_over_default", "{:.2f}x"),
    ("Tried", "tuned", "share_of_variants_tried", "{:.0%}"),
)


def summary(report: Figures) -> str:
    device, networks = report["device"], report["networks"]
    lines = [
        f"{device['renderer']}, OpenGL {device['opengl']}, {device['kernels']}",
        f"Limits: {device['flops_per_second'] / 1e9:.0f} GFLOP/s and "
        f"{device['bytes_per_second'] / 1e9:.0f} GB/s",
        *["This renderer runs on the CPU."] * device["is_software"],
        "",
        *_table(networks),
        "",
        *(_frames(name, parts["frames"]) for name, parts in networks.items() if "frames" in parts),
        *(_job(name, parts["texture_job"]) for name, parts in networks.items() if "texture_job" in parts),
        *(f"Left out: {what}" for what in report["left_out"]),
        "",
        *(f"WRONG: {what}" for what in report["wrong"]),
    ]
    oracles = " or ".join(sorted({parts["oracle"] for parts in networks.values()}))
    if report["wrong"]:
        lines.append(
            f"Not all results match {oracles}. Update the driver; if that does not help, report this."
        )
    else:
        lines.append(f"All results match {oracles}.")
    return "\n".join(lines)


def _table(networks: Figures) -> list[str]:
    rows = [["Network", *(column[0] for column in _COLUMNS)]]
    for name, parts in networks.items():
        figures = [(parts.get(part, {}).get(figure), form) for _, part, figure, form in _COLUMNS]
        rows.append([name, *("-" if value is None else form.format(value) for value, form in figures)])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows]


def _frames(name: str, figures: Figures) -> str:
    return (
        f"Frame budget of {figures['budget_milliseconds']:.2g} ms, {name}: {figures['steps_within']:.0%} of "
        f"steps within 1.25x, the worst {figures['worst_step']:.1f}x; "
        f"slicing costs {figures['sum_over_whole']:.2f}x"
    ) + " (the machine was busy)" * (figures["drawing_scatter"] > _MOST_SCATTER)


def _job(name: str, figures: Figures) -> str:
    engines = [f"tensel {figures['milliseconds']:.2f} ms"]
    for engine, theirs in figures["reading_back"].items():
        engines.append(
            f"{engine} {theirs['milliseconds']:.2f} ms{' (its picture differs)' * bool(theirs['fault'])}"
        )
    return f"Texture to texture, {name}: {'; '.join(engines)}"
