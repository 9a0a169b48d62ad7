"""What kernels are written with."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from tensel._base import glsl
from tensel._base.errors import DeviceError, UnsupportedError
from tensel._base.profile import GPU, Fusion, Profile
from tensel._ir import dtypes
from tensel._ir.value import Primitive, Shape, Step, Value, ceil_div
from tensel._kernels.operands import ELEMENT_BYTES, Element, Mode, Operand, captured_outputs, declaration
from tensel._kernels.parameters import Parameter, pack

P = TypeVar("P", bound=Primitive)
V = TypeVar("V")

# Mesa 22 silently stops all loops of a shader run once their trips, plus one an entry, reach 65,535.
MAX_LOOP_TRIPS = 60_000
_MOST_BLOCKS, _MOST_TEXTURES = 8, 16  # that OpenGL guarantees a shader


@dataclass(frozen=True)
class Target:
    """What a plan is made for. The defaults suit any GPU with OpenGL 4.3."""

    profile: Profile = GPU
    buffer_bytes: int = 1 << 24
    half: bool = False  # packed values are stored as float16
    optimise: bool = True
    # Given a layer's key and the variants that fit it, best guess first, returns the one to use.
    choose: Callable[[str, Sequence[str]], str] | None = None
    glsl_version: int = glsl.COMPUTE

    @property
    def feedback(self) -> bool:
        """Whether kernels run through transform feedback, where a thread's stores are neighbours."""
        return self.glsl_version < glsl.COMPUTE

    def fuses(self, kind: Fusion, shapes: str, pays: bool = True) -> tuple[str, bool]:
        """The key of that choice, and whether to fuse: if it `pays`, unless the profile or tuning says no."""
        key = f"fuse {kind} {shapes}"
        names = ["fused", "split"] if pays and kind not in self.profile.declines else ["split", "fused"]
        return key, (self.choose(key, names) if self.choose else names[0]) == "fused"

    def nbytes(self, value: Value) -> int:
        """Whole vec4s, so that any value can be read four elements at a time."""
        if value.packed:
            return math.prod(value.stored_shape) * (8 if self.half else 16)
        return 16 * ceil_div(value.size, 4)

    def encode(self, value: Value) -> np.ndarray:
        """A constant's bytes on the GPU."""
        assert value.const is not None
        if value.dtype not in dtypes.SUPPORTED:
            raise UnsupportedError(f"The GPU cannot hold {value.dtype}. Export the model with float32 there.")
        array = dtypes.to_storage(value.const)
        if not value.packed:
            return np.pad(array.reshape(-1), (0, -array.size % 4)) if array.size % 4 else array.reshape(-1)
        n, slices, h, w = value.stored_shape
        lanes = np.zeros((n, 4 * slices, h, w), np.float16 if self.half else np.float32)
        lanes[:, : value.shape[1]] = np.clip(array, -65504, 65504) if self.half else array
        return np.ascontiguousarray(lanes.reshape(n, slices, 4, h, w).transpose(0, 1, 3, 4, 2)).reshape(-1)


@dataclass(frozen=True)
class Fours:
    """A row-major value, accessed four elements at a time. The last four may run past its end."""

    value: Value


_Accesses = dict[str, tuple[Mode, Value | Fours]]


@dataclass
class Dispatch:
    """`groups` independent work groups. Any range of them can run alone: word 0 is its first group."""

    kernel: str
    source: str
    groups: int
    work: float  # a rough count of operations in one group; a load or store counts as 16
    operands: list[Operand]
    words: list[int]
    layer: int
    choices: tuple[str, ...] = ()  # the keys of the variant choices that it came from
    run_word: int | None = None  # where parameter `run` is, which a worker sets to the inference's number
    group_size: int = 1
    captured_bytes: int = 0  # what one thread stores, if the dispatch runs through transform feedback

    @property
    def threads(self) -> int:
        return self.words[1]


@dataclass
class Code:
    """Generated GLSL with what it reads, for `Emitter.dispatch(code=...)`. The shader includes "code"."""

    text: str = ""
    reads: dict[str, Value | Fours] = field(default_factory=dict)
    parameters: dict[str, Parameter] = field(default_factory=dict)
    work: float = 0
    writes: dict[str, Value | Fours] = field(default_factory=dict)
    users_part: str = ""  # follows the shader as it is, with no include or UNROLL expanded

    def __add__(self, other: Code) -> Code:
        """The work stays that of the first, which is done for each store."""
        reads, parameters = self.reads | other.reads, self.parameters | other.parameters
        return Code(self.text + other.text, reads, parameters, self.work, self.writes | other.writes)


class Emitter:
    """Collects the dispatches of a plan."""

    def __init__(self, target: Target) -> None:
        self.target, self.profile = target, target.profile
        self.layer = 0
        self.dispatches: list[Dispatch] = []
        self._parents: dict[Value, tuple[Value, int]] = {}
        self._sources: dict[tuple, str] = {}
        self.programs_planned: set[object] = set()  # lets a kernel prefer a variant that is compiled anyway
        self.arrangements: dict[Value, np.ndarray] = {}  # the latest order of each weight
        self._choices: tuple[str, ...] = ()

    def scratch(self, shape: Shape, dtype: np.dtype = dtypes.FLOAT32, packed: bool = False) -> Value:
        """Memory for the time between the first and the last dispatch that use it."""
        return Value(shape, dtype, packed=packed)

    def choose(self, key: str, variants: Sequence[V]) -> V:
        """One of `variants`, for the work that `key` describes: the first, unless tuning knows better."""
        self._choices += (key,)
        if self.target.choose is None:
            return variants[0]
        names = [str(variant) for variant in variants]
        return variants[names.index(self.target.choose(key, names))]

    def fuses(self, kind: Fusion, shapes: str, pays: bool) -> bool:
        key, is_fused = self.target.fuses(kind, shapes, pays)
        self._choices += (key,)
        return is_fused

    def can_bind(self, reads: int, code: Code) -> bool:
        """Whether a kernel can have so many operands to read beside those of `code`."""
        return reads + len(code.reads) <= (_MOST_TEXTURES if self.profile.texture_reads else _MOST_BLOCKS - 1)

    def can_loop(self, trips: int) -> bool:
        return trips <= MAX_LOOP_TRIPS

    def emit(self, step: Step) -> None:
        self.layer, self._choices = step.layer, step.choices
        KERNELS[type(step.primitive)](self, step.primitive, step)

    def emit_first(self, feeder: Step) -> None:
        """Within another step, whose choices it has a part in."""
        layer, choices = self.layer, self._choices
        self.emit(replace(feeder, choices=feeder.choices + choices))
        self.layer, self._choices = layer, choices

    def alias(self, value: Value, parent: Value, offset: int = 0) -> None:
        """Makes `value` the part of `parent` from byte `offset`, a multiple of 16, on."""
        self._parents[value] = (parent, offset)

    def home(self, value: Value) -> tuple[Value, int]:
        """The value that owns the memory of `value`, and its offset in that."""
        chain = []
        while value in self._parents:
            chain.append(value)
            value = self._parents[value][0]
        offset = 0
        for part in reversed(chain):  # shortened, so that nested concatenations take linear time
            offset += self._parents[part][1]
            self._parents[part] = (value, offset)
        return value, offset

    def element(self, access: Value | Fours) -> Element:
        value = access.value if isinstance(access, Fours) else access
        if value.packed:
            return "half4" if self.target.half else "vec4"
        scalar = dtypes.glsl_type(value.dtype)
        vectors: dict[str, Any] = {"float": "vec4", "int": "ivec4", "uint": "uvec4"}
        return vectors[scalar] if isinstance(access, Fours) else scalar  # type: ignore[return-value]

    def dispatch(
        self,
        shader: str,
        threads: int,
        *,
        reads: Mapping[str, Value | Fours] | None = None,
        writes: Mapping[str, Value | Fours] | None = None,
        updates: Mapping[str, Value] | None = None,
        parameters: Mapping[str, Parameter] | None = None,
        defines: glsl.Defines | None = None,
        code: Code | None = None,
        group_size: int = 64,
        work: float = 0,
        loop_trips: int = 0,
        stores: int = 1,
    ) -> None:
        """Runs shaders/kernels/`shader`.comp on `threads` threads. include/kernel.glsl has its side.

        `defines` make another program, so they hold structure only; extents are `parameters`.
        `work` is one thread's operations beside one access to each operand; `loop_trips` bounds the trips
        of all its loops together. Through feedback, a thread makes `stores` neighbouring elements of each of
        `writes`, and there are no `updates`.
        """
        if loop_trips > MAX_LOOP_TRIPS:
            raise DeviceError(
                f"Layer {self.layer} ({shader}) would loop {loop_trips:,} times in one thread, and the limit "
                f"is {MAX_LOOP_TRIPS:,}. Use a smaller input or window."
            )
        if threads == 0:
            return
        code = code or Code()
        writes = writes or code.writes
        reading: Mode = "FETCH" if self.profile.texture_reads else "READ"
        others: _Accesses = {name: ("UPDATE", value) for name, value in (updates or {}).items()}
        others |= {name: (reading, access) for name, access in {**(reads or {}), **code.reads}.items()}
        bases = {f"{name}_base": 0 for name in (*writes, *others)}
        words, positions, numbers = pack(
            {"first": 0, "threads": threads, **bases, **(parameters or {}), **code.parameters}
        )
        feedback = self.target.feedback
        assert not (feedback and updates)
        defines = {"GROUP_SIZE": group_size, "WIDE_STORES": self.profile.wide_stores, **(defines or {})}
        for captured in writes if feedback else (None,):
            written: _Accesses = {
                name: ("WRITE" if captured is None else "CAPTURE" if name == captured else "DROP", access)
                for name, access in writes.items()
            }
            operands, lines = self._declare(written | others, positions)
            size = stores * ELEMENT_BYTES[operands[0].element] if feedback else 0
            if feedback:
                assert threads * size <= self.target.nbytes(operands[0].value)
                lines += captured_outputs(size // 4)
                defines = {**defines, "CAPTURED_WORDS": size // 4}
            self.dispatches.append(
                Dispatch(
                    shader,
                    self._source(shader, defines, "\n".join(numbers + lines), code.text) + code.users_part,
                    ceil_div(threads, group_size),
                    group_size * (work + code.work + 16 * len(operands)),
                    operands,
                    words,
                    self.layer,
                    self._choices,
                    positions.get("run"),
                    group_size,
                    size,
                )
            )

    def _declare(self, accesses: _Accesses, positions: Mapping[str, int]) -> tuple[list[Operand], list[str]]:
        operands: list[Operand] = []
        lines: list[str] = []
        for name, (mode, access) in accesses.items():
            is_texture, element = mode == "FETCH", self.element(access)
            slot = sum(operand.is_texture == is_texture for operand in operands)
            lines += declaration(mode, name, element, slot)
            if mode != "DROP":
                value = access.value if isinstance(access, Fours) else access
                is_written = mode not in ("READ", "FETCH")
                operands.append(
                    Operand(value, element, is_written, is_texture, slot, positions[f"{name}_base"])
                )
        return operands, lines

    def _source(self, shader: str, defines: glsl.Defines, operands: str, code: str) -> str:
        key = shader, tuple(defines.items()), operands, code
        if key not in self._sources:
            generated = {"operands": operands, "code": code}
            name = f"kernels/{shader}.comp"
            self._sources[key] = glsl.assemble(name, defines, generated, self.target.glsl_version)
        return self._sources[key]


KERNELS: dict[type[Primitive], Callable[[Emitter, Any, Step], None]] = {}


def kernel(
    primitive: type[P],
) -> Callable[[Callable[[Emitter, P, Step], None]], Callable[[Emitter, P, Step], None]]:
    """Registers the function that turns steps of this primitive into dispatches."""

    def register(function: Callable[[Emitter, P, Step], None]) -> Callable[[Emitter, P, Step], None]:
        KERNELS[primitive] = function
        return function

    return register
