"""The packages that a game can do without. Each is imported by the function that uses it, after `require`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from tensel._base.errors import DeviceError
from tensel._base.interrupts import Held

# Each by the name that it is imported by, with the name that pip knows.
DISPENSABLE = {
    "av": "av",
    "cv2": "opencv-python",
    "glfw": "glfw",
    "huggingface_hub": "huggingface_hub",
    "onnxruntime": "onnxruntime",
    "pooch": "pooch",
    "pyvirtualcam": "pyvirtualcam",
    "requests": "requests",
    "rich": "rich",
    "watchfiles": "watchfiles",
    "yaml": "pyyaml",
}
_QT_BINDINGS = ("PyQt5", "PyQt6", "PySide2", "PySide6")
_QT_SETTINGS = ("QT_QPA_PLATFORM_PLUGIN_PATH", "QT_QPA_FONTDIR")


class MissingPackage(DeviceError, ImportError):
    """A package is not installed, does not load, or was left out of a frozen program."""


def require(*packages: str, purpose: str) -> None:
    """Imports the packages, or says that `purpose`, the subject of a sentence, needs one of them.

    The caller's own `import` still follows, since that is what mypy and PyInstaller see.
    """
    for package in packages:
        if sys.modules.get(package):
            continue
        try:
            with Held(), _sparing_qt():  # an extension whose import is interrupted cannot be imported again
                import_module(package)
        except ImportError as error:
            raise MissingPackage(
                f"{purpose} needs {DISPENSABLE[package]}, which could not be imported ({error}). "
                f"{_remedy(package, error)}",
                name=package,
            ) from error


def _remedy(package: str, error: ImportError) -> str:
    if not isinstance(error, ModuleNotFoundError):
        return f"Install the system library that it lacks, or install {DISPENSABLE[package]} again."
    if getattr(sys, "frozen", False):
        missing = (error.name or package).partition(".")[0]
        return f"This program was built without it. Build it again, and do not exclude the module {missing}."
    return f"Install it with `pip install {DISPENSABLE[package]}`."


@contextmanager
def _sparing_qt() -> Iterator[None]:
    """On Linux, importing OpenCV points Qt at OpenCV's own plug-in, which aborts an app with another Qt.

    Without such an app the settings stay, since `cv2.imshow` needs them.
    """
    is_qt_app = any(binding in sys.modules for binding in _QT_BINDINGS)
    settings = {name: os.environ.get(name) for name in _QT_SETTINGS if is_qt_app}
    try:
        yield
    finally:
        for name, value in settings.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
