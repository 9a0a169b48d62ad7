import subprocess
import sys

import moderngl
import pytest

import tensel as ts


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    monkeypatch.setattr("tensel._cli.doctor.has_display", lambda: False)


def test_reports_the_renderer_and_its_limits(cli, ctx):
    report = cli("doctor")
    assert ctx.info["GL_RENDERER"] in report
    assert f"{ctx.info['GL_MAX_TEXTURE_SIZE']:,} pixels" in report
    assert "ran correctly" in report


def test_says_what_to_install_without_opengl(cli, monkeypatch):
    def refuse(**_):
        raise Exception("libEGL.so not loaded")

    monkeypatch.setattr(moderngl, "create_context", refuse)
    report = cli("doctor", status=1)
    assert "libEGL.so not loaded" in report
    assert ("apt-get install libegl1" if sys.platform == "linux" else "driver") in report


def test_notices_a_driver_that_computes_wrongly(cli, monkeypatch):
    run = ts.Worker.run
    monkeypatch.setattr(ts.Worker, "run", lambda *arguments: [run(*arguments)[0] * 0.9])
    assert "wrongly" in cli("doctor", status=1)


def test_with_a_display_it_tries_a_window_too(display):
    report = subprocess.check_output([sys.executable, "-m", "tensel", "doctor"], env=display, text=True)
    assert "opens on" in report
    assert "ran correctly" in report
