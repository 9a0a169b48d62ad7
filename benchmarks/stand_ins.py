"""Sets up Mesa's AMD and Intel drivers on devices that execute nothing, but compile as the real ones do.

It needs Debian 12. Mesa 25 is unpacked from the backports beside the system's own, which stays as it is.
"""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from environments import HOME, install, run

_HOME = HOME / "stand-ins"
_USR = _HOME / "mesa" / "usr"
_LIBRARIES = _USR / "lib" / "x86_64-linux-gnu"
_PACKAGES = (
    *("mesa-drm-shim", "mesa-libgallium", "libegl-mesa0", "libglx-mesa0", "libgbm1", "libgl1-mesa-dri"),
    *("libdrm2", "libdrm-amdgpu1", "libdrm-intel1", "libdrm-dev"),
)
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_INTEL_SHIM = "libintel_noop_drm_shim.so"
# For each maker: the library that plays its kernel driver, and the variable that names the chip.
SHIMS = {
    "amd": (_LIBRARIES / "libamdgpu_noop_drm_shim.so", "AMDGPU_GPU_ID"),
    "intel": (_HOME / _INTEL_SHIM, "INTEL_STUB_GPU_PLATFORM"),
}


def set_up(maker: str) -> None:
    if not (_HOME / "ready").exists():
        with tempfile.TemporaryDirectory() as folder:
            _from_backports(Path(folder), "download", *_PACKAGES)
            _USR.parent.mkdir(parents=True, exist_ok=True)
            for package in Path(folder).glob("*.deb"):
                run("dpkg", "-x", package, _USR.parent)
        (_HOME / "ready").touch()
    if maker == "intel" and not (_HOME / _INTEL_SHIM).exists():
        with tempfile.TemporaryDirectory() as folder:
            _build_intel_shim(Path(folder))


def _from_backports(folder: Path, *request: str) -> None:
    """Has apt-get fetch into `folder`, with lists of its own and the system's mirror."""
    ask = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", "Release: bookworm"]
    mirrors = subprocess.run(ask, capture_output=True, text=True, check=True).stdout.split()
    if not mirrors:
        sys.exit("The stand-in drivers come from the backports of Debian 12: run this on that system.")
    (folder / "lists" / "partial").mkdir(parents=True)
    (folder / "sources.list").write_text(
        "".join(
            f"{kind} [signed-by={_KEYRING}] {mirrors[0]} bookworm-backports main\n"
            for kind in ("deb", "deb-src")
        )
    )
    settings = {
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": folder / "lists",
        "Dir::Cache": folder,
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    run(*apt, "update")
    run(*apt, "-t", "bookworm-backports", *request, cwd=folder)


def _build_intel_shim(folder: Path) -> None:
    """Debian leaves this one out, so it is built alone from the same source."""
    if not all(map(shutil.which, ("bison", "flex", "g++", "pkg-config"))):
        install("bison", "flex", "g++", "pkg-config", "libexpat1-dev", "zlib1g-dev")
    _from_backports(folder, "source", "--tar-only", "mesa")
    with tarfile.open(next(folder.glob("mesa_*.orig.tar.?z"))) as archive:
        archive.extractall(folder / "source", filter="data")
    for path in _LIBRARIES.glob("pkgconfig/libdrm*.pc"):
        path.write_text(path.read_text().replace("prefix=/usr", f"prefix={_USR}"))
    tools, build = folder / "tools" / "bin", folder / "build"
    run(sys.executable, "-m", "venv", tools.parent)
    run(tools / "pip", "install", "--quiet", "meson", "ninja", "mako", "pyyaml", "packaging")
    paths = {"PATH": f"{tools}:{os.environ['PATH']}", "PKG_CONFIG_PATH": str(_LIBRARIES / "pkgconfig")}
    options = ["buildtype=plain", "platforms=", "gallium-drivers=crocus", "vulkan-drivers="]
    options += [
        "tools=drm-shim,intel",
        *(f"{part}=disabled" for part in ("llvm", "glx", "egl", "gbm", "intel-rt")),
    ]
    source, target = next((folder / "source").iterdir()), f"src/intel/tools/{_INTEL_SHIM}"
    for command in (
        (tools / "meson", "setup", build, source, *(f"-D{option}" for option in options)),
        (tools / "ninja", "-C", build, target),
    ):
        run(*command, env=os.environ | paths, stdout=sys.stderr)
    shutil.copyfile(build / target, _HOME / _INTEL_SHIM)


def variables(maker: str, chip: str) -> dict[str, str]:
    """The environment in which a headless context is on that chip."""
    shim, chip_variable = SHIMS[maker]
    chosen = {
        "LD_PRELOAD": shim,
        chip_variable: chip,
        "LD_LIBRARY_PATH": _LIBRARIES,
        "__EGL_VENDOR_LIBRARY_FILENAMES": _USR / "share/glvnd/egl_vendor.d/50_mesa.json",
        "GBM_BACKENDS_PATH": _LIBRARIES / "gbm",
        "DRIRC_CONFIGDIR": _USR / "share/drirc.d",
        "LIBGL_ALWAYS_SOFTWARE": "0",
        "MESA_SHADER_CACHE_DISABLE": "true",
        "GALLIUM_THREAD": "0",  # the threaded context drops the compiler's messages
        "XDG_CACHE_HOME": _HOME / "cache",  # leaves out the user's tuning
    }
    return os.environ | {name: str(value) for name, value in chosen.items()}
