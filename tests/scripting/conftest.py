import gc
import textwrap
import time

import pytest

import tensel as ts


class Script:
    """A script file with its host. Hooks can note things with `app.state["log"].append`."""

    def __init__(self, ctx, path):
        self.ctx, self.path = ctx, path
        self.host = None
        self.log = []

    def save(self, text):
        self.path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        self.wait()

    def wait(self):
        """Returns once the host's thread has noticed the file as it is now, so the next tick acts on it."""
        if self.host is None:
            return
        watcher, deadline = self.host._watcher, time.monotonic() + 60
        while watcher._thread.is_alive() and watcher._changes():
            assert time.monotonic() < deadline, "the change was not noticed"
            time.sleep(0.002)

    def open(self, text=None, **options):
        if text is not None:
            self.save(text)
        self.host = ts.ScriptHost(self.ctx, self.path, **options)
        self.host.state["log"] = self.log
        return self.host

    def tick(self, count=1):
        """Gives what these ticks logged."""
        self.log.clear()
        for _ in range(count):
            self.host.tick(0.25)
        return list(self.log)


@pytest.fixture(scope="module", autouse=True)
def _few_objects():
    """Each reload runs the collector, which need not walk through all that earlier tests left."""
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(scope="session")
def _target(_session_context):
    """Never released: moderngl goes on binding the last framebuffer that was used."""
    _session_context.__enter__()
    return _session_context.framebuffer(_session_context.texture((8, 8), 4))


@pytest.fixture
def target(ctx, _target):
    _target.use()
    _target.clear()
    return _target


@pytest.fixture
def script(ctx, target, tmp_path):
    folder = tmp_path / "my scripts é"
    folder.mkdir()
    script = Script(ctx, folder / "game.py")
    yield script
    if script.host is not None:
        script.host.release()
