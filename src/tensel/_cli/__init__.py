"""The `tensel` command."""

import io
import sys
from importlib import import_module
from typing import Any

import click

from tensel import TenselError, __version__
from tensel._base.files import protecting_inputs
from tensel._cli.common import plain

# Command NAME is `NAME_command` in the module `tensel._cli.NAME`, which is imported only when it is used.
_COMMANDS = {
    "demo": "Upscale a 3D scene live with the built-in network.",
    "webcam": "Run effects on a webcam, and record them.",
    "run": "Run an image model on a picture or a video.",
    "play": "Run a per-frame script in a window.",
    "models": "List and fetch the models for the vision tasks.",
    "inspect": "Show a model's inputs, outputs and layers.",
    "convert": "Save a model as a .tensel file.",
    "bench": "Time a model on this GPU, or check the GPU with --suite.",
    "tune": "Find the fastest kernels for a model on this GPU.",
    "check": "Compare each layer of a model with onnxruntime.",
    "doctor": "Show the renderer and its limits, or what to install.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        return getattr(import_module(f"tensel._cli.{cmd_name}"), f"{cmd_name}_command")

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with protecting_inputs():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on `tensel inspect ... | head`
        except click.BadParameter as error:
            message = plain(error.format_message(), multiline=True)
            raise click.UsageError(message, error.ctx) from error
        except (TenselError, OSError) as error:
            raise click.ClickException(plain(error, multiline=True)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="tensel")
def main() -> None:
    """Run vision networks on OpenGL shaders."""
    # A model's names need not fit the terminal's encoding.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
