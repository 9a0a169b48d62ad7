"""`tensel convert`."""

from __future__ import annotations

from pathlib import Path

import click

import tensel as ts
from tensel._cli.common import OUTPUT_FILE, glsl_option, plain, shape_options


@click.command("convert")
@click.argument("model")
@click.argument("out", type=OUTPUT_FILE)
@shape_options
@glsl_option
@click.option("--quantize", type=click.Choice(["float16", "uint8"]), help="Store the weights in this type.")
@click.option("--signature", metavar="NAME", help="Which signature of a LiteRT model to use.")
def convert_command(
    model: str,
    out: Path,
    dims: dict | None,
    shapes: dict | None,
    allow_glsl: bool,
    quantize: str | None,
    signature: str | None,
) -> None:
    """Optimise MODEL (ONNX, LiteRT, .tensel or hf://owner/repo/file) and save it as the .tensel file OUT."""
    if out.suffix.lower() in (".onnx", ".tflite"):
        raise click.BadParameter(
            f"the result is a .tensel file, so name it {out.with_suffix('.tensel').name!r}.", param_hint="OUT"
        )
    loaded = ts.load(model, dims=dims, shapes=shapes, allow_glsl=allow_glsl, signature=signature)
    loaded.save(out, quantize)
    size = out.expanduser().stat().st_size
    click.echo(f"Wrote {plain(out)}: {len(loaded.layers)} layers, {size:,} bytes.")
