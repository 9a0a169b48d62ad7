"""`tensel inspect`."""

from __future__ import annotations

import json
from pathlib import Path

import click

import tensel as ts
from tensel._base.files import checked_output, write_atomically
from tensel._cli.common import OUTPUT_FILE, fixed_inputs, glsl_option, plain, shape_options
from tensel._formats.bundle import is_bundle
from tensel._formats.sources import open_source
from tensel._model import graph_of, header_of
from tensel._model.description.report import Report, add_times, describe
from tensel._model.description.text import as_text
from tensel._model.loader import refuse_glsl
from tensel._passes.support import unsupported_error
from tensel._tools import inspector


@click.command("inspect")
@click.argument("model")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--html", "page", type=OUTPUT_FILE, help="Write one web page, with a drawn graph and search.")
@click.option("--profile", is_flag=True, help="Run the model on this GPU and add each layer's time.")
@shape_options
@glsl_option
@click.option("--signature", metavar="NAME", help="Which signature of a LiteRT model to use.")
def inspect_command(
    model: str,
    as_json: bool,
    page: Path | None,
    profile: bool,
    dims: dict | None,
    shapes: dict | None,
    allow_glsl: bool,
    signature: str | None,
) -> None:
    """Show the inputs, outputs, layers and constants of MODEL, after optimisation.

    A model that tensel cannot run is shown too, with the reasons. For a .task bundle it lists the models
    inside, each of which is a MODEL too: BUNDLE/NAME.
    """
    if as_json and page:
        raise click.UsageError("Use --json or --html, not both.")
    source = open_source(model)
    if is_bundle(source.data) and not (page or profile or dims or shapes or signature):
        report = inspector.describe_bundle(source)
        click.echo(json.dumps(report, indent=2) if as_json else inspector.bundle_as_text(report, model))
        return
    opened, problems = inspector.open_for_inspection(source, dims, shapes, signature)
    if page:
        checked_output(page)
    report = describe(graph_of(opened), header_of(opened), problems)
    if profile:
        if problems:
            raise unsupported_error(problems)
        if not allow_glsl:
            refuse_glsl(graph_of(opened))
        _add_profile(report, opened)
    if page:
        write_atomically(page, inspector.as_page(report, Path(model).name).encode())
        click.echo(f"Wrote {plain(page)}.")
    else:
        click.echo(json.dumps(report, indent=2) if as_json else as_text(report))


def _add_profile(report: Report, model: ts.Model) -> None:
    ctx = ts.create_context()
    tensors = fixed_inputs(ctx, model)
    with ts.Worker(model, ctx) as worker:
        add_times(report, worker.profile(*tensors), ctx.info["GL_RENDERER"])
    for tensor in tensors:
        tensor.release()
