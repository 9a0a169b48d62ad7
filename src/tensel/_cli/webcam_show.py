"""The loop of `tensel webcam`."""

from __future__ import annotations

import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import click

import tensel as ts
from tensel import vision
from tensel._base.errors import MissingModel
from tensel._cli.common import plain
from tensel._cli.showing import HEADLESS_FRAMES, counted_frames
from tensel._cli.webcam_effects import EFFECTS, GREEN_SCREEN, Scene
from tensel._gl.canvas import Canvas
from tensel._gl.device import Device
from tensel._media.video_out import VideoOut

# On a slow device a fixed budget would all go on moving old results, so effects get a share of a frame.
_LEAST_BUDGET_MS, _MOST_BUDGET_MS, _SHARE_OF_FRAME = 12, 250, 0.6
_USUAL_FPS, _MOST_FPS = 30, 240  # some streams declare the rate of their clock
_HEADLESS_FRAME_SECONDS = 1 / 60
_TEXT_HEIGHT = 18
_ALARM = (0.55, 0.08, 0.1, 0.9)


@dataclass(frozen=True)
class Settings:
    effects: dict[str, Path | None]
    source: str
    record: Path | None
    virtual_camera: bool
    models: Path | None
    background: str | None
    size: tuple[int, int] | None
    mirror: bool
    budget: float | None
    frames: int | None
    output: Path | None


class Show:
    """Draws at the camera's size, so that the output does not depend on the window. `stack` releases all."""

    def __init__(self, window: ts.Window, settings: Settings, stack: ExitStack) -> None:
        self._window, self._settings, ctx = window, settings, window.ctx
        self._tasks = _tasks(window, settings)
        # Processing a file takes every frame, however long that lasts.
        is_file = Path(settings.source).expanduser().is_file()
        is_unwatched = window.is_headless or settings.record is not None
        self._is_processing = is_file and is_unwatched and not settings.virtual_camera
        is_recorded_once = settings.record is not None and settings.frames is None
        self._camera = camera = stack.enter_context(
            ts.Camera(
                ctx,
                settings.source,
                size=settings.size,
                mirror=settings.mirror,
                loop=not is_recorded_once,
                stepped=self._is_processing,
            )
        )
        self._backdrop = settings.background and stack.enter_context(
            ts.Camera(ctx, settings.background, loop=True, stepped=self._is_processing)
        )
        self._canvas = Canvas(Device.of(ctx))
        self._overlay = vision.Overlay(ctx, self._canvas.fit(camera.size))
        self._preview = vision.Overlay(ctx, window.target, fit="letterbox")
        self._budget = None
        if settings.budget is not None or not self._is_processing:
            self._budget = ts.FrameBudget(ctx, settings.budget or _LEAST_BUDGET_MS)
            for task in self._tasks.values():
                self._budget.attach(task.prepare(camera), source=camera)
            self._draw()  # which compiles, before a recording's clock starts

        fps = camera.fps if camera.fps and camera.fps <= _MOST_FPS else _USUAL_FPS
        self._outputs: list[VideoOut] = []
        self.recorder = None
        if settings.virtual_camera:
            self._outputs.append(virtual := stack.enter_context(ts.VirtualCamera(ctx, camera.size, fps)))
            click.echo(f"In your call, choose the camera {plain(virtual.device)}.", err=True)
        if settings.record is not None:
            self.recorder = ts.Recorder(ctx, settings.record, fps, wait=self._is_processing)
            self._outputs.append(stack.enter_context(self.recorder))
        self.frames = 0

    def run(self) -> None:
        window, camera, limit = self._window, self._camera, self._limit()
        if self._is_processing and limit is None and camera.frame_count:
            click.echo(
                f"Processing about {counted_frames(camera.frame_count)}. Ctrl-C keeps what is done.", err=True
            )
        elif window.is_headless and limit is None:
            click.echo("Running. Ctrl-C stops it.", err=True)
        started = time.perf_counter()
        for _ in window:
            before, started = started, time.perf_counter()
            is_new = self._advance(camera)
            if not is_new and camera.status == "ended":
                break
            self._infer(is_new, started - before)
            # While nothing comes, the last picture goes on: a recording keeps time, and a call its camera.
            if is_new or camera.status != "live":
                self._draw()
                for output in self._outputs:
                    output.write(self._canvas.fit(camera.size))
            self.frames += 1
            if self.frames == limit:
                break
            if not window.is_headless:
                self._present()
            elif not self._is_processing:
                time.sleep(max(started + _HEADLESS_FRAME_SECONDS - time.perf_counter(), 0))

    def save_picture(self) -> None:
        if self._settings.output is not None:
            ts.save_image(self._canvas.fit(self._camera.size), self._settings.output)

    def _limit(self) -> int | None:
        """A run that nobody can close or watch ends by itself, and so does the recording of a picture."""
        is_unseen = self._window.is_headless and not self._outputs
        is_endless = self._is_processing and self._camera.status == "still"
        return self._settings.frames or (HEADLESS_FRAMES if is_unseen or is_endless else None)

    def _advance(self, camera: ts.Camera) -> bool:
        return camera.step() if self._is_processing else camera.update()

    def _infer(self, is_new: bool, frame_seconds: float) -> None:
        if self._budget is not None:
            share = min(max(1000 * _SHARE_OF_FRAME * frame_seconds, _LEAST_BUDGET_MS), _MOST_BUDGET_MS)
            self._budget.budget_ms = self._settings.budget or share
            self._budget.tick()
        elif is_new:
            for task in self._tasks.values():
                task(self._camera, follow=True)

    def _draw(self) -> None:
        if self._backdrop:
            self._advance(self._backdrop)
        self._overlay.target = self._canvas.fit(self._camera.size)
        scene = Scene(self._overlay, self._camera, self._backdrop or GREEN_SCREEN, self._settings.mirror)
        if not any(EFFECTS[name].covers for name in self._tasks):
            self._overlay.picture(self._camera)
        for name, task in self._tasks.items():
            EFFECTS[name].draw(scene, task.result)

    def _present(self) -> None:
        self._preview.picture(self._overlay.target)
        notes = list(filter(None, [self._camera.message, *(output.message for output in self._outputs)]))
        if self.recorder and not self.recorder.message:
            notes.insert(0, f"Recording {self.recorder.seconds:.0f} s")
        if notes:
            lines = "\n".join(notes).replace(". ", ".\n")
            height = _TEXT_HEIGHT * self._window.scale
            top = self._window.size[1] - (len(lines.splitlines()) + 0.5) * height
            self._preview.text(lines, (height / 2, top), color=_ALARM, height=height)


def _tasks(window: ts.Window, settings: Settings) -> dict[str, vision.Task]:
    """Raises one MissingModel for all that `tensel models get` could add."""
    tasks, missing, folder = {}, [], settings.models
    for name, model in settings.effects.items():
        effect = EFFECTS[name]
        if model is None and effect.download and folder is not None and not folder.exists():
            missing.append(effect.download)
            continue
        try:
            tasks[name] = effect.make(window.ctx, model or folder)
        except MissingModel as error:
            if model is not None or not error.names:
                raise ts.ModelError(
                    f"{error.cause} Name a model for the effect, as in {name}=FILE."
                ) from None
            missing += error.names
    if missing:
        raise MissingModel(f"These models are missing: {', '.join(missing)}.", names=missing)
    return tasks
