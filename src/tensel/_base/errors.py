"""The exceptions that tensel raises."""

from collections.abc import Sequence


class TenselError(Exception):
    """Base of every error that tensel raises on purpose."""


class ModelError(TenselError):
    """A model file is missing, damaged or inconsistent."""


class MissingModel(ModelError):
    """A task found no model. `names` are those for `tensel models get`, if it has one to offer."""

    def __init__(self, cause: str, remedy: str = "", names: Sequence[str] = ()) -> None:
        super().__init__(cause + remedy)
        self.cause, self.names = cause, list(names)


class UnsupportedError(ModelError):
    """A model uses operators, attributes or types that tensel cannot run."""


class InputError(TenselError, ValueError):
    """An argument, shape, type or call order is wrong."""


class DeviceError(TenselError):
    """There is no usable OpenGL, or the work is past a limit of the device."""


class Misfit(Exception):
    """A lowering's reason why a node does not fit its inputs. The compiler puts it into a ModelError."""
