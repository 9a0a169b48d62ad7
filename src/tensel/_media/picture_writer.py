"""Saving pictures."""

from pathlib import Path

import numpy as np

from tensel._base.errors import InputError
from tensel._base.files import checked_output, write_atomically
from tensel._base.packages import require


def check_picture_path(path: Path) -> None:
    """Refuses a path that `save_picture` could not write, before the work of making the picture."""
    require("cv2", purpose="Writing a picture file")
    import cv2

    if not (path.suffix.isascii() and cv2.haveImageWriter(path.suffix)):
        raise InputError(f"Cannot tell a picture format from the name {path.name}. End it in .png or .jpg.")
    checked_output(path)


def as_bgr(image: np.ndarray) -> np.ndarray:
    """Grey, RGB or RGBA pixels in the order that OpenCV writes, without alpha."""
    channels = np.atleast_3d(image)
    return np.ascontiguousarray(channels[..., [2, 1, 0] if channels.shape[2] >= 3 else [0, 0, 0]])


def save_picture(path: Path, image: np.ndarray) -> None:
    """Writes 8-bit grey or RGB pixels, top row first."""
    check_picture_path(path)
    import cv2

    is_grey = np.atleast_3d(image).shape[2] == 1
    # cv2.imwrite cannot open a non-ASCII path on Windows, and gives no reason when it fails.
    encoded, data = cv2.imencode(path.suffix, image if is_grey else as_bgr(image))
    if not encoded:
        raise InputError(f"The {path.suffix} format cannot hold this picture. End the name in .png.")
    write_atomically(path, data.tobytes())
