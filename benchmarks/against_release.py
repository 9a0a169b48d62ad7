"""Compares this checkout with an earlier commit, in turn and untuned, on current Mesa and on the system's.

    python benchmarks/against_release.py MODELS_FOLDER [--transformers FOLDER] [--commit 386cff8]

With --feedback, it compares this checkout's two ways to run kernels instead: OpenGL 4.1 and 3.3 against 4.3.
export_transformers.py writes the transformers. Every output is checked against onnxruntime or LiteRT.
"""

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path

import environments
import numpy as np
from peers import HERE, MODELS, Engine, oracle, worst_error

TRANSFORMERS = [
    ("dinov2_small.onnx", (1, 3, 224, 224), (-1, 1)),
    ("segformer_b0.onnx", (1, 3, 512, 512), (-1, 1)),
]
ROUNDS, ROUND_SECONDS = 25, 0.06  # short turns, since a shared machine's speed changes within a second


def measure(path: Path, x: np.ndarray, mesa: str, settings: dict[str, dict[str, str]]) -> list[dict]:
    """One row for each of `settings`, which are environment variables. Each has its own shader cache."""
    expected, rows, engines = oracle(path, x), [], []
    with tempfile.TemporaryDirectory() as folder:
        for name, variables in settings.items():
            own = Path(folder, name)
            own.mkdir()
            np.save(own / "x.npy", x)
            engines.append(Engine.started_twice(mesa, path, own, variables))
            rows.append({**engines[-1].facts, "error": worst_error(engines[-1].outputs, expected)})
        for _ in range(ROUNDS):
            for engine in engines:
                engine.run_round(ROUND_SECONDS)
        for row, engine in zip(rows, engines, strict=True):
            row["ms"] = 1000 * statistics.median(engine.seconds[1:])
            engine.close()
    return rows


def compare(models: list, mesa: str, settings: dict[str, dict[str, str]]) -> None:
    print(f"\nOn {mesa} Mesa; each cell has {' / '.join(settings)}.\n")
    print("| Model | ms | Speed | Dispatches | Arena / live | Cold start, s | Warm start, s | Error |")
    speeds = []
    for path, shape, limits in models:
        rows = measure(
            path, np.random.default_rng(0).uniform(*limits, shape).astype(np.float32), mesa, settings
        )
        for row in rows:
            row.update(speed=rows[0]["ms"] / row["ms"], arena=row["arena_bytes"] / row["peak_bytes"])
        speeds.append([row["speed"] for row in rows])
        forms = {"ms": ".1f", "speed": ".2f", "dispatches": "d", "arena": ".2f", "cold_seconds": ".1f"}
        forms |= {"start_seconds": ".2f", "error": ".0e"}
        cells = (" / ".join(format(row[key], form) for row in rows) for key, form in forms.items())
        print("|", " | ".join([path.name, *cells]), "|", flush=True)
    means = (f"{statistics.geometric_mean(column):.2f}" for column in zip(*speeds, strict=True))
    print("Geometric mean of the speeds:", " / ".join(means))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", type=Path, help="the folder of the ten models")
    parser.add_argument("--transformers", type=Path, help="the folder of the two transformers")
    parser.add_argument("--commit", default="386cff8")
    parser.add_argument("--feedback", action="store_true")
    parser.add_argument("--mesa", choices=("current", "system"), action="append")
    options = parser.parse_args()
    environments.set_up_mesa()
    here = {"PYTHONPATH": str(HERE.parent / "src")}
    with tempfile.TemporaryDirectory() as release:
        if options.feedback:
            settings = {"4.3": here} | {
                v: {**here, "MESA_GL_VERSION_OVERRIDE": f"{v}FC"} for v in ("4.1", "3.3")
            }
        else:
            archive = subprocess.check_output(["git", "archive", options.commit], cwd=HERE.parent)
            subprocess.run(["tar", "-xC", release], input=archive, check=True)
            settings = {options.commit: {"PYTHONPATH": f"{release}/src"}, "now": here}
        for mesa in options.mesa or ("current", "system"):
            for folder, models in (options.models, MODELS), (options.transformers, TRANSFORMERS):
                if folder:
                    compare([(folder.resolve() / name, *rest) for name, *rest in models], mesa, settings)


if __name__ == "__main__":
    main()
