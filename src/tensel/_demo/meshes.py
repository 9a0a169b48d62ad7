"""Triangle meshes for the demo scene. A vertex is a position, a normal and a pattern coordinate."""

from collections.abc import Callable

import numpy as np

Surface = Callable[[np.ndarray, np.ndarray], np.ndarray]


def normalised(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _tessellate(surface: Surface, columns: int, rows: int, *, faceted: bool = False) -> np.ndarray:
    """Triangles over `surface(u, v)`, with u and v from 0 to 1."""
    corners = np.array([(0, 0), (0, 1), (1, 0), (1, 0), (0, 1), (1, 1)])
    cells = np.indices((columns, rows)).reshape(2, -1).T[:, None]
    uv = ((cells + corners) / (columns, rows)).reshape(-1, 2)
    # Normals are taken just inside the patch, because a pole has none.
    u, v = (
        np.repeat((cells[:, 0] + 0.5) / (columns, rows), 6, axis=0) if faceted else uv.clip(1e-3, 0.999)
    ).T
    step = 1e-4
    normals = np.cross(
        surface(u, v + step) - surface(u, v - step), surface(u + step, v) - surface(u - step, v)
    )
    return np.hstack([surface(*uv.T), normalised(normals), uv]).astype("f4")


def _lathe(profile: list[tuple[float, float]], sides: int) -> np.ndarray:
    """A flat-shaded solid of revolution from (radius, height) pairs, bottom first."""
    radii, heights = np.array(profile).T
    stations = np.linspace(0, 1, len(profile))

    def surface(u: np.ndarray, v: np.ndarray) -> np.ndarray:
        radius, angle = np.interp(v, stations, radii), u * 2 * np.pi
        return np.stack([radius * np.cos(angle), np.interp(v, stations, heights), radius * np.sin(angle)], -1)

    return _tessellate(surface, sides, len(profile) - 1, faceted=True)


def _tube(curve: Callable[[np.ndarray], np.ndarray], radius: float, length: int, sides: int) -> np.ndarray:
    def surface(u: np.ndarray, v: np.ndarray) -> np.ndarray:
        along, around = u * 2 * np.pi, v[:, None] * 2 * np.pi
        tangent = normalised(curve(along + 1e-3) - curve(along - 1e-3))
        outward = normalised(np.cross((0, 1, 0), tangent))
        return curve(along) + radius * (
            np.cos(around) * outward + np.sin(around) * np.cross(tangent, outward)
        )

    return _tessellate(surface, length, sides)


def knot(turns: int, twists: int) -> np.ndarray:
    def curve(t: np.ndarray) -> np.ndarray:
        reach = 0.7 + 0.3 * np.cos(twists * t)
        return np.stack([reach * np.cos(turns * t), 0.36 * np.sin(twists * t), reach * np.sin(turns * t)], -1)

    return _tube(curve, 0.14, 120, 10)


def hoop() -> np.ndarray:
    return _tube(lambda t: np.stack([np.cos(t), 0 * t, np.sin(t)], -1), 0.018, 56, 5)


def ball() -> np.ndarray:
    def surface(u: np.ndarray, v: np.ndarray) -> np.ndarray:
        angle, radius = u * 2 * np.pi, np.sin(v * np.pi)
        return np.stack([radius * np.cos(angle), -np.cos(v * np.pi), radius * np.sin(angle)], -1)

    return _tessellate(surface, 20, 10)


def gem() -> np.ndarray:
    return _lathe([(0, -1.3), (0.8, 0.2), (0.5, 0.65), (0, 0.65)], 6)


def obelisk() -> np.ndarray:
    return _lathe([(0.19, 0), (0.19, 0.07), (0.13, 0.07), (0.085, 0.9), (0, 1)], 4)


def pedestal() -> np.ndarray:
    return _lathe([(1, 0), (1, 0.1), (0.8, 0.1), (0.8, 0.2), (0.6, 0.2), (0.6, 0.3), (0, 0.3)], 12)
