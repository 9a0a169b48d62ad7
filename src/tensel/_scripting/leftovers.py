"""Frees the GL objects that a script made and can no longer reach."""

from __future__ import annotations

import gc
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from tensel._gl.device import Device

# The methods of a moderngl context that make a GL object. `simple_framebuffer` calls three of them.
_MAKERS = (
    "buffer",
    "compute_shader",
    "depth_renderbuffer",
    "depth_texture",
    "depth_texture_cube",
    "empty_framebuffer",
    "framebuffer",
    "program",
    "renderbuffer",
    "sampler",
    "scope",
    "simple_vertex_array",
    "texture",
    "texture3d",
    "texture_array",
    "texture_cube",
    "vertex_array",
)
_LEAST_TO_PRUNE = 256


class Leftovers:
    """Python's own reachability decides what is left over.

    So an object survives wherever it is kept: at any depth of `app.state`, in an imported module, by the host
    or by tensel. The script gets the host's very context, not a proxy, because tensel and moderngl compare
    contexts by identity.
    """

    def __init__(self, device: Device) -> None:
        self._device = device
        self._makers = {name: self._recording(getattr(device.ctx, name)) for name in _MAKERS}
        # Held until the next sweep: a texture that was bound and then dropped is still in use.
        self._made: list[Any] = []
        self._prune_at = _LEAST_TO_PRUNE
        self._survivors: list[tuple[weakref.ref, Any]] = []

    @contextmanager
    def recorded(self) -> Iterator[None]:
        attributes = vars(self._device.ctx)
        outer = {name: attributes[name] for name in _MAKERS if name in attributes}
        attributes.update(self._makers)
        try:
            yield
        finally:
            for name in _MAKERS:
                del attributes[name]
            attributes.update(outer)

    def _recording(self, make: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(make)
        def record(*arguments: Any, **keywords: Any) -> Any:
            made = make(*arguments, **keywords)
            if self._device.ctx.gc_mode is None:  # in its other modes, moderngl collects
                self._made.append(made)
                if len(self._made) > self._prune_at:
                    self._made = list(filter(_is_live, self._made))
                    self._prune_at = 2 * len(self._made) + _LEAST_TO_PRUNE
            return made

        return record

    def sweep(self) -> None:
        """Also frees the workers, tensors, tasks and cameras that were dropped."""
        self._survivors += [(weakref.ref(made), made.mglo) for made in self._made if _is_live(made)]
        self._made.clear()
        gc.collect()  # a module's functions and globals always form a cycle
        self._device.enter()
        known, self._survivors = self._survivors, []
        for reference, native in known:
            if reference() is None:
                native.release()  # harmless if its owner has done so
            else:
                self._survivors.append((reference, native))


def _is_live(made: Any) -> bool:
    return type(made.mglo).__name__ != "InvalidObject"
