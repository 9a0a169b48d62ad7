"""A back end for pyvirtualcam that keeps what it is sent."""

import pytest


def register(monkeypatch):
    """Makes it the only back end, so that no test reaches a real device. Returns the list of those opened."""
    pyvirtualcam, opened = pytest.importorskip("pyvirtualcam"), []

    class Backend:
        def __init__(self, **settings):
            if settings["device"] not in (None, "kept"):
                raise RuntimeError(f"{settings['device']} does not exist")
            self.settings, self.frames, self.closed = settings, [], 0
            opened.append(self)

        def send(self, frame):
            self.frames.append(frame.reshape(-1, self.settings["width"]).copy())

        def close(self):
            self.closed += 1

        def device(self):
            return "kept"

    monkeypatch.setattr(pyvirtualcam.camera, "BACKENDS", {})
    pyvirtualcam.register_backend("test", Backend)
    return opened
