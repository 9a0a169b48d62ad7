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


def save_picture(path: Path, image: np.ndarray, keeps_alpha: bool = False) -> None:
    """Writes grey, RGB or RGBA pixels, top row first, of a type that the format holds."""
    check_picture_path(path)
    import cv2

    channels = np.atleast_3d(image).shape[2]
    if channels > 1:
        image = cv2.cvtColor(image, cv2.COLOR_RGBA2BGRA) if keeps_alpha and channels == 4 else as_bgr(image)
    # cv2.imwrite cannot open a non-ASCII path on Windows, and gives no reason when it fails.
    encoded, data = cv2.imencode(path.suffix, image)
    if not encoded:
        raise InputError(f"The {path.suffix} format cannot hold this picture. End the name in .png.")
    write_atomically(path, data.tobytes())
