"""Assembles shader source from the files in shaders/."""

import re
from collections.abc import Mapping
from functools import cache

from tensel._base.resources import SHADERS

_INCLUDE = re.compile(r'^#include "([\w./]+)"$', re.MULTILINE)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_UNROLL = re.compile(r"\bUNROLL\b(?:\s*\(\s*(?P<counter>\w+)\s*,\s*(?P<count>\w+)\s*\)\s*\{)?")
_BRACE = re.compile(r"[{}]")

_BOUND_SAMPLER = re.compile(r"layout\(binding = (\d+)\) (uniform \w+ \w+;)")
_NOTED_SAMPLER = re.compile(r"uniform \w+ (\w+); /\* unit (\d+) \*/")
# Mesa writes "0:12(5): error: ...", NVIDIA "0(12) : error ...", and the others "ERROR: 0:12: ...".
_LOGGED_ERROR = re.compile(r"^(?=.*(?i:error))(?:ERROR: )?\d+[:(](\d+)(?:\(\d+)?\)? ?: *(.+)$", re.MULTILINE)
_USERS_LINES = "// The lines of "
USERS_PREFIX = "users_own_"  # of the names that a user chose

# The versions of OpenGL, and of GLSL, that shaders are written for, best first. A Mac has the second.
VERSIONS = (430, 410, 330)
COMPUTE = 430  # the first with compute shaders

Defines = Mapping[str, int | bool | str]


@cache
def _read(name: str) -> str:
    # Lines can be continued only from GLSL 4.20 on.
    return (SHADERS / name).read_text(encoding="utf-8").replace("\\\n", "")


def assemble(
    name: str,
    defines: Defines | None = None,
    generated: Mapping[str, str] | None = None,
    version: int = COMPUTE,
) -> str:
    """The source of shaders/`name` with a version line, `defines`, and each include expanded once.

    `generated` holds includes that exist only as text. No text of a model may reach either mapping.
    A kernel gets the define FEEDBACK, which says that it is to be a vertex shader.
    """
    texts = generated or {}
    seen: set[str] = set()

    def expand(match: re.Match[str]) -> str:
        path = match[1]
        if path in seen:
            return ""
        seen.add(path)
        return _INCLUDE.sub(expand, texts[path] if path in texts else _read(path))

    defines = {"FEEDBACK": version < COMPUTE, **(defines or {})} if name.endswith(".comp") else defines or {}
    lines = [f"#define {key} {int(v) if isinstance(v, bool) else v}" for key, v in defines.items()]
    text = _unrolled(_INCLUDE.sub(expand, _read(name)), defines)
    if version < COMPUTE:
        text = _BOUND_SAMPLER.sub(r"\2 /* unit \1 */", text)
    return "\n".join([f"#version {version} core", *lines, text])


def sampler_units(source: str) -> dict[str, int]:
    """Older versions cannot give a sampler its unit in the shader, so `assemble` leaves that as a note."""
    return {name: int(unit) for name, unit in _NOTED_SAMPLER.findall(source)}


def without_comments(text: str) -> str:
    """Positions and line numbers stay the same."""
    return _COMMENT.sub(lambda comment: re.sub(r"[^\n]", " ", comment[0]), text)


def users_part(label: str, opening: str, body: str) -> str:
    """The end of a shader: a function with a user's `body`. Messages call it `label`."""
    return f"\n{opening}\n{_USERS_LINES}{label!a}\n{body}\n}}\n"


def logged_errors(log: str) -> list[tuple[int, str]]:
    """The line and the message of a compiler's first few."""
    return [(int(line), message) for line, message in _LOGGED_ERROR.findall(log)[:3]]


def users_mistake(source: str, log: str) -> str | None:
    """A compiler's `log` in the lines that the user wrote, if the source has any."""
    before, marker, rest = source.partition(_USERS_LINES)
    if not marker:
        return None
    label, *lines = rest.replace(USERS_PREFIX, "").split("\n")[:-2]
    report = [f"The GLSL of {label[1:-1]} does not compile."]
    for place, message in logged_errors(log.replace(USERS_PREFIX, "")):
        number = min(max(place - before.count("\n") - 1, 1), len(lines))
        report += [f"Line {number}: {ascii(lines[number - 1].strip())[1:-1]}", f"    {ascii(message)[1:-1]}"]
    return "\n".join(report if report[1:] else [*report, log])


def _unrolled(text: str, defines: Defines) -> str:
    """Writes out the body of each `UNROLL(i, COUNT) { ... }` once for each i.

    A compiler gives up on unrolling a loop with a large body. Its arrays then leave the registers, which
    makes a kernel ten times slower.
    """
    code = without_comments(text)
    loop = _UNROLL.search(code)
    if loop is None:
        return text
    count, end = str(defines.get(loop["count"], loop["count"])), _closing_brace(code, loop.end())
    if not count.isdecimal() or end is None:
        raise ValueError(
            f"Cannot expand {text[loop.start() :].splitlines()[0]!r}. Write UNROLL(counter, COUNT) with a "
            "body in braces, where COUNT is a whole number or one of the defines given to `assemble`."
        )
    body = _unrolled(text[loop.end() : end], defines)
    copies = (f"{{ const int {loop['counter']} = {index};{body}}}" for index in range(int(count)))
    return text[: loop.start()] + " ".join(copies) + _unrolled(text[end + 1 :], defines)


def _closing_brace(code: str, start: int) -> int | None:
    """The position of the brace that closes the block which is open at `start`."""
    depth = 1
    for brace in _BRACE.finditer(code, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.start()
    return None
