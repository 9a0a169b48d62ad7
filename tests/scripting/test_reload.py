import gc
import os
import shutil
import sys
import threading
import time
from pathlib import Path

import pytest

import tensel as ts
from tensel._scripting import watcher
from tests.support.platforms import symlink
from tests.support.waiting import until


def version(name, start="", update="", draw="", stop=""):
    """Hook number n has its extra statement on line 3n."""
    hooks = {"start(app)": start, "update(app, dt)": update, "draw(app)": draw, "stop(app)": stop}
    return "".join(
        f"def {hook}:\n    app.state['log'].append('{hook.split('(')[0]} {name}')\n    {extra or 'pass'}\n"
        for hook, extra in hooks.items()
    )


def frame(name):
    return [f"update {name}", f"draw {name}"]


def errors(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname == "ERROR"]


def test_hooks_run_in_order_and_a_save_stops_before_it_starts(script):
    host = script.open(version("a"))
    assert script.tick(2) == ["start a", *frame("a") * 2]
    script.save(version("b"))
    assert script.tick() == ["stop a", "start b", *frame("b")]
    host.release()
    host.release()
    assert script.log[4:] == ["stop b"]
    assert host.error is None
    assert not [name for name in sys.modules if "tensel_script" in name]
    assert str(script.path.parent) not in sys.path
    with pytest.raises(ts.InputError, match="released"):
        host.tick(0)


def test_state_and_time_survive_while_globals_and_attributes_do_not(script):
    text = """
        count = 0
        def update(app, dt):
            global count
            count += 1
            app.ticks = getattr(app, "ticks", 0) + 1
            app.state["total"] = app.state.get("total", 0) + 1
            app.state["log"].append((count, app.ticks, app.state["total"], app.time, dt, app.args))
    """
    script.open(text, args=["model.onnx"])
    assert script.tick(2)[1] == (2, 2, 2, 0.5, 0.25, ("model.onnx",))
    script.save(text + "    # edited")
    assert script.tick() == [(1, 1, 3, 0.75, 0.25, ("model.onnx",))]


@pytest.mark.parametrize(
    ("broken", "place", "message"),
    [
        (version("b", start="1 / 0"), 3, "ZeroDivisionError: division by zero\n    1 / 0"),
        (version("b", update="speed"), 6, "NameError: name 'speed' is not defined\n    speed"),
        (version("b", draw="app.ctx.texture((1, 1), 9)"), 9, "components"),
        (version("b", draw="app.attach(3)"), 9, "Expected a Worker or a task"),
        (version("b", update="if"), 6, "SyntaxError"),
        (version("b") + "import no_such_module", 13, "ModuleNotFoundError"),
        ("import os\n\ndef update(app):\n    pass", 3, "update(app, dt)"),
        ("async def draw(app):\n    pass", 1, "plain function"),
        ("def draw(app):\n    draw(app)", 2, "RecursionError"),
    ],
)
def test_an_error_shows_its_line_once_and_the_last_good_version_goes_on(
    script, caplog, broken, place, message
):
    host = script.open(version("a"))
    script.tick()
    script.save(broken)
    for _ in range(4):
        assert script.tick()[-2:] == frame("a")
    assert errors(caplog) == [host.error]
    assert host.error.startswith(f"{script.path}:{place}: ")
    assert message in host.error
    assert host.error.count("\n") < 4
    script.save(version("c"))
    assert script.tick() == ["stop a", "start c", *frame("c")]
    assert host.error is None


def test_a_text_that_does_not_load_leaves_the_running_version_untouched(script):
    script.open(version("a"))
    script.tick()
    for text in ("def (", "raise ValueError"):
        script.save(text)
        assert script.tick(3) == frame("a") * 3


def test_a_late_error_goes_back_past_versions_that_failed(script):
    host = script.open(version("a"))
    script.tick()
    for name in "bc":
        script.save(version(name, update="assert 'x' not in app.input.pressed"))
        assert script.tick(5)[-2:] == frame(name)
        host.input.pressed.add("x")
        assert script.tick() == [f"update {name}", f"stop {name}", "start a", *frame("a")]
        assert not host.input.pressed


def test_with_no_good_version_it_keeps_trying_and_says_so_once(script, caplog):
    script.open(version("a", update="assert app.time > 0.8, f'too early at {app.time}'"))
    assert script.tick(4) == ["start a", *["update a"] * 3, *frame("a")]
    assert len(errors(caplog)) == 1


def test_a_first_version_that_cannot_start_waits_for_a_save_even_of_the_same_text(script):
    host = script.open(version("a", start="app.state['missing']"))
    assert script.tick(3) == ["start a"]
    assert "game.py:3: KeyError" in host.error
    host.state["missing"] = 1
    os.utime(script.path, (1, 1))
    script.wait()
    assert script.tick() == ["start a", *frame("a")]


def test_an_error_in_stop_is_shown_from_the_text_that_ran(script):
    host = script.open(version("a", stop="raise OSError('old')"))
    script.tick()
    script.save(version("b"))
    assert script.tick()[-2:] == frame("b")
    assert host.error.endswith(":12: OSError: old\n    raise OSError('old')")


def test_modules_beside_the_script_import_and_show_in_errors(script):
    script.path.with_name("beside_game.py").write_text("def fail():\n    raise KeyError(1)\n")
    host = script.open(
        """
        from __future__ import annotations
        import dataclasses, beside_game
        @dataclasses.dataclass
        class Ship:
            x: float = 0
        def start(app):
            beside_game.fail()
        """
    )
    script.tick()
    assert host.error.splitlines() == [
        f"{script.path.with_name('beside_game.py')}:2: KeyError: 1",
        "    raise KeyError(1)",
        f"  called from {script.path}:7",
        "    beside_game.fail()",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_byte_order_marks_and_line_ends(script, encoding, newline):
    text = version("é", draw="raise ValueError('''ü\n''')")
    script.path.write_bytes(text.replace("\n", newline).encode(encoding))
    host = script.open()
    assert script.tick() == ["start é", *frame("é")]
    assert host.error == f"{script.path}:9: ValueError: ü\n\n    raise ValueError('''ü"


@pytest.mark.parametrize(("encoding", "message"), [("utf-16", "Save it as UTF-8"), ("cp1252", "utf-8")])
def test_other_encodings_are_named(script, encoding, message):
    script.path.write_bytes(version("é").encode(encoding))
    host = script.open()
    assert script.tick() == []
    assert message in host.error


@pytest.fixture
def patient(monkeypatch):
    """No pause of a busy machine makes the watcher take a save for a file that is gone."""
    monkeypatch.setattr(watcher, "_SAVE_SECONDS", 600)


def test_an_editor_that_renames(script, caplog, patient):
    script.open(version("a"))
    script.tick()
    script.path.rename(script.path.with_suffix(".py~"))
    time.sleep(0.15)
    assert script.tick(2) == frame("a") * 2
    script.path.with_suffix(".tmp").write_text(version("b"))
    script.path.with_suffix(".tmp").replace(script.path)
    script.wait()
    assert script.tick() == ["stop a", "start b", *frame("b")]
    assert not errors(caplog)


def test_an_editor_that_truncates_and_writes_in_pieces(script, caplog, monkeypatch, patient):
    host = script.open(version("a"))
    script.tick()
    pieces, pause = [version("b")[:25], version("b")[25:]], host._watcher._stop.wait
    with script.path.open("wb", buffering=0) as file:
        time.sleep(0.15)
        assert script.tick(2) == frame("a") * 2

        def write_during_the_pause(seconds):
            if pieces:
                file.write(pieces.pop(0).encode())
            return pause(seconds)

        monkeypatch.setattr(host._watcher._stop, "wait", write_during_the_pause)
        script.wait()
    assert script.tick() == ["stop a", "start b", *frame("b")]
    assert not errors(caplog)


def test_two_saves_with_the_same_size_and_time(script):
    script.save(version("a"))
    os.utime(script.path, (5, 5))
    script.open()
    for name in "bcd":
        script.path.write_text(version(name))
        os.utime(script.path, (5, 5))
        script.wait()
        assert script.tick()[-2:] == frame(name)


def test_a_link_follows_its_target_and_can_be_pointed_elsewhere(script, tmp_path):
    for name in "ac":
        (tmp_path / name).mkdir()
        (tmp_path / name / "real.py").write_text(version(name))
    symlink(tmp_path / "a/real.py", script.path)
    script.open()
    script.save(version("b"))
    assert script.tick()[-2:] == frame("b")
    symlink(tmp_path / "c/real.py", script.path.with_suffix(".new"))
    script.path.with_suffix(".new").replace(script.path)
    script.wait()
    assert script.tick()[-2:] == frame("c")
    script.save(version("d"))
    assert script.tick()[-2:] == frame("d")


def test_a_folder_that_is_replaced(script):
    script.open(version("a"))
    script.tick()
    folder = script.path.parent
    # Windows refuses at the moment when the watcher is looking.
    until(lambda: shutil.rmtree(folder, ignore_errors=True) or not folder.exists())
    folder.mkdir()
    for name in "bc":
        script.save(version(name))
        assert script.tick()[-2:] == frame(name)


def test_a_file_that_stays_away_is_reported_once_and_one_that_stays_empty_is_loaded(
    script, caplog, monkeypatch
):
    monkeypatch.setattr(watcher, "_SAVE_SECONDS", 0)
    host = script.open(version("a"))
    script.tick()
    script.path.unlink()
    script.wait()
    assert script.tick(3) == frame("a") * 3
    assert errors(caplog) == [host.error]
    assert "Cannot read" in host.error
    script.save("")
    assert script.tick(2) == ["stop a"]
    assert host.error is None


def test_a_frame_neither_reads_the_file_nor_sleeps(script, monkeypatch):
    script.open(version("a"))
    script.save(version("b"))
    callers = []

    def noting(function):
        return lambda *arguments: callers.append(threading.current_thread()) or function(*arguments)

    monkeypatch.setattr(time, "sleep", noting(time.sleep))
    monkeypatch.setattr(watcher, "_snapshot", noting(watcher._snapshot))
    monkeypatch.setattr(Path, "read_bytes", noting(Path.read_bytes))
    assert script.tick() == ["start b", *frame("b")]
    assert threading.current_thread() not in callers


@pytest.mark.parametrize("is_released", [True, False])
def test_the_thread_ends_with_a_host_that_is_released_or_dropped(script, monkeypatch, is_released):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    others = set(threading.enumerate())
    script.open("")
    (thread,) = set(threading.enumerate()) - others
    if is_released:
        script.host.release()
    else:
        script.host = None
        gc.collect()
    thread.join(60)
    assert not thread.is_alive()


def test_a_system_that_refuses_to_watch_is_reported_and_the_script_still_runs(script, caplog, monkeypatch):
    def refuse(*arguments):
        raise OSError("Too many open files")

    monkeypatch.setattr("watchfiles.main.RustNotify", refuse)
    script.open(version("a"))._watcher._thread.join(60)
    assert script.tick() == ["start a", *frame("a")]
    assert "Too many open files" in errors(caplog)[0]


@pytest.mark.parametrize("kind", [SystemExit, KeyboardInterrupt])
def test_leaving_reaches_the_loop_and_the_context_is_as_it_was(script, ctx, kind):
    attributes = set(vars(ctx))
    host = script.open(version("a", update=f"raise {kind.__name__}"))
    with pytest.raises(kind):
        script.tick()
    assert set(vars(ctx)) - attributes <= {"_tensel_device"}
    host.release()
    assert script.log[-1] == "stop a"


def test_draw_and_the_host_find_the_target_bound(script, ctx, target):
    script.open(
        """
        def start(app):
            app.other = app.ctx.simple_framebuffer((2, 2))
        def update(app, dt):
            app.other.use()
        def draw(app):
            app.ctx.clear(0, 1, 0, 1)
            app.other.use()
        """
    )
    script.tick()
    assert ctx.fbo is target
    assert (ts.image_from_texture(target) == (0, 255, 0, 255)).all()


def test_bad_arguments(script, ctx):
    with pytest.raises(ts.InputError, match="no script file"):
        script.open()
    script.save(version("a", update="app.state['host'].tick(0)"))
    for options in ({"budget_ms": 0}, {"budget_ms": float("nan")}, {"source": 1.5}):
        with pytest.raises(ts.InputError, match=next(iter(options))):
            script.open(**options)
    host = script.open()
    with pytest.raises(ts.InputError, match="seconds"):
        host.tick(None)
    host.state["host"] = host
    script.tick()
    assert "cannot tick or release its own host" in host.error


ODD_ERRORS = [
    ("import asyncio; raise asyncio.CancelledError()", "CancelledError"),
    ("raise GeneratorExit", "GeneratorExit"),
    ("raise BaseExceptionGroup('tasks', [BaseException()])", "tasks"),
    ("raise type('Odd', (Exception,), {'__str__': lambda self: self.typo})()", "Odd: <its __str__ raised"),
    ("raise type('Odd', (Exception,), {'__str__': lambda self: 3})()", "Odd: <its __str__ raised"),
    ("raise SyntaxError('mine', (3, 'here', 1, 4))", "SyntaxError: mine"),
]


@pytest.mark.parametrize("hook", ["top", "start", "update", "draw", "stop"])
@pytest.mark.parametrize(("statement", "shown"), ODD_ERRORS)
def test_no_kind_of_error_leaves_the_host(script, caplog, hook, statement, shown):
    script.open(statement if hook == "top" else version("a", **{hook: statement}))
    script.tick(2)
    script.host.release()
    (message,) = errors(caplog)
    assert shown in message and "game.py:" in message


@pytest.mark.parametrize("kind", [SystemExit, KeyboardInterrupt])
def test_a_wish_to_quit_leaves_the_host_also_from_a_group(script, kind):
    script.open(version("a", draw=f"raise BaseExceptionGroup('', [ValueError(), {kind.__name__}()])"))
    with pytest.raises(kind):
        script.tick()


def test_a_script_that_breaks_what_the_host_uses_is_told_so(script):
    script.open(version("a", draw="app.input.pressed = None"))
    assert script.tick(2)[-2:] == frame("a")
    assert "AttributeError" in script.host.error


def test_a_script_that_releases_its_camera_gets_another(script, tmp_path):
    (tmp_path / "dot.pgm").write_bytes(b"P5 1 1 255 x")
    script.open(version("a", update="app.frame.read(); app.camera.release()"), source=tmp_path / "dot.pgm")
    assert script.tick(3)[-2:] == frame("a")
    assert script.host.error is None
