import os
import shutil
import subprocess
import sys

import pytest

import tensel as ts
from tests.support import gpu_kernels, old_opengl, user_folders
from tests.support.shader_log import record_shaders
from tests.support.tracing import Trace


def pytest_addoption(parser):
    parser.addoption(
        "--slow", action="store_true", help="also run tests that download models or take minutes"
    )
    parser.addoption("--gpu-kernels", action="store_true", help="run the kernels that a GPU gets")
    parser.addoption("--opengl", choices=("4.1", "3.3"), help="run without compute shaders, as on a Mac")
    parser.addoption(
        "--minimum-limits",
        action="store_true",
        help="hold the device to the least that OpenGL 4.3 guarantees",
    )


def pytest_configure(config):
    user_folders.isolate(config)
    if config.getoption("--gpu-kernels"):
        gpu_kernels.enforce(pytest.MonkeyPatch())
    if version := config.getoption("--opengl"):
        old_opengl.enforce(pytest.MonkeyPatch(), version)
        config.pluginmanager.register(old_opengl)
    if config.getoption("--minimum-limits"):
        from tests.support import minimum_limits

        minimum_limits.enforce(pytest.MonkeyPatch())
        config.pluginmanager.register(minimum_limits)
    if folder := os.environ.get("TENSEL_RECORD_SHADERS"):
        record_shaders(folder)


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        for item in items:
            if "slow" in item.keywords:
                item.add_marker(pytest.mark.skip(reason="opt in with --slow"))


@pytest.fixture(scope="session")
def _session_context():
    return ts.create_context()


@pytest.fixture
def ctx(_session_context):
    """The suite's one context, made current. A test that leaves a GL error behind fails."""
    _session_context.__enter__()
    _ = _session_context.error
    yield _session_context
    _session_context.__enter__()
    assert _session_context.error == "GL_NO_ERROR"


@pytest.fixture
def cli(ctx, tmp_path, monkeypatch):
    """Runs `tensel ARGUMENTS` in an empty folder. Any traceback, or another exit status, fails the test."""
    from click.testing import CliRunner

    from tensel._cli import main

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        ctx.__enter__()
        assert result.exit_code == status, result.output
        return result.output

    monkeypatch.chdir(tmp_path)
    return run


@pytest.fixture(scope="session")
def display():
    """The environment for a process that opens its windows on a virtual screen, or on Windows' desktop."""
    if sys.platform == "win32":
        yield dict(os.environ)
        return
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x720x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            number = int(server.stdout.readline())
            inherited = {name: value for name, value in os.environ.items() if name != "WAYLAND_DISPLAY"}
            yield {**inherited, "DISPLAY": f":{number}", "XDG_SESSION_TYPE": "x11"}
        finally:
            server.terminate()


@pytest.fixture
def trace(ctx, monkeypatch):
    return Trace(ctx, monkeypatch)
