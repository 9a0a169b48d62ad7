"""Internal formats of textures and framebuffers."""

from dataclasses import dataclass

UNSIGNED_NORMALIZED = 0x8C17
SIGNED_NORMALIZED = 0x8F9C
FLOAT = 0x1406
_INTEGER_SUFFIXES = {0x1404: "I", 0x1405: "UI"}

DEPTH_COMPONENT = 0x1902
PIXEL_FORMATS = {1: 0x1903, 2: 0x8227, 3: 0x1907, 4: 0x1908}  # by channel count
PIXEL_TYPES = {"uint8": 0x1401, "uint16": 0x1403, "float16": 0x140B, "float32": FLOAT}
SRGB_FORMATS = frozenset({0x8C40, 0x8C41, 0x8C42, 0x8C43, 0x8C48, 0x8C49, *range(0x8C4C, 0x8C50), 0x8E8D})

# For one to four channels, by component type and bits.
_COLOR_FORMATS = {
    (UNSIGNED_NORMALIZED, 8): (0x8229, 0x822B, 0x8051, 0x8058),
    (UNSIGNED_NORMALIZED, 10): (0x8059,) * 4,
    (UNSIGNED_NORMALIZED, 16): (0x822A, 0x822C, 0x8054, 0x805B),
    (SIGNED_NORMALIZED, 8): (0x8F94, 0x8F95, 0x8F96, 0x8F97),
    (SIGNED_NORMALIZED, 16): (0x8F98, 0x8F99, 0x8F9A, 0x8F9B),
    (FLOAT, 11): (0x8C3A,) * 4,
    (FLOAT, 16): (0x822D, 0x822F, 0x881B, 0x881A),
    (FLOAT, 32): (0x822E, 0x8230, 0x8815, 0x8814),
}
_SRGB8_ALPHA8 = 0x8C43
# Without and with stencil, by bits.
_DEPTH_FORMATS = {16: (0x81A5, 0x81A5), 24: (0x81A6, 0x88F0), 32: (0x81A7, 0x81A7)}
_FLOAT_DEPTH_FORMATS = (0x8CAC, 0x8CAD)


@dataclass(frozen=True)
class Format:
    channels: int
    bits: int
    component_type: int
    is_srgb: bool = False
    is_depth: bool = False
    has_stencil: bool = False

    @property
    def is_integer(self) -> bool:
        return self.component_type in _INTEGER_SUFFIXES

    @property
    def name(self) -> str:
        """As OpenGL spells it, such as RGBA8UI."""
        if self.is_srgb:
            return "SRGB8_ALPHA8" if self.channels == 4 else "SRGB8"
        suffix = {FLOAT: "F", SIGNED_NORMALIZED: "_SNORM", **_INTEGER_SUFFIXES}.get(self.component_type, "")
        return f"{'DEPTH_COMPONENT' if self.is_depth else 'RGBA'[: self.channels]}{self.bits}{suffix}"

    @property
    def array_type(self) -> str:
        """The NumPy type that holds its values without loss."""
        if self.component_type == UNSIGNED_NORMALIZED and not self.is_depth:
            return "uint8" if self.bits <= 8 else "uint16"
        return "float16" if self.component_type == FLOAT and self.bits <= 16 else "float32"

    @property
    def internal_format(self) -> int:
        """A sized format that a blit can fill from this one. Resolving samples needs the very same."""
        if self.is_depth:
            choices = _FLOAT_DEPTH_FORMATS if self.component_type == FLOAT else _DEPTH_FORMATS[self.bits]
            return choices[self.has_stencil]
        if self.is_srgb:
            return _SRGB8_ALPHA8
        widest = _COLOR_FORMATS[FLOAT, 32]
        return _COLOR_FORMATS.get((self.component_type, max(self.bits, 8)), widest)[self.channels - 1]
