"""`app.shader`: the script's fragment shaders, each of which keeps its last good program."""

from __future__ import annotations

import codecs
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import moderngl
import numpy as np

from tensel._base import glsl
from tensel._base.errors import InputError
from tensel._gl.canvas import Canvas
from tensel._gl.device import Barrier, Device
from tensel._gl.inspection import Inspector
from tensel._gl.programs import Program, compile_program
from tensel._gl.scope import StateScope
from tensel._gl.surfaces import Surfaces
from tensel._media.camera import holder_of
from tensel._media.images import Upload
from tensel._scripting.watcher import Snapshot

_log = logging.getLogger("tensel")
_SAMPLER_2D = 0x8B5E
_VERSION = re.compile(r"^[ \t]*#[ \t]*version\b", re.MULTILINE)

Builtins = Mapping[str, Callable[[tuple[int, int]], Any]]  # each is given the size of the viewport


class _Compiled:
    def __init__(self, device: Device, path: Path, content: bytes) -> None:
        self.path = path
        self.program = _compile(device, path, content)
        shader = self.program.shader
        uniforms: list[Any] = [each for name in shader if isinstance(each := shader[name], moderngl.Uniform)]
        self.samplers = [each for each in uniforms if each.gl_type == _SAMPLER_2D and each.array_length == 1]
        self.defaults = {each: each.read() for each in uniforms if each not in self.samplers}


@dataclass
class _File:
    saved: Snapshot | None  # until it is compiled
    programs: list[_Compiled] = field(default_factory=list)  # the last that drew, then any newer one
    compile_error: str | None = None


class Shaders:
    def __init__(self, device: Device, watch: Callable[[Path], Snapshot]) -> None:
        self._device, self._watch = device, watch
        self._files: dict[Path, _File] = {}
        self.errors: dict[Path, str] = {}
        self._uploads: defaultdict[int, Upload] = defaultdict(lambda: Upload(device))  # by texture unit
        self._copies: defaultdict[int, Canvas] = defaultdict(lambda: Canvas(device))
        self._black = Canvas(device, 1)

    def note_saves(self, saves: Mapping[Path, Snapshot]) -> None:
        for path in saves.keys() & self._files.keys():
            self._files[path].saved = saves[path]
            self.errors.pop(path, None)

    def draw(self, path: Path, values: Mapping[str, Any], builtins: Builtins) -> None:
        """With the newest program that takes these values."""
        if path not in self._files:
            self._files[path] = _File(self._watch(path))
        file = self._files[path]
        self._compile_if_saved(path, file)
        error = file.compile_error
        for compiled in reversed(file.programs):
            try:
                self._draw(compiled, values, builtins)
            except _Misfit as misfit:
                error = error or f"{path}: {misfit}"
            else:
                _release(file.programs, file.programs.index(compiled))
                break
        if error is not None and path not in self.errors:
            self.errors[path] = error
            _log.error("%s", error)

    def release(self) -> None:
        for file in self._files.values():
            _release(file.programs, len(file.programs))
        for upload in self._uploads.values():
            upload.release()
        for canvas in *self._copies.values(), self._black:
            canvas.release()

    def _compile_if_saved(self, path: Path, file: _File) -> None:
        saved, file.saved = file.saved, None
        if saved is None:
            return
        file.compile_error = saved.problem
        if saved.problem is None:
            try:
                file.programs.append(_Compiled(self._device, path, saved.content))
            except InputError as error:
                file.compile_error = str(error)

    def _draw(self, compiled: _Compiled, values: Mapping[str, Any], builtins: Builtins) -> None:
        device, surfaces = self._device, self._device.service(Surfaces)

        def value_of(name: str, size: tuple[int, int] = (0, 0)) -> Any:
            return builtins[name](size) if name in builtins and name not in values else values.get(name)

        for sampler in compiled.samplers:
            if sampler.name not in values and sampler.name not in builtins:
                raise _Misfit(f"The shader reads `{sampler.name}`. Pass a picture of that name.")
        pictures = [
            self._texture(each.name, value_of(each.name), n) for n, each in enumerate(compiled.samplers)
        ]
        with StateScope(device) as scope:
            scope.save_program()  # moderngl binds a program to set its uniforms
            sampled = [
                surfaces.fetchable(scope, picture, unit, True) for unit, picture in enumerate(pictures)
            ]
            size = surfaces.draw_into_bound(scope)[2:]
            for unit, (sampler, surface) in enumerate(zip(compiled.samplers, sampled, strict=True)):
                if device.service(Inspector).is_drawn_into(scope, surface):
                    raise _Misfit(f"`{sampler.name}` is the picture that it draws into. Draw into another.")
                sampler.value = unit
            for uniform, default in compiled.defaults.items():
                value = value_of(uniform.name, size)
                uniform.write(default if value is None else _packed(uniform, value))
            scope.blend_over(is_premultiplied=False)
            device.barrier(Barrier.DRAWS)
            scope.draw(compiled.program)

    def _texture(self, name: str, picture: Any, unit: int) -> Any:
        """The whole picture, upright in GL, since the shader knows nothing of regions and row orders."""
        if picture is None:
            return self._black.fit((1, 1))
        surfaces = self._device.service(Surfaces)
        try:
            holder = holder_of(picture, self._uploads[unit])
            surface = surfaces.describe(holder)
        except InputError as error:
            raise _Misfit(f"`{name}` is a sampler2D. {error}") from None
        is_plain = surface.is_fetchable and not surface.top_first
        return holder if is_plain else surfaces.snapshot(holder, self._copies[unit])


class _Misfit(Exception):
    """The values do not fit the shader. Either may be the one that was edited last."""


def _release(programs: list[_Compiled], count: int) -> None:
    for _ in range(count):
        programs.pop(0).program.shader.release()


def _packed(uniform: Any, value: Any) -> bytes:
    count, kind = uniform.dimension * uniform.array_length, uniform.fmt[-1]
    try:
        numbers = np.asarray(value, np.float64).ravel()
    except (TypeError, ValueError):
        raise _Misfit(f"`{uniform.name}` takes numbers, and was given {type(value).__name__}.") from None
    # A compiler may drop the end of an array that the shader never reads.
    if len(numbers) < count or (len(numbers) > count and uniform.array_length == 1):
        raise _Misfit(
            f"`{uniform.name}` takes {count} number{'s' * (count > 1)}, and was given {len(numbers)}."
        )
    return numbers[:count].astype(kind).tobytes()


def _compile(device: Device, path: Path, content: bytes) -> Program:
    if b"\0" in content:
        raise InputError(f"{path}: The file is not UTF-8 text. Save it as UTF-8.")
    text = b"\n".join(content.removeprefix(codecs.BOM_UTF8).splitlines()).decode(errors="replace")
    code = glsl.without_comments(text)  # some drivers refuse letters outside ASCII, even there
    head = "" if _VERSION.search(code) else "#version 330 core\n"
    vertex = glsl.assemble("scripting/cover.vert", version=device.glsl_version)
    try:
        return Program(text, device.own(compile_program(device.ctx, f"{head}{code}\n", vertex)))
    except moderngl.Error as error:
        lines, report = text.split("\n"), dict[int, str]()
        for place, message in glsl.logged_errors(str(error)):
            number = min(max(place - bool(head), 1), len(lines))
            # Further errors in a line mostly follow from its first.
            report.setdefault(number, f"{path}:{number}: {message}\n    {lines[number - 1].strip()}")
        raise InputError("\n".join(report.values()) or f"{path}: {' '.join(str(error).split())}") from None
