"""The files that `tensel run` reads and writes. Pictures are RGB or RGBA arrays, top row first."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tensel._base.errors import InputError
from tensel._base.files import note_input, replacing
from tensel._base.packages import require
from tensel._media.images import white_of
from tensel._media.picture_reader import decode_picture
from tensel._media.video_reader import VideoReader

ARRAYS_SUFFIX = ".npz"
ALPHA_SUFFIXES = (".png", ".tif", ".tiff", ".webp", ".avif", ".jp2", ".exr")
# The formats that hold more than 8 bits, by the kind of number.
_DEEP_SUFFIXES = {"u": (".png", ".tif", ".tiff"), "f": (".hdr", ".pfm", ".exr", ".tif", ".tiff")}


class Media:
    """A picture or a video, told apart by content. `sample` is the picture, or a frame from the middle."""

    def __init__(self, path: Path) -> None:
        note_input(path)
        self.video: VideoReader | None = None
        picture = _decode_picture(path)
        if picture is None:
            self.video = VideoReader(path)
            picture = self.video.sample()  # videos often start black, which says nothing of a model's output
        self.sample = as_rgb(picture)
        suffix = ".mp4" if self.video else path.suffix if self.sample.dtype.kind == "f" else ""
        is_kept = self.video or suffix.lower() in _DEEP_SUFFIXES["f"]
        self.default_output = Path(f"{path.stem}-out{suffix if is_kept else '.png'}")

    def depth_in(self, output: Path) -> np.dtype:
        """The picture's own type if that file can hold it, or else bytes."""
        own = self.sample.dtype
        return own if output.suffix.lower() in _DEEP_SUFFIXES[own.kind] else np.dtype(np.uint8)


def as_rgb(picture: np.ndarray) -> np.ndarray:
    """From grey, BGR or BGRA. It keeps only an alpha that is not all opaque."""
    import cv2

    channels = np.atleast_3d(picture).shape[2]
    if channels == 4 and (picture[..., 3] != white_of(picture.dtype)).any():
        return cv2.cvtColor(picture, cv2.COLOR_BGRA2RGBA)
    return cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB if channels == 1 else cv2.COLOR_BGR2RGB)


def resized(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    import cv2

    if size == image.shape[1::-1]:
        return image
    shrinks = size[0] <= image.shape[1] and size[1] <= image.shape[0]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def _decode_picture(path: Path) -> np.ndarray | None:
    require("cv2", purpose="`tensel run`")
    import cv2

    if path.stat().st_size == 0:
        return None
    try:
        # Mapped, so that a long video is not read only to find that it is no picture.
        data = np.memmap(path, mode="r")[: 2**31 - 1]
        picture = decode_picture(data)
        if picture is None or picture.dtype in (np.uint8, np.uint16, np.float32):
            return picture
        return cv2.imdecode(data, cv2.IMREAD_COLOR)
    except cv2.error as error:
        raise InputError(
            f"OpenCV cannot read {path} ({error.err}). Save it smaller, as PNG or JPEG."
        ) from None


def array_keys(names: Sequence[str]) -> list[str]:
    """The names, changed where an archive's member of that name would unpack outside its folder."""
    keys: list[str] = []
    for name in names:
        key = name
        if re.search(r"^(\w:)?/|(^|[/:])\.\.(/|$)|[\\\0]", name):
            key = re.sub(r"[/\\:\0]", "_", name)
            while key in names or key in keys:
                key += "_"
        keys.append(key)
    return keys


@contextmanager
def arrays_writer(path: Path) -> Iterator[Callable[[Mapping[str, np.ndarray]], None]]:
    """Writes what `numpy.load` reads, one array at a time: a video's outputs may not fit in memory."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:

        def write(arrays: Mapping[str, np.ndarray]) -> None:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)

        yield write
