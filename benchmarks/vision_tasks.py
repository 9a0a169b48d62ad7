"""How well each vision task keeps to its budget: python benchmarks/vision_tasks.py MODELS_FOLDER VIDEO"""

import time

import click
import numpy as np

import tensel as ts
from tensel import vision

TASKS = ("FaceDetector", "FaceLandmarks", "HandLandmarks", "PersonSegmenter", "ObjectDetector", "Classifier")


@click.command()
@click.argument("models", type=click.Path(exists=True))
@click.argument("video", type=click.Path(exists=True))
@click.option("--task", "names", type=click.Choice(TASKS), multiple=True, default=TASKS)
@click.option("--budget", default=4.0, help="Milliseconds for each update.")
@click.option("--frames", default=600)
def main(models, video, names, budget, frames):
    ctx = ts.create_context()
    print(
        f"{ctx.info['GL_RENDERER']}, {budget:g} ms budget. An update is timed until the GPU has finished it."
    )
    print(f"{'task':16} {'family':14} {'median':>7} {'p95':>7} {'p99':>7} {'frames/result':>14}")
    for name in names:
        with (
            ts.Camera(ctx, video, loop=True, stepped=True) as camera,
            getattr(vision, name)(ctx, models).prepare(camera) as task,
        ):
            times, results = [], 0
            for _ in range(frames):
                camera.step()
                ctx.finish()
                started = time.perf_counter()
                results += task.update(camera, budget)
                ctx.finish()
                times.append(1000 * (time.perf_counter() - started))
            spread = " ".join(f"{ms:7.2f}" for ms in np.percentile(times, (50, 95, 99)))
            print(f"{name:16} {task.family:14} {spread} {frames / max(results, 1):14.1f}")


if __name__ == "__main__":
    main()
