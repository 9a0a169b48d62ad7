import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

import tensel as ts
from tensel._cli import main
from tensel._cli.common import console, plain, shape_options


def test_help_lists_the_commands_without_importing_them():
    code = (
        "import sys; from tensel._cli import main; main(['--help'], standalone_mode=False);"
        "print([name for name in ('cv2', 'glfw', 'rich', 'tensel._cli.run') if name in sys.modules])"
    )
    lines = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert lines[-1] == "[]"
    listed = {line.split()[0] for line in lines[lines.index("Commands:") + 1 : -1]}
    assert listed == {
        "demo",
        "run",
        "inspect",
        "convert",
        "bench",
        "tune",
        "webcam",
        "check",
        "play",
        "doctor",
        "models",
    }


@pytest.mark.parametrize("name", main.list_commands(None))
def test_each_command_has_help(cli, name):
    assert f" {name} [OPTIONS]" in cli(name, "--help")


def test_version_and_unknown_command(cli):
    assert ts.__version__ in cli("--version")
    assert "No such command 'common'" in cli("common", status=2)


def test_text_stays_text(capsys):
    assert plain("a\x1b[2Jb\r\n\u202ec\x9b é猫") == r"a\x1b[2Jb\r\n\u202ec\x9b é猫"
    assert plain("a\n\x07", multiline=True) == "a\n\\x07"
    console().print("[red]x[/] :smile:")
    assert capsys.readouterr().out == "[red]x[/] :smile:\n"


def parse(*arguments):
    command = click.command()(shape_options(lambda dims, shapes: click.echo((dims, shapes))))
    return CliRunner().invoke(command, arguments, catch_exceptions=False)


@pytest.mark.parametrize("shape", ["1,3,8,9", "1x3x8x9", "(1, 3, 8, 9)", " [1 3 8 9] ", "1 x 3 x 8 x 9"])
def test_shapes_as_people_type_them(shape):
    result = parse("--dim", "batch = -1", "--shape", f"a=b:0={shape}")
    assert result.output == "({'batch': -1}, {'a=b:0': (1, 3, 8, 9)})\n"


@pytest.mark.parametrize(
    "arguments",
    ["--dim batch", "--dim batch=two", "--dim n=1 --dim n=2", "--shape 1,3", "--shape x=1,,3", "--shape x="],
)
def test_malformed_dimensions_name_the_option(arguments):
    result = parse(*arguments.split())
    assert result.exit_code == 2
    assert f"Invalid value for '{arguments.split()[0]}'" in result.output
