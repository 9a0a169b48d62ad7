"""`tensel bench`."""

import statistics
import time

import click

import tensel as ts
from tensel._cli.common import console, fixed_inputs, glsl_option, plain, precision_option, shape_options
from tensel._tools import bench_report as report

_MIB = 1 << 20


@click.command()
@click.argument("model")
@shape_options
@glsl_option
@precision_option
@click.option("--runs", type=click.IntRange(min=1), default=20, show_default=True, help="Inferences to time.")
def bench_command(
    model: str, dims: dict | None, shapes: dict | None, allow_glsl: bool, precision: str, runs: int
) -> None:
    """Time MODEL on this GPU, whole and layer by layer."""
    from rich.table import Table

    ctx = ts.create_context()
    start = time.perf_counter()
    loaded = ts.load(model, dims=dims, shapes=shapes, allow_glsl=allow_glsl)
    inputs = fixed_inputs(ctx, loaded)
    with ts.Worker(loaded, ctx, precision=precision) as worker:  # type: ignore[arg-type]
        worker.prepare(*inputs)
        start_seconds = time.perf_counter() - start
        times = report.seconds_of(ctx, lambda: worker.schedule(*inputs), runs)
        layers = [layer for layer in worker.profile(*inputs) if layer.dispatches]
        facts = report.plan_facts(worker, [tensor.shape for tensor in inputs])
    flops, bandwidth = report.flops_per_second(ctx), report.bytes_per_second(ctx)

    total = sum(layer.milliseconds for layer in layers) or 1
    table = Table("Layer", "Type", "Name", "Dispatches", "ms", "Share", box=None)
    for column in (0, 3, 4, 5):
        table.columns[column].justify = "right"
    for layer in layers:
        figures = (str(layer.dispatches), f"{layer.milliseconds:.3f}", f"{layer.milliseconds / total:.1%}")
        table.add_row(str(layer.index), plain(layer.type), plain(layer.name), *figures)
    median = statistics.median(times)
    rate, traffic = facts.flops / median, facts.traffic_bytes / median
    summary = Table.grid(padding=(0, 2))
    for row in (
        ("Renderer", plain(ctx.info["GL_RENDERER"])),
        ("Inference", f"{1000 * median:.2f} ms (median of {runs}; fastest {1000 * min(times):.2f})"),
        ("Load and prepare", f"{start_seconds:.2f} s"),
        ("Dispatches", f"{facts.dispatches}, from {facts.programs} programs"),
        ("Memory", f"{facts.memory_bytes / _MIB:.1f} MiB, {facts.arena_bytes / _MIB:.1f} of it activations"),
        ("Arithmetic", f"{rate / 1e9:.1f} GFLOP/s, {rate / flops:.0%} of the device's {flops / 1e9:.0f}"),
        (
            "Traffic",
            f"{traffic / 1e9:.1f} GB/s, {traffic / bandwidth:.0%} of the device's {bandwidth / 1e9:.0f}",
        ),
    ):
        summary.add_row(*row)
    console().print(table, "", summary)
