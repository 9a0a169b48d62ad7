"""From a task's `model` and `family` arguments to a network and its family."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from tensel._base.errors import InputError, MissingModel, ModelError
from tensel._formats.bundle import is_bundle, listed, models_in, read_bundle
from tensel._formats.sources import open_source
from tensel._model import Model, load
from tensel.vision._catalog import CATALOG, FOLDER_VARIABLE, models_folder
from tensel.vision._core import arguments
from tensel.vision._core.results import Size
from tensel.vision._families import families
from tensel.vision._models.family import Family, can_run
from tensel.vision._models.network import Network, NotAPictureModel

_Source = str | os.PathLike[str] | bytes | Model
ModelArgument = _Source | None
FamilyArgument = str | Family | None

_MODEL_SUFFIXES, _BUNDLE_SUFFIX = (".onnx", ".tflite", ".tensel"), ".task"


class Bundle:
    """The files of a .task bundle. Each model is loaded once, when it is first wanted."""

    def __init__(self, files: dict[str, bytes]) -> None:
        self.files = files
        self._models: dict[str, Model] = {}

    def find(self, name: str) -> str | None:
        """The full name of the file of this name, at any depth."""
        return next((each for each in self.files if PurePosixPath(each).name == name), None)

    def model(self, full_name: str) -> Model:
        if full_name not in self._models:
            self._models[full_name] = load(self.files[full_name])
        return self._models[full_name]


@dataclass(frozen=True)
class Found:
    network: Network
    family: Family
    path: Path | None = None
    bundle: Bundle | None = None


class _NoMatch(ModelError):
    pass


@dataclass(frozen=True)
class Role:
    """A job that a model does in a task. Its families are those that have one of `names` in their `roles`.

    `download` is the model's name for `tensel models get`; one that has none gives `advice`. `argument` and
    `family_argument` are the task's words for the model and its family.
    """

    name: str
    default_size: Size
    download: str = ""
    advice: str = ""
    argument: str = "model"
    family_argument: str = "family"
    also: tuple[str, ...] = ()

    def find(
        self,
        source: ModelArgument,
        family: FamilyArgument = None,
        size: Size | None = None,
        *,
        beside: Found | None = None,
        prefers_bundle: bool = False,
    ) -> Found:
        """With no `source`, it looks in the bundle and the folder of `beside`, then in the models folder."""
        size = None if size is None else arguments.size("size", size)
        search = _Search(self, self._named(family), size, prefers_bundle)
        if source is None:
            return search.nearby(beside)
        if not isinstance(source, str | os.PathLike) or str(source).startswith("hf://"):
            return search.in_source(source, "This model")
        path = Path(source).expanduser()
        if not path.exists() and len(path.parts) == 1 and (_models_folder() / path).exists():
            path = _models_folder() / path
        return search.in_folders([path]) if path.is_dir() else search.in_file(path)

    @property
    def families(self) -> list[Family]:
        """Its own come first."""
        known = [family for family in families().values() if {self.name, *self.also} & set(family.roles)]
        return sorted(known, key=lambda family: self.name not in family.roles)

    def _named(self, family: FamilyArgument) -> Family | None:
        if family is None or isinstance(family, Family):
            return family
        for known in self.families:
            if isinstance(family, str) and known.name.lower() == family.lower():
                return known
        names = ", ".join(repr(known.name) for known in self.families)
        raise InputError(
            f"`{self.family_argument}` must be a vision.Family, or for a {self.name} one of {names}; "
            f"got {family!r}."
        )


class _Search:
    def __init__(self, role: Role, named: Family | None, size: Size | None, prefers_bundle: bool) -> None:
        self._role, self._named, self._size, self._prefers_bundle = role, named, size, prefers_bundle
        self._families = [named] if named else role.families
        self._unreadable: list[str] = []

    def nearby(self, beside: Found | None) -> Found:
        if beside and beside.bundle and (found := self._in_bundle(beside.bundle)):
            return replace(found, path=beside.path)
        first = [beside.path.parent] if beside and beside.path else []
        return self.in_folders(first, and_models_folder=True)

    def in_file(self, path: Path) -> Found:
        return replace(self.in_source(path, str(path)), path=path)

    def in_source(self, source: _Source, subject: str, must_recognise: bool = False) -> Found:
        if isinstance(source, str | os.PathLike | bytes) and is_bundle((opened := open_source(source)).data):
            bundle = Bundle(read_bundle(opened.data, opened.label))
            if found := self._in_bundle(bundle):
                return found
            raise self._unknown(subject, f"it is a bundle of {listed(models_in(bundle.files))}")
        return self._judged(source if isinstance(source, Model) else load(source), subject, must_recognise)

    def in_folders(self, folders: list[Path], and_models_folder: bool = False) -> Found:
        found = self._best_in(folders[0]) if folders else None
        if found is None and and_models_folder:
            folders = [*folders, _models_folder()]
            found = self._best_in(folders[-1])
        if found is not None:
            return found
        role, places = self._role, " or ".join(dict.fromkeys(map(str, folders)))
        command = f"tensel models get {role.download}"
        if not and_models_folder:
            command += f' --to "{folders[0]}"'
        remedy = f"Get one with `{command}`" if role.download else f"Get {role.advice}"
        raise MissingModel(
            f"There is no {role.name} in {places}. {remedy}.",
            f" You can also pass a file or a folder as `{role.argument}`, or name the folder in the "
            f"environment variable {FOLDER_VARIABLE}.{''.join(self._unreadable)}",
            [role.download] if role.download else [],
        )

    def _in_bundle(self, bundle: Bundle) -> Found | None:
        for name in sorted(models_in(bundle.files), key=lambda name: len(bundle.files[name])):
            try:
                return replace(self._judged(bundle.model(name), name, True), bundle=bundle)
            except _NoMatch:
                continue
        return None

    def _best_in(self, folder: Path) -> Found | None:
        """The earliest family wins, and then the smallest file."""
        unsized = _Search(self._role, self._named, None, self._prefers_bundle)
        for files in self._groups(folder):
            candidates = []
            for path in files:
                try:
                    candidates.append(replace(unsized.in_source(path, path.name, True), path=path))
                except (_NoMatch, InputError):
                    continue
                except ModelError as error:
                    self._unreadable.append(
                        f"\n{path.name} could not be loaded: {str(error).splitlines()[0]}"
                    )
                    continue
                if candidates[-1].family is self._families[0]:
                    break
            if candidates:
                best = min(candidates, key=lambda found: self._families.index(found.family))
                return self.in_file(best.path) if self._size and best.path else best
        return None

    def _groups(self, folder: Path) -> Iterator[list[Path]]:
        """Loose models, then bundles. Where this role has its download, those of others are passed over."""
        files = sorted(
            filter(Path.is_file, folder.glob("*")), key=lambda path: (path.stat().st_size, path.name)
        )
        own = CATALOG[self._role.download].file if self._role.download else ""
        if folder / own in files and not self._named:
            others = {entry.file for entry in CATALOG.values()} - {own}
            files = [path for path in files if path.name not in others]
        loose = [path for path in files if path.suffix.lower() in _MODEL_SUFFIXES]
        bundles = [path for path in files if path.suffix.lower() == _BUNDLE_SUFFIX]
        bundles.sort(key=lambda path: path.name != own)
        yield from (bundles, loose) if self._prefers_bundle else (loose, bundles)

    def _judged(self, model: Model, subject: str, must_recognise: bool) -> Found:
        """A family that the user named for this very model needs only to fit it."""
        try:
            network = Network(
                model, (self._named and self._named.size) or self._role.default_size, self._size
            )
        except NotAPictureModel as error:
            raise self._unknown(subject, str(error)) from None
        fitting = [family for family in self._families if can_run(family, network)]
        for family in fitting:
            if (self._named and not must_recognise) or family.recognises(network):
                is_resized = family.size and not self._named and not self._size
                return Found(Network(model, family.size) if family.size and is_resized else network, family)
        # A search passes over many models, and shows none of their refusals.
        other = "" if must_recognise or self._named else _other_use(network)
        if not fitting:
            inputs = " and ".join(str(port.shape) for port in network.model.inputs)
            raise self._unknown(subject, f"it takes {inputs} and gives {network.shapes}{other}")
        raise _NoMatch(
            f"{subject} has the shapes of a {self._role.name}, but its last operators and its metadata "
            f"do not show which, and a guess could give wrong results{other}. "
            f"It may be:{_described(fitting)}\n"
            f"If it is, pass {self._role.family_argument}={fitting[0].name!r}. "
            "If not, describe it with a vision.Family of your own."
        )

    def _unknown(self, subject: str, reason: str) -> _NoMatch:
        role, known = self._role, _described(self._families)
        if self._named:
            return _NoMatch(
                f"{subject} does not fit the family that you named: {reason}. That family is:{known}\n"
                f"Correct `{role.family_argument}`, or leave it out."
            )
        return _NoMatch(
            f"{subject} is no {role.name} that tensel knows: {reason}. The families are:{known}\n"
            f"Use one of them, pass your own vision.Family as `{role.family_argument}=`, or run the model "
            "with tensel.Worker."
        )


def _other_use(network: Network) -> str:
    """The commonest mistake is the right model for another task."""
    for family in families().values():
        with suppress(ModelError):  # it would hide the refusal
            if can_run(family, network) and family.recognises(network):
                return f". It looks like the {family.roles[-1]} {family.name!r}, which has another job"
    return ""


def _described(some: list[Family]) -> str:
    return "".join(f"\n  - {family.name}: {family.looks}".removesuffix(": ") for family in some)


def _models_folder() -> Path:
    folder = models_folder()
    if (name := os.environ.get(FOLDER_VARIABLE)) and not folder.is_dir():
        raise ModelError(f"{FOLDER_VARIABLE} is {name!r}, which is not a folder. Correct it, or unset it.")
    return folder
