"""The files that `tensel run` reads and writes. Pictures are 8-bit RGB arrays, top row first."""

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
from tensel._media.video_reader import VideoReader

ARRAYS_SUFFIX = ".npz"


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


def as_rgb(bgr: np.ndarray) -> np.ndarray:
    import cv2

    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def _decode_picture(path: Path) -> np.ndarray | None:
    require("cv2", purpose="`tensel run`")
    import cv2

    if path.stat().st_size == 0:
        return None
    try:
        # Mapped, so that a long video is not read only to find that it is no picture.
        return cv2.imdecode(np.memmap(path, mode="r")[: 2**31 - 1], cv2.IMREAD_COLOR)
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
