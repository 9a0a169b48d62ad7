"""What a report says of the machine. Nothing here names the user, the computer or a folder."""

from __future__ import annotations

import os
import platform
from contextlib import suppress
from dataclasses import asdict
from importlib import metadata

import tensel as ts
from tensel._gl.device import Device
from tensel._tools.suite.case import Figures

_PACKAGES = ("moderngl", "numpy", "onnx", "onnxruntime", "onnxruntime-gpu", "onnxruntime-directml", "torch")


def software() -> Figures:
    versions = {"tensel": ts.__version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return {"system": platform.system(), "processor": platform.machine(), "cores": os.cpu_count(), **versions}


def device_facts(device: Device) -> Figures:
    return {
        "vendor": device.vendor,
        "renderer": device.renderer,
        "opengl": device.version,
        "kernels": "compute shaders" if device.has_compute else "transform feedback",
        "is_software": device.profile.is_synchronous,
        "limits": asdict(device.limits),
    }
