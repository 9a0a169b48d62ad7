"""Notes the modules and shader files that a script reads, and gives an older version the ones that it had."""

from __future__ import annotations

import builtins
import importlib
import io
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from tensel._base.resources import SHADERS
from tensel._scripting.script import SavedScript, compiled

_SHADER_SUFFIXES = {
    ".glsl",
    ".vert",
    ".frag",
    ".geom",
    ".comp",
    ".tesc",
    ".tese",
    ".vs",
    ".fs",
    ".vsh",
    ".fsh",
}


class Sources:
    def __init__(self, script: SavedScript, watch: Callable[[Path], object]) -> None:
        self._script, self._folder, self._watch = script, script.path.parent, watch
        self.paths = {script.path}
        """The files whose saving restarts the script."""
        self._modules: set[str] = set()
        self._written: set[Path] = set()
        self._thread: int | None = None

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Imports and `open` go through here, on this thread. `pathlib` calls `io.open`."""
        opens = builtins.open, io.open
        try:
            self._thread = threading.get_ident()
            sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
            builtins.open, io.open = map(self._noting, opens)
            yield
        finally:
            builtins.open, io.open = opens
            self._thread = None
            if self in sys.meta_path:
                sys.meta_path.remove(self)

    def run(self, script: SavedScript) -> ModuleType:
        """Runs its top level, with fresh modules. If that fails, the running version keeps its own."""
        earlier = self._script, self.forget_modules()
        self._script = script
        importlib.invalidate_caches()
        try:
            return script.run()
        except BaseException:
            self.forget_modules()
            self._script, modules = earlier
            self._modules.update(modules)
            sys.modules.update(modules)
            raise

    def forget_modules(self) -> dict[str, ModuleType]:
        names, self._modules = self._modules, set()
        return {name: sys.modules.pop(name) for name in names if name in sys.modules}

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        """The import system's. It takes only what Python would find beside the script anyway."""
        parent = name.rpartition(".")[0]
        if threading.get_ident() != self._thread or (parent and parent not in self._modules):
            return None
        place = self._folder.joinpath(*name.split("."))
        spec = PathFinder.find_spec(name, path)
        for file in place / "__init__.py", place.with_name(f"{place.name}.py"):
            if file in self._script.pinned or (spec is not None and spec.origin == str(file)):
                self._modules.add(name)
                return spec_from_file_location(name, file, loader=_Loader(name, file, self._read))
        if spec is not None and str(place) in (spec.submodule_search_locations or ()):
            self._modules.add(name)  # a folder without __init__.py
        return spec

    def _read(self, path: Path) -> bytes:
        self.paths.add(path)
        self._watch(path)  # first, so that no save is missed
        script = self._script
        if path in script.pinned:
            script.files[path] = script.pinned[path]
        else:
            with io.FileIO(path) as file:
                script.files[path] = file.read()
        return script.files[path]

    def _noting(self, plain_open: Callable[..., Any]) -> Any:
        def open(
            file: Any, mode: str = "r", buffering: int = -1, encoding: Any = None, errors: Any = None,
            newline: Any = None, *rest: Any, **options: Any,
        ) -> Any:  # fmt: skip
            path = _shader_path(file) if threading.get_ident() == self._thread else None
            if path is not None and not set(mode) <= set("rbt"):
                self._written.add(path)  # a script that generates a shader would restart for ever
                self.paths.discard(path)
            elif path is not None and path not in self._written:
                content = self._read(path)
                if path in self._script.pinned:
                    old = io.BytesIO(content)
                    return old if "b" in mode else io.TextIOWrapper(old, encoding, errors, newline)
            return plain_open(file, mode, buffering, encoding, errors, newline, *rest, **options)

        return open


class _Loader(SourceFileLoader):
    """It keeps no bytecode, which would hide a second save of the same size within one second."""

    def __init__(self, name: str, path: Path, read: Callable[[Path], bytes]) -> None:
        super().__init__(name, str(path))
        self._read = read

    def get_code(self, fullname: str) -> CodeType:
        return compiled(self._read(Path(self.path)), Path(self.path))


def _shader_path(file: Any) -> Path | None:
    if not isinstance(file, str | os.PathLike):
        return None
    path = Path(os.path.abspath(os.fsdecode(file)))
    return path if path.suffix.lower() in _SHADER_SUFFIXES and not path.is_relative_to(SHADERS) else None
