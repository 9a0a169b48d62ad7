"""Pairs of a half-size picture and the full-size one that the upscaler should make of it, all generated."""

from collections.abc import Iterator

import cv2
import numpy as np

import tensel as ts
from tensel._demo.scene import Canvas, Scene

Pair = tuple[np.ndarray, np.ndarray]

# The demo and the tests use the seeds below this one, so they show scenes that the network never saw.
FIRST_TRAINING_SEED = 1000
SIZES = ((480, 272), (640, 360), (800, 448), (960, 544))


def halved(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def rendered_pairs(count: int, rng: np.random.Generator) -> Iterator[Pair]:
    """Scenes whose small picture is drawn multisampled, drawn aliased, or shrunk from the large one."""
    ctx = ts.create_context()
    for index in range(count):
        scene = Scene(ctx, FIRST_TRAINING_SEED + index)
        width, height = SIZES[rng.integers(len(SIZES))]
        seconds = rng.uniform(0, 60)

        def draw(
            size: tuple[int, int], samples: int, scene: Scene = scene, seconds: float = seconds
        ) -> np.ndarray:
            canvas = Canvas(ctx, size, samples)
            scene.draw(canvas, seconds)
            pixels = np.frombuffer(canvas.texture.read(), np.uint8).reshape(size[1], size[0], 4)
            canvas.release()
            return pixels[::-1, :, :3].copy()

        large = draw((width, height), 4)
        samples = (4, 4, 4, 0, None)[index % 5]
        yield halved(large) if samples is None else draw((width // 2, height // 2), samples), large
        scene.release()


def collage_pairs(count: int, rng: np.random.Generator, size: int = 768) -> Iterator[Pair]:
    """Piles of shapes with the blur and grain of photos, so that the network does not take all for crisp."""
    for _ in range(count):
        sheet = np.zeros((size, size, 3), np.uint8)
        spread = rng.uniform(0.1, 0.5)
        # Sizes follow a power law, as those of the things in a photo do.
        for radius in np.minimum(rng.uniform(4, 16) / np.sqrt(rng.random(2500)), size / 3):
            colour = 255 * np.clip(rng.random() + spread * rng.uniform(-0.5, 0.5, 3), 0, 1)
            axes = (int(radius), int(radius * rng.random()) + 1)
            cv2.ellipse(
                sheet,
                rng.integers(size, size=2).tolist(),
                axes,
                rng.uniform(0, 180),
                0,
                360,
                colour.tolist(),
                -1,
            )
        picture = cv2.GaussianBlur(sheet.astype(np.float32), (0, 0), rng.uniform(0.3, 2.0))
        for cells in (size // 2, size // 4, size // 8, size // 32):
            grain = rng.normal(0, rng.uniform(0, 7), (cells, cells)).astype(np.float32)
            picture += cv2.resize(grain, (size, size), interpolation=cv2.INTER_CUBIC)[..., None]
        large = np.rint(halved(picture)).clip(0, 255).astype(np.uint8)
        yield halved(large), large
