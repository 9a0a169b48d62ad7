"""What a window knows of its user."""

from dataclasses import dataclass, field


@dataclass
class Input:
    """The keyboard and the mouse. Names are glfw's in lower case: "a", "space", "left", "f1"."""

    keys: set[str] = field(default_factory=set)
    """The keys that are held down."""
    pressed: set[str] = field(default_factory=set)
    """The keys that went down since the last frame."""
    buttons: set[str] = field(default_factory=set)
    """The mouse buttons that are held down: "left", "right" and "middle"."""
    clicked: set[str] = field(default_factory=set)
    """The mouse buttons that went down since the last frame."""
    mouse: tuple[float, float] = (0.0, 0.0)
    """The pointer, in pixels of the target from its top left corner."""
    scroll: float = 0.0
    """How far the wheel turned since the last frame; up is positive."""
