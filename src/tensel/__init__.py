"""Runs vision networks inside a game or graphics loop, on OpenGL shaders."""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from tensel._base.errors import DeviceError, InputError, ModelError, TenselError, UnsupportedError
from tensel._base.interrupts import Held as _Held
from tensel._gl.attaching import current_context
from tensel._gl.context import create_context
from tensel._gl.wrapped import wrap
from tensel._runtime.readback import Readback
from tensel._runtime.tensor import Tensor

if TYPE_CHECKING:
    from tensel._loading import load
    from tensel._media.camera import Camera
    from tensel._media.images import image_from_texture, save_image, surface_from_texture, texture_from_image
    from tensel._media.recorder import Recorder
    from tensel._media.virtual_camera import VirtualCamera
    from tensel._media.window import Window
    from tensel._model import Model
    from tensel._runtime.budget.frame_budget import FrameBudget
    from tensel._runtime.worker import Worker
    from tensel._scripting import ScriptHost
    from tensel._textures import Region, TextureTransform, to_tensor, to_texture
    from tensel.functional._graph import FunctionalGraph

__version__ = "0.1.0"

if sys.platform == "win32":
    # With them a webcam can take 20 s to open. OpenCV sees the setting only if it is imported after this.
    os.environ.setdefault("OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS", "0")

__all__ = [
    "Camera",
    "DeviceError",
    "FrameBudget",
    "FunctionalGraph",
    "InputError",
    "Model",
    "ModelError",
    "Readback",
    "Recorder",
    "Region",
    "ScriptHost",
    "TenselError",
    "Tensor",
    "TextureTransform",
    "UnsupportedError",
    "VirtualCamera",
    "Window",
    "Worker",
    "create_context",
    "current_context",
    "image_from_texture",
    "load",
    "save_image",
    "surface_from_texture",
    "texture_from_image",
    "to_tensor",
    "to_texture",
    "wrap",
]

# Imported at first use, so that a program pays only for the parts that it needs.
_HOMES = {
    "Camera": "_media.camera",
    "FrameBudget": "_runtime.budget.frame_budget",
    "FunctionalGraph": "functional._graph",
    "Model": "_model",
    "Recorder": "_media.recorder",
    "Region": "_textures",
    "ScriptHost": "_scripting",
    "TextureTransform": "_textures",
    "VirtualCamera": "_media.virtual_camera",
    "Window": "_media.window",
    "Worker": "_runtime.worker",
    "image_from_texture": "_media.images",
    "load": "_loading",
    "save_image": "_media.images",
    "surface_from_texture": "_media.images",
    "texture_from_image": "_media.images",
    "to_tensor": "_textures",
    "to_texture": "_textures",
}
_PUBLIC_MODULES = ("backend", "functional", "layout", "vision")


def __dir__() -> list[str]:
    return [*__all__, *_PUBLIC_MODULES]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES and name not in _PUBLIC_MODULES:
            raise AttributeError(f"module 'tensel' has no attribute {name!r}")
        with _Held():  # an extension whose import is interrupted may crash, or never load again
            module = import_module(f"tensel.{_HOMES.get(name, name)}")
        value = globals()[name] = getattr(module, name) if name in _HOMES else module
        return value
