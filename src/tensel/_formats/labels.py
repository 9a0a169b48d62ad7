"""Lists of class names, in every form that they come in. docs/metadata.md describes the forms."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tensel._base import limits
from tensel._base.errors import InputError
from tensel._base.files import note_input
from tensel._base.packages import require
from tensel._formats.literals import parse_literal, without_repeats

_LITERAL = re.compile(r"""\s*(\{\s*["'\d}]|\[\s*["'\[{\]]|\[\s*\d+\s*,)""")
_YAML = re.compile(r"(^|[\r\n])(names|id2label) *:(\s|$)")
_NUMBERED = re.compile(
    r'"?(?P<number>[0-9]{1,9})(\.0+(?=[,;\t]))?"?(?P<gap>\s*[:,;]\s*|[.)]?\s+|$)(?P<name>.*)'
)
_COLUMN_TITLES = re.compile(r'"?(class[ _]?)?(id|index|number|class)"?[\s:,;]+\S.*', re.IGNORECASE)
# So many lines that count up from 1 are no coins or sizes.
_LONG_LIST = 10


def read_labels(path: str | os.PathLike[str]) -> tuple[str, ...]:
    subject = f"the labels in {os.fspath(path)!r}"
    file = Path(os.path.expanduser(path))
    note_input(file)
    try:
        with file.open(encoding="utf-8") as stream:
            text = stream.read(limits.MAX_METADATA_BYTES + 1)
    except UnicodeError:
        raise InputError(f"Cannot read {subject}: the file is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {subject}: {error}. Check the path.") from None
    return _parsed(text, file.suffix, subject)


def parse_labels(text: str, suffix: str = "") -> tuple[str, ...]:
    """The names by class number, with "" for a number that is not used. `suffix` is that of the file."""
    return _parsed(text, suffix, "the labels")


def labels_from(value: Any) -> tuple[str, ...]:
    """The names in parsed JSON or YAML. Raises ValueError with the cause."""
    if isinstance(value, dict):
        value = value.get("id2label", value.get("names", value))
    if isinstance(value, list | tuple):
        return _by_number([(number, _name(name)) for number, name in enumerate(value)])
    if isinstance(value, dict) and all(re.fullmatch("[0-9]{1,9}", str(key)) for key in value):
        return _by_number([(int(number), _name(name)) for number, name in value.items()])
    raise ValueError("it has no list of names, nor names by class number, at its top or under `names`")


def plain_lines(text: str) -> tuple[str, ...]:
    return tuple(line.strip() for line in text.rstrip().splitlines())


def _parsed(text: str, suffix: str, subject: str) -> tuple[str, ...]:
    text, suffix = text.removeprefix("\ufeff"), suffix.lower().lstrip(".")
    try:
        if len(text) > limits.MAX_METADATA_BYTES:
            raise ValueError(f"it is longer than {limits.MAX_METADATA_BYTES:,} characters")
        if "\0" in text:
            raise ValueError("it is not UTF-8 text")
        if suffix in ("yaml", "yml") or _YAML.search(text):
            labels = labels_from(_parse_yaml(text))
        elif suffix == "json" or _LITERAL.match(text):
            labels = labels_from(parse_literal(text))
        else:
            labels = _from_lines(plain_lines(text), is_table=suffix in ("csv", "tsv"))
        if not any(labels):
            raise ValueError("it has no names")
    except ValueError as error:
        raise InputError(
            f"Cannot read {subject}: {error}. Correct the file, or give the names as a list."
        ) from None
    return labels


def _parse_yaml(text: str) -> Any:
    require("yaml", purpose="Reading labels in YAML")
    import yaml

    # The base loader makes only strings, so a class named "no" or "007" keeps its name.
    class Loader(yaml.BaseLoader):
        def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
            return without_repeats(self.construct_pairs(node, deep))

    try:
        return yaml.load(text, Loader)
    except (yaml.YAMLError, RecursionError, TypeError) as error:
        raise ValueError(f"it is not valid YAML ({' '.join(str(error).split())})") from None


def _name(value: Any) -> str:
    if type(value) not in (str, int):
        raise ValueError(f"a name must be text, and one is of the type {type(value).__name__}")
    return str(value).strip()


def _by_number(pairs: list[tuple[int, str]]) -> tuple[str, ...]:
    names: dict[int, str] = {}
    for number, name in pairs:
        if names.setdefault(number, name) != name:
            raise ValueError(f"class {number} is both {names[number]!r} and {name!r}")
    count = max(names, default=-1) + 1
    if count > limits.MAX_LABELS:
        raise ValueError(f"it has a class {count - 1}, and the limit is {limits.MAX_LABELS:,} classes")
    return tuple(names.get(number, "") for number in range(count))


@dataclass(frozen=True)
class _Row:
    number: int
    name: str
    # Whether the number is set off as no name would have it: not as in "35 mm", "16:9" or "1,000 yen".
    is_set_off: bool

    @classmethod
    def of(cls, line: str) -> _Row | None:
        match = _NUMBERED.fullmatch(line)
        if not match:
            return None
        gap, name = match["gap"], match["name"]
        is_set_off = gap not in ("", " ", "\xa0") and not (gap in ":," and name[:1].isdigit())
        name = name.rstrip(",;").strip()
        if quoted := re.fullmatch(r"""(["'])(.*)\1""", name):
            name = quoted[2].replace('""', '"')
        return cls(int(match["number"]), name, is_set_off)


def _from_lines(lines: tuple[str, ...], is_table: bool) -> tuple[str, ...]:
    # A spreadsheet writes an empty row as its separators.
    filled = {at: _Row.of(line) for at, line in enumerate(lines) if line.strip(",;")}
    rows = [row for row in filled.values() if row]
    others = [at for at, row in filled.items() if not row]
    if others and others[0] == min(filled) and _COLUMN_TITLES.fullmatch(lines[others[0]]):
        del others[0]
    if len(rows) <= len(others) or not _are_class_numbers(rows, may_be_ambiguous=not others):
        if is_table and filled and all(re.search("[,;\t]", lines[at]) for at in filled):
            raise ValueError("it has several columns, which are not a class number and a name")
        return lines
    if others:
        raise ValueError(
            f"line {others[0] + 1}, {lines[others[0]]!r}, has no class number, and most lines do"
        )
    return _by_number([(row.number, row.name) for row in rows])


def _are_class_numbers(rows: list[_Row], may_be_ambiguous: bool) -> bool:
    named = [row for row in rows if row.name]
    if 2 * len(named) <= len(rows):  # the names are numbers
        return False
    if all(row.is_set_off for row in named):
        return True
    numbers = [row.number for row in rows]
    if 2 * len({row.name for row in named}) <= len(named) or min(numbers) > 1:  # "1 euro", "2 euro"
        return False
    if min(numbers) == 0 or (len(numbers) >= _LONG_LIST and numbers == sorted(set(numbers))):
        return True
    if may_be_ambiguous and len(set(numbers)) == len(numbers):
        number, name = named[0].number, named[0].name
        raise ValueError(
            f"every line starts with a number and none with 0, so {f'{number} {name}'!r} may be a name, "
            f"or class {number}. For class numbers, write {f'{number}: {name}'!r}"
        )
    return False
