"""`tensel bench`."""

import statistics
import time
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import tensel as ts
from tensel._base.files import checked_output, write_atomically
from tensel._cli.common import (
    OUTPUT_FILE,
    console,
    fixed_inputs,
    glsl_option,
    plain,
    precision_option,
    shape_options,
)
from tensel._tools import bench_report as report

_MIB = 1 << 20


@click.command()
@click.argument("model", required=False)
@shape_options
@glsl_option
@precision_option
@click.option("--runs", type=click.IntRange(min=1), default=20, show_default=True, help="Inferences to time.")
@click.option("--suite", is_flag=True, help="Check and time built-in networks, and write a report.")
@click.option(
    "-o", "--output", type=OUTPUT_FILE, help="The suite's report.  [default: tensel-suite-TIME.json]"
)
@click.option(
    "--seconds",
    type=click.IntRange(min=1),
    default=120,
    show_default=True,
    help="About how long the suite may take.",
)
@click.pass_context
def bench_command(
    command: click.Context, model: str | None, suite: bool, output: Path | None, seconds: int, **options: Any
) -> None:
    """Time MODEL on this GPU, whole and layer by layer.

    With --suite it takes no model, and exits with 1 if the GPU computes a wrong result.
    """
    if suite == (model is not None):
        raise click.UsageError("Give either a MODEL or --suite.")
    foreign = options.keys() if suite else {"output", "seconds"}
    for option in command.command.params:
        if option.name in foreign and command.get_parameter_source(option.name) != ParameterSource.DEFAULT:
            raise click.UsageError(f"{option.opts[-1]} goes only with {'a MODEL' if suite else '--suite'}.")
    if model is None:
        _run_suite(output or Path(time.strftime("tensel-suite-%Y%m%d-%H%M%S.json")), seconds)
    else:
        _time_model(model, **options)


def _run_suite(output: Path, seconds: int) -> None:
    from tensel._tools.suite import Suite, summary

    checked_output(output)
    suite = Suite(ts.create_context(), seconds)
    # Saved before each part, so that a driver which crashes leaves a report that says where.
    for part in suite.parts():
        click.echo(f"{part}...", err=True)
        write_atomically(output, suite.as_json())
    write_atomically(output, suite.as_json())
    click.echo(plain(summary(suite.report), multiline=True))
    click.echo(f"\nThe report is in {plain(output)}. It holds no user name or path.")
    if suite.report["wrong"]:
        raise click.exceptions.Exit(1)


def _time_model(
    model: str, dims: dict | None, shapes: dict | None, allow_glsl: bool, precision: str, runs: int
) -> None:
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
