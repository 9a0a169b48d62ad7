"""`tensel tune`."""

import statistics
import warnings

import click

import tensel as ts
from tensel._cli.common import fixed_inputs, glsl_option, plain, precision_option, shape_options
from tensel._runtime.tuning_cache import TuningNotSaved, cache_folder
from tensel._tools.bench_report import seconds_of


@click.command()
@click.argument("model")
@shape_options
@glsl_option
@precision_option
def tune_command(
    model: str, dims: dict | None, shapes: dict | None, allow_glsl: bool, precision: str
) -> None:
    """Time the kernel variants of MODEL on this GPU, and keep the fastest for later runs."""
    ctx = ts.create_context()
    loaded = ts.load(model, dims=dims, shapes=shapes, allow_glsl=allow_glsl)
    inputs = fixed_inputs(ctx, loaded)
    with ts.Worker(loaded, ctx, precision=precision) as worker:  # type: ignore[arg-type]

        def milliseconds() -> float:
            worker.prepare(*inputs)
            return 1000 * statistics.median(seconds_of(ctx, lambda: worker.schedule(*inputs), 15))

        before = milliseconds()
        with warnings.catch_warnings(action="error", category=TuningNotSaved):
            try:
                worker.tune(*inputs)
            except TuningNotSaved as warning:  # saving is all that the command is for
                raise ts.InputError(str(warning)) from None
        click.echo(f"{before:.2f} ms before, {milliseconds():.2f} ms after.")
    click.echo(f"Tuning is kept in {plain(cache_folder())}. Delete that folder to undo it.")
