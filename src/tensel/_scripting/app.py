"""What a script's hooks are given."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import moderngl

from tensel._base.errors import InputError
from tensel._gl.device import Device
from tensel._media.camera import Camera
from tensel._media.input import Input
from tensel._runtime.budget.attachment import Callback
from tensel._runtime.budget.frame_budget import FrameBudget, is_task
from tensel._scripting.context import ScriptContext
from tensel._scripting.frames import Frames, Picture
from tensel._scripting.shaders import Builtins, Shaders
from tensel._scripting.sliders import Sliders

T = TypeVar("T")


@dataclass
class Stage:
    """What outlives each version of a script."""

    device: Device
    ctx: ScriptContext
    frames: Frames
    args: tuple[str, ...]
    folder: Path
    shaders: Shaders
    sliders: Sliders
    input: Input = field(default_factory=Input)
    state: dict[Any, Any] = field(default_factory=dict)
    target: moderngl.Framebuffer | None = None
    time: float = 0.0


class App:
    """Each version of a script gets a new one, so attributes that it sets here go with that version."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._budget = FrameBudget(stage.ctx)

    @property
    def ctx(self) -> moderngl.Context:
        return self._stage.ctx

    @property
    def target(self) -> moderngl.Framebuffer:
        """The framebuffer to draw to. It is bound when `draw` is called."""
        if self._stage.target is None:
            raise InputError("There is no framebuffer to draw to. Call `use()` on one before `tick`.")
        return self._stage.target

    @property
    def frame(self) -> Picture:
        """The source's newest picture."""
        return self._stage.frames.picture

    @property
    def is_new_frame(self) -> bool:
        """Whether `frame` changed since the last tick. Always true of a source that is no camera or file."""
        frames = self._stage.frames
        return frames.camera is None or frames.is_new

    @property
    def camera(self) -> Camera | None:
        """The camera behind `frame`, if there is one."""
        return self._stage.frames.camera

    @property
    def input(self) -> Input:
        return self._stage.input

    @property
    def state(self) -> dict[Any, Any]:
        """Kept over reloads, with all that it refers to."""
        return self._stage.state

    @property
    def args(self) -> tuple[str, ...]:
        """What followed the script's name on the command line."""
        return self._stage.args

    @property
    def time(self) -> float:
        """The sum of every `dt` so far. A reload does not reset it."""
        return self._stage.time

    @property
    def budget(self) -> FrameBudget:
        """What runs the attached work. The host ticks it; read its `stats`."""
        return self._budget

    def attach(
        self,
        task_or_worker: T,
        on_result: Callback | None = None,
        *,
        source: Any = None,
        share: float = 1,
        max_rate: float | None = None,
        motion: Any = None,
    ) -> T:
        """`FrameBudget.attach`, between `update` and `draw`. A task's `source` is `frame` by default."""
        if source is None and is_task(task_or_worker):
            source = self.camera or self.frame
        return self._budget.attach(
            task_or_worker, on_result, source=source, share=share, max_rate=max_rate, motion=motion
        )

    def shader(self, path: str | os.PathLike[str], /, **values: Any) -> None:
        """Draws a fragment shader over the framebuffer in use. `path` counts from the script's folder.

        Each keyword sets the uniform of that name. The shader may also declare `picture`, `time`,
        `resolution`, `mouse` and the input `uv`. A mistake in it is shown, and its last good program goes on.
        """
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"Expected the path of a fragment shader's file, got {type(path).__name__}.")
        builtins: Builtins = {
            "picture": lambda size: self.frame,
            "time": lambda size: self.time,
            "resolution": lambda size: size,
            "mouse": lambda size: (self.input.mouse[0], self.target.height - self.input.mouse[1]),
        }
        file = Path(os.path.abspath(self._stage.folder / os.path.expanduser(path)))
        self._stage.shaders.draw(file, values, builtins)

    def slider(
        self, name: str, low: float, high: float, value: float | None = None, *, step: float | None = None
    ) -> float:
        """Shows a slider until the next reload, and returns its number, so call it each frame.

        That is `value`, by default the middle, until the user moves it. It then lasts over reloads.
        """
        return self._stage.sliders.ask(name, low, high, value, step)

    def detach(self, task_or_worker: Any) -> None:
        """Stops running it. It is not released, and can be attached again."""
        self._budget.detach(task_or_worker)
