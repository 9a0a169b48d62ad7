"""Runs a script in someone's frame loop, and reloads it when it or one of its files is saved."""

from __future__ import annotations

import logging
import math
import os
import sys
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import moderngl

from tensel._base.arguments import checked_positive
from tensel._base.errors import InputError
from tensel._gl.device import Device
from tensel._media.input import Input
from tensel._model.cache import ModelCache
from tensel._scripting.app import App, Stage
from tensel._scripting.context import ScriptContext
from tensel._scripting.frames import Frames, FrameSource
from tensel._scripting.holds import Holds
from tensel._scripting.script import SavedScript, forget
from tensel._scripting.shaders import Shaders
from tensel._scripting.sliders import Sliders
from tensel._scripting.sources import Sources
from tensel._scripting.version import Version
from tensel._scripting.watcher import Watcher

_log = logging.getLogger("tensel")


class ScriptHost:
    """Runs the `start`, `update`, `draw` and `stop` functions of the Python file at `path`.

    Call `tick(dt)` each frame, with the framebuffer bound that the script is to draw to. `source` becomes
    `app.frame`, `args` becomes `app.args`, and all that the script attaches shares `budget_ms` a frame.
    The script's errors are not raised: they are logged on the "tensel" logger and kept in `error`.
    """

    def __init__(
        self,
        ctx: moderngl.Context,
        path: str | os.PathLike[str],
        *,
        source: FrameSource = 0,
        budget_ms: float = 4.0,
        args: Sequence[str] = (),
    ) -> None:
        self._device = device = Device.of(ctx)
        self._path = checked_script(path)
        self.budget_ms = budget_ms
        frames = Frames(ctx, source)
        self._watcher = Watcher(self._path)
        self._stop_watching = weakref.finalize(self, self._watcher.stop)
        shaders = Shaders(device, self._watcher.add)
        self._stage = Stage(
            device, ScriptContext(ctx), frames, tuple(args), self._path.parent, shaders, Sliders(ctx)
        )
        self._holds = Holds(device)
        self._models: ModelCache | None = ModelCache.hold()
        self._running: Version | None = None
        self._last_good: SavedScript | None = None
        self._no_script = SavedScript(self._path, b"")  # takes the errors while no version runs
        self._sources = Sources(self._no_script, self._watcher.add)
        self._text = b""  # of the script, as it was last saved
        self._compromises: list[SavedScript] = []  # still to try, if the newest files fail
        self._error: str | None = None
        self._file_error: str | None = None
        self._is_ticking = self._is_released = False
        # Last, so that a module beside the script never hides one of the host's.
        self._import_folder = str(self._path.parent)
        sys.path.append(self._import_folder)

    @property
    def budget_ms(self) -> float:
        return self._budget_ms

    @budget_ms.setter
    def budget_ms(self, value: float) -> None:
        self._budget_ms = checked_positive("budget_ms", value)

    @property
    def state(self) -> dict[Any, Any]:
        """The script's `app.state`."""
        return self._stage.state

    @property
    def input(self) -> Input:
        """The script's `app.input`, for you to fill. `tick` clears `pressed`, `clicked` and `scroll`."""
        return self._stage.input

    @property
    def error(self) -> str | None:
        """The latest error, with its file and line, until the next save."""
        return self._file_error or self._error or next(iter(self._stage.shaders.errors.values()), None)

    def tick(self, dt: float) -> None:
        """One frame: reloads if needed, then `update`, the attached work with its callbacks, and `draw`."""
        if not isinstance(dt, Real) or not 0 <= float(dt) < math.inf:
            raise InputError(f"dt must be the seconds since the last frame, got {dt!r}.")
        self._check_idle()
        if self._is_released:
            raise InputError(
                "This ScriptHost was released. Make a new one, or release it after its last use."
            )
        self._device.enter()
        stage = self._stage
        stage.target = self._device.ctx.fbo
        stage.time += dt
        self._is_ticking = True
        try:
            # A script can break what the host works with too, as by releasing the target.
            with self._reporting():
                stage.frames.advance()
            with (
                self._reporting(),
                self._sources.serving(),
                stage.sliders.following(stage.input, stage.target),
            ):
                self._reload_if_saved()
                while not self._run_frame(dt) and self._go_back():
                    pass
            with self._reporting():
                stage.sliders.draw(stage.target)
        finally:
            self._is_ticking = False
            with self._reporting():
                self._bind_target()
            with self._reporting():
                stage.input.pressed.clear()
                stage.input.clicked.clear()
                stage.input.scroll = 0.0

    def release(self) -> None:
        """Calls `stop`, and frees `state` and all else that the script made. Releasing twice is harmless."""
        self._check_idle()
        if self._is_released:
            return
        self._is_released = True
        self._stop_watching()
        try:
            self._stop()
        finally:
            if self._import_folder in sys.path:
                sys.path.remove(self._import_folder)
            self._stage.state, self._models = {}, None
            self._sources.forget_modules()
            self._stage.frames.release()
            self._stage.sliders.release()
            self._device.dispose(self._stage.shaders.release)
            self._device.dispose(self._stage.ctx.free_dropped)
            self._device.dispose(self._holds.release)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def _check_idle(self) -> None:
        if self._is_ticking:
            raise InputError(
                "A script cannot tick or release its own host. To end the loop, call sys.exit()."
            )

    def _reload_if_saved(self) -> None:
        saves = self._watcher.take()
        self._stage.shaders.note_saves(saves)
        saves = {path: saved for path, saved in saves.items() if path in self._sources.paths}
        if self._path in saves:
            self._file_error = saves[self._path].problem
            if self._file_error:
                _log.error("%s", saves.pop(self._path).problem)
            else:
                self._text = saves[self._path].content
        if not saves:
            return
        self._error = None
        if self._running is not None and self._running.is_good:
            self._last_good = self._running.script
        self._compromises = self._compromises_for(set(saves))
        script = SavedScript(self._path, self._text)
        module = self._import(script)
        has_started = self._start_compromise() if module is None else self._start(script, module)
        if not has_started and self._running is None:
            self._go_back()

    def _compromises_for(self, saved: set[Path]) -> list[SavedScript]:
        """The last good version with the files just saved, and then with all but one of them."""
        if self._last_good is None:
            return []
        good, scripts = self._last_good.files, []
        changed = {path for path, old in good.items() if self._watcher.add(path).content != old}
        for fresh in saved, *(saved - {path} for path in sorted(saved)):
            if fresh & changed and changed - fresh:
                pinned = {path: old for path, old in good.items() if path not in fresh}
                scripts.append(SavedScript(self._path, pinned.get(self._path, self._text), pinned))
        return scripts

    def _start_compromise(self) -> bool:
        """Its errors may only follow from the one that is shown, so they do not replace that."""
        error, has_started = self._error, False
        while self._compromises and not has_started:
            script = self._compromises.pop(0)
            module = self._import(script)
            has_started = module is not None and self._start(script, module)
        self._error = error
        return has_started

    def _import(self, script: SavedScript) -> ModuleType | None:
        with self._reporting(script):
            return self._sources.run(script)
        return None

    def _start(self, script: SavedScript, module: ModuleType) -> bool:
        """Replaces the running version. Its `stop` comes first, so that it can close what `start` opens."""
        if self._running is not None and self._running.is_loaded:
            self._holds.release()
        self._holds.take()
        self._stop()
        self._stage.ctx.free_dropped()
        self._stage.sliders.hide()
        self._stage.shaders.errors.clear()
        version = Version(script, module, App(self._stage))
        try:
            with self._reporting(script):
                self._bind_target()
                version.call("start")
                self._running = version
        finally:
            if self._running is None:
                forget(module)
        return self._running is not None

    def _stop(self) -> None:
        version, self._running = self._running, None
        if version is None:
            return
        try:
            with self._reporting(version.script):
                version.call("stop")
        finally:
            forget(version.module)

    def _go_back(self) -> bool:
        """Starts the last good version in place of a later one, if there is one."""
        if self._start_compromise():
            return True
        script = self._last_good
        if script is None or (self._running is not None and self._running.script is script):
            return False
        script.pinned = dict(script.files)
        module = self._import(script)
        if module is None or not self._start(script, module):
            self._last_good = None
            return False
        _log.warning("Going on with the last good version of %s.", self._path.name)
        return True

    def _run_frame(self, dt: float) -> bool:
        version = self._running
        if version is None:
            return True
        with self._reporting(version.script):
            version.call("update", dt)
            version.app.budget.budget_ms = self._budget_ms
            version.app.budget.tick()
            self._bind_target()
            version.call("draw")
            version.frames += 1
            return True
        return False

    def _bind_target(self) -> None:
        target = self._stage.target
        if target is not None and self._device.ctx.fbo is not target:
            target.use()

    @contextmanager
    def _reporting(self, script: SavedScript | None = None) -> Iterator[None]:
        """Ends the block at any error, and reports it. Only a wish to quit gets out."""
        try:
            yield
        except BaseException as error:
            if (request := _request_to_quit(error)) is not None:
                raise request from None
            self._report(script or (self._running.script if self._running else self._no_script), error)

    def _report(self, script: SavedScript, error: BaseException) -> None:
        """Once for each line and kind of error: the message may hold numbers that change every frame."""
        key = (type(error).__qualname__, *script.places(error)[-1:])
        if key not in script.reported:
            script.reported.add(key)
            self._error = script.describe(error)
            _log.error("%s", self._error)


def _request_to_quit(error: BaseException) -> BaseException | None:
    """Also from within a group, in which asyncio and its kin deliver them."""
    if isinstance(error, BaseExceptionGroup):
        return next((found for found in map(_request_to_quit, error.exceptions) if found is not None), None)
    return error if isinstance(error, SystemExit | KeyboardInterrupt) else None


def checked_script(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a Python file, got {type(path).__name__}.")
    # A link is not resolved: it may be pointed at another file later.
    script = Path(os.path.abspath(os.path.expanduser(path)))
    if not script.is_file():
        raise InputError(f"There is no script file {str(script)!r}. Check the path.")
    return script
