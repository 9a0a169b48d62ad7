"""Reads picture files."""

import os
import struct
from pathlib import Path

import numpy as np

from tensel._base.errors import InputError
from tensel._base.files import note_input
from tensel._base.packages import require

_ORIENTATION_TAG = 0x0112


def read_picture(path: str | os.PathLike[str]) -> np.ndarray:
    """The picture, upright, with its own depth: (height, width) for grey, else BGR or BGRA."""
    require("cv2", purpose="Reading a picture file")
    import cv2

    note_input(path)
    try:
        data = np.frombuffer(
            Path(path).expanduser().read_bytes(), np.uint8
        )  # OpenCV's own open is ASCII-only
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read the picture {os.fspath(path)!r}: {cause}. Check the path.") from None
    try:
        picture = decode_picture(data)
    except cv2.error:
        picture = None
    if picture is None:
        raise InputError(
            f"{os.fspath(path)!r} is damaged, or not a picture that OpenCV reads. Save it as PNG or JPEG."
        )
    return picture


def decode_picture(data: np.ndarray) -> np.ndarray | None:
    """As `read_picture`, from a file's bytes. It gives None or raises cv2.error where OpenCV does."""
    import cv2

    # By keyword: OpenCV 4 and 5 order these arguments differently.
    picture, kinds, metadata = cv2.imdecodeWithMetadata(data, flags=cv2.IMREAD_UNCHANGED)
    if picture is None:
        return None
    # OpenCV turns a picture upright only in the modes that drop its alpha.
    for kind, block in zip(kinds, metadata, strict=False):
        if kind == cv2.IMAGE_METADATA_EXIF:
            return _upright(picture, _orientation(block.tobytes()))
    return picture


def _orientation(exif: bytes) -> int:
    exif = exif.removeprefix(b"Exif\0\0")
    order = "<" if exif.startswith(b"II") else ">"
    try:
        (directory,) = struct.unpack_from(order + "I", exif, 4)
        (count,) = struct.unpack_from(order + "H", exif, directory)
        for entry in range(count):
            tag, value = struct.unpack_from(order + "H6xH", exif, directory + 2 + 12 * entry)
            if tag == _ORIENTATION_TAG:
                return value
    except struct.error:
        pass  # viewers show a picture with damaged EXIF as it is stored
    return 1


def _upright(picture: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        picture = picture.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        picture = picture[:, ::-1]
    return picture[::-1] if orientation in (3, 4, 7, 8) else picture
