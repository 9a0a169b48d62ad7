"""One saved text of a script: running it, and saying where in it an error arose."""

from __future__ import annotations

import itertools
import sys
import traceback
from collections.abc import Mapping
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType

from tensel._base.arguments import CallbackError, check_callback
from tensel._base.errors import InputError

HOOKS = {"start": ("app",), "update": ("app", "dt"), "draw": ("app",), "stop": ("app",)}
_MOST_FRAMES = 6
_serials = itertools.count()


class SavedScript:
    """`pinned` stands in for the modules and shader files that it names. Others are read as they are now."""

    def __init__(self, path: Path, content: bytes, pinned: Mapping[Path, bytes] | None = None) -> None:
        self.path, self.pinned = path, pinned or {}
        self.files = {path: content}
        """Itself, and the modules and shader files that it has read."""
        self.reported: set[object] = set()

    def run(self) -> ModuleType:
        """Runs the top level in a new module, which stays in `sys.modules` until `forget`."""
        code = compiled(self.files[self.path], self.path)
        module = ModuleType(f"__tensel_script_{next(_serials)}__")
        module.__file__ = str(self.path)
        sys.modules[module.__name__] = module  # dataclasses look their module up
        try:
            exec(code, vars(module))
            for name, parameters in HOOKS.items():
                if name in vars(module):
                    check_callback(vars(module)[name], name, parameters)
        except BaseException:
            forget(module)
            raise
        return module

    def describe(self, error: BaseException) -> str:
        """`file:line: Kind: message`, then the lines of the user's own files that led there."""
        places = self.places(error)
        summary = _message(error)
        lines = [f"{type(error).__name__}: {summary}" if summary else type(error).__name__]
        if not places:
            return f"{self.path}: {lines[0]}"
        lines[0] = "{}:{}: ".format(*places[-1][:2]) + lines[0]
        for depth, (file, line, text) in enumerate(reversed(places)):
            lines += [f"  called from {file}:{line}"] * (depth > 0) + [f"    {text}"] * bool(text)
        return "\n".join(lines)

    def places(self, error: BaseException) -> list[tuple[str, int, str]]:
        """The file, line and text of each frame in the script or a module beside it, outermost first."""
        frames = [(f.filename, f.lineno, f.line) for f in traceback.extract_tb(error.__traceback__)]
        if isinstance(error, SyntaxError) and isinstance(error.lineno, int):  # a script may raise its own
            frames.append((str(error.filename), error.lineno, str(error.text or "")))
        if isinstance(error, CallbackError) and error.code is not None:
            frames.append((error.code.co_filename, error.code.co_firstlineno, ""))
        own = [
            (file, line, (self._line(Path(file), line) if Path(file) in self.files else text or "").strip())
            for file, line, text in frames
            if line and (Path(file) in self.files or Path(file).parent == self.path.parent)
        ]
        return [place for place, _ in itertools.groupby(own)][-_MOST_FRAMES:]

    def _line(self, path: Path, number: int) -> str:
        """From this text, since the file may hold a later one."""
        try:
            return decode_source(self.files[path]).split("\n")[number - 1]
        except (SyntaxError, UnicodeError, IndexError):
            return ""


def compiled(content: bytes, path: Path) -> CodeType:
    if b"\0" in content:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.")
    # Given bytes, Python itself deals with a byte order mark, a coding line and any line ends.
    return compile(content, str(path), "exec", dont_inherit=True)


def _message(error: BaseException) -> str:
    """An error's `__str__` is the script's code too."""
    try:
        return str(error.msg or "") if isinstance(error, SyntaxError) else str(error)
    except (SystemExit, KeyboardInterrupt):
        raise
    except BaseException as failure:
        return f"<its __str__ raised {type(failure).__name__}>"


def forget(module: ModuleType) -> None:
    # Not by its `__name__`, which the script can change.
    for name in [name for name, each in sys.modules.copy().items() if each is module]:
        del sys.modules[name]
