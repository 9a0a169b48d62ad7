"""Sets up what the comparison needs: the peers in a virtual environment, and two versions of Mesa."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import platformdirs

HOME = platformdirs.user_cache_path("tensel-bench")
PEER_PYTHON = HOME / "peers" / "bin" / "python"
_MESA = HOME / "mesa"
_SYSTEM_LAVAPIPE = Path("/usr/share/vulkan/icd.d")


def run(*command: object, **options: Any) -> None:
    subprocess.run([str(part) for part in command], check=True, **options)


def install(*packages: str) -> None:
    run(*["sudo"] * (os.geteuid() != 0), "apt-get", "install", "-y", *packages)


def set_up() -> None:
    if not (HOME / "peers" / "ready").exists():
        run(sys.executable, "-m", "venv", HOME / "peers")
        pip = (PEER_PYTHON, "-m", "pip", "install", "--quiet")
        run(*pip, "numpy", "ai-edge-litert", "onnxruntime-webgpu")
        run(*pip, "--no-deps", "ncnn", "pnnx")  # their dependencies are several GB that we do not use
        (HOME / "peers" / "ready").touch()
    set_up_mesa()
    if not list(_SYSTEM_LAVAPIPE.glob("lvp_icd*.json")):
        install("mesa-vulkan-drivers")


def set_up_mesa() -> None:
    if not list(_MESA.glob("share/vulkan/icd.d/lvp_icd*.json")):
        if not shutil.which("micromamba"):
            sys.exit("Current Mesa comes from conda-forge: install micromamba first.")
        run(
            "micromamba", "create", "-y", "-q", "-p", _MESA, "-c", "conda-forge", "mesalib", "libegl", "libgl"
        )


def variables(mesa: str, shader_cache: Path) -> dict[str, str]:
    """The environment for "current" or "system" Mesa. Two versions crash if they share a shader cache."""
    drivers = _MESA / "share/vulkan/icd.d" if mesa == "current" else _SYSTEM_LAVAPIPE
    chosen = {
        "VK_ICD_FILENAMES": str(next(drivers.glob("lvp_icd*.json"), "")),
        "LIBGL_ALWAYS_SOFTWARE": "1",
        "MESA_SHADER_CACHE_DIR": str(shader_cache / mesa),
        "XDG_CACHE_HOME": str(shader_cache),  # leaves out the user's tuning
    }
    if mesa == "current":
        chosen["__EGL_VENDOR_LIBRARY_FILENAMES"] = str(_MESA / "share/glvnd/egl_vendor.d/50_mesa.json")
        chosen["LD_LIBRARY_PATH"] = str(_MESA / "lib")
    return {**os.environ, **chosen}


def convert_for_ncnn(model: Path, shape: tuple[int, ...], folder: Path) -> Path:
    converter = next((HOME / "peers").glob("lib/*/site-packages/pnnx/pnnx"))
    shutil.copyfile(model, folder / "model.onnx")
    sizes = ",".join(map(str, shape))
    command = [converter, "model.onnx", f"inputshape=[{sizes}]", "fp16=0"]
    subprocess.run(
        command, cwd=folder, capture_output=True, check=False
    )  # a failure shows when ncnn loads it
    return folder / "model.ncnn.param"
