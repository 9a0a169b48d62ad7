"""Compares tensel with other GPU engines on the same software device, and updates docs/speed.md.

    make bench ARGS="MODELS_FOLDER"

The folder holds the ten models below. Every output is checked against onnxruntime or LiteRT on the CPU.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import environments
import numpy as np

# File, input shape, and the range of its values.
MODELS = [
    ("yunet_n_320.onnx", (1, 3, 320, 320), (0, 255)),
    ("ultraface_rfb_320.onnx", (1, 3, 240, 320), (-1, 1)),
    ("fastestdet.onnx", (1, 3, 352, 352), (0, 1)),
    ("yolox_nano.onnx", (1, 3, 416, 416), (0, 255)),
    ("sinet_portrait.onnx", (1, 3, 320, 320), (-0.0075, 0.0095)),
    ("super_resolution_x3.onnx", (1, 1, 224, 224), (0, 1)),
    ("face_detection_short_range.tflite", (1, 128, 128, 3), (-1, 1)),
    ("face_landmark.tflite", (1, 192, 192, 3), (0, 1)),
    ("selfie_segmentation.tflite", (1, 256, 256, 3), (0, 1)),
    ("hand_landmark_lite.tflite", (1, 224, 224, 3), (0, 1)),
]
OURS = [("tensel", "current"), ("tensel", "system")]
PEERS = {
    ".onnx": [("ncnn", "current"), ("webgpu", "current"), ("ncnn", "system")],
    ".tflite": [("litert", "current")],
}
ROUNDS = 5
ROUND_SECONDS = 0.25
TOLERANCE = 1e-3
HERE = Path(__file__).resolve().parent


def oracle(path: Path, x: np.ndarray) -> list[np.ndarray]:
    if path.suffix == ".onnx":
        import onnxruntime

        onnxruntime.set_default_logger_severity(3)
        session = onnxruntime.InferenceSession(path)
        return session.run(None, {session.get_inputs()[0].name: x})
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path))
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def worst_error(results: list[np.ndarray], expected: list[np.ndarray]) -> float:
    """As a share of each output's largest magnitude. An engine may give its outputs in any order."""

    def error(result: np.ndarray, wanted: np.ndarray) -> float:
        if result.size != wanted.size:
            return np.inf
        return float(
            np.nan_to_num(np.abs(result.ravel() - wanted.ravel()), nan=np.inf).max() / np.abs(wanted).max()
        )

    return max(min(error(result, wanted) for result in results) for wanted in expected)


class Engine:
    """A process of engines.py. `facts` is None if it could not run the model."""

    def __init__(
        self, name: str, mesa: str, model: Path, folder: Path, variables: dict | None = None
    ) -> None:
        python = sys.executable if name == "tensel" else environments.PEER_PYTHON
        outputs = folder / "outputs.npz"
        # Another checkout has its own script, which knows its private names.
        checkout = Path(variables["PYTHONPATH"]).parent if variables else HERE.parent
        command = [python, checkout / "benchmarks" / "engines.py", name, model, folder / "x.npy", outputs]
        self._process = subprocess.Popen(
            command,
            env=environments.variables(mesa, folder) | (variables or {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self.facts = json.loads(self._process.stdout.readline() or "null")
        self.outputs = [] if self.facts is None else list(np.load(outputs).values())
        self.seconds: list[float] = []

    @classmethod
    def started_twice(cls, mesa: str, model: Path, folder: Path, variables: dict | None = None) -> "Engine":
        """tensel's first start finds the shader cache empty, and its second finds it full."""
        cold = cls("tensel", mesa, model, folder, variables)
        cold.close()
        warm = cls("tensel", mesa, model, folder, variables)
        warm.facts["cold_seconds"] = cold.facts["start_seconds"]
        return warm

    def run_round(self, seconds: float = ROUND_SECONDS) -> None:
        count = max(1, round(seconds / self.seconds[-1])) if self.seconds else 1
        print(count, file=self._process.stdin, flush=True)
        self.seconds += json.loads(self._process.stdout.readline())

    def close(self) -> None:
        self._process.communicate()


def measure(path: Path, shape: tuple[int, ...], limits: tuple[float, float], folder: Path) -> dict:
    x = np.random.default_rng(0).uniform(*limits, shape).astype(np.float32)
    np.save(folder / "x.npy", x)
    expected = oracle(path, x)
    converted = environments.convert_for_ncnn(path, shape, folder) if path.suffix == ".onnx" else path
    row: dict = {"model": path.name}
    engines = {}
    for name, mesa in OURS + PEERS[path.suffix]:
        if name == "tensel":
            engine = Engine.started_twice(mesa, path, folder)
        else:
            engine = Engine(name, mesa, converted if name == "ncnn" else path, folder)
        if engine.facts is None:
            engine.close()
            row[f"{name} {mesa}"] = None
        else:
            engines[f"{name} {mesa}"] = engine
    for _ in range(ROUNDS + 1):
        for engine in engines.values():
            engine.run_round()
    for key, engine in engines.items():
        error = worst_error(engine.outputs, expected)
        if key.startswith("tensel") and error > TOLERANCE:
            sys.exit(f"{key} is wrong on {path.name}: error {error:.2g}")
        milliseconds = 1000 * statistics.median(engine.seconds[1:])
        row[key] = {**engine.facts, "ms": milliseconds, "error": error, "is_right": error <= TOLERANCE}
        engine.close()
    return row


def probe(mesa: str, folder: Path) -> dict:
    code = (
        "import time; start = time.perf_counter(); import tensel; seconds = time.perf_counter() - start\n"
        "import json; from tensel._tools import bench_report as report; ctx = tensel.create_context()\n"
        "print(json.dumps({'version': ctx.info['GL_VERSION'].split('Mesa ')[-1], 'import_seconds': seconds,"
        "'flops': report.flops_per_second(ctx), 'bandwidth': report.bytes_per_second(ctx)}))"
    )
    return json.loads(
        subprocess.check_output([sys.executable, "-c", code], env=environments.variables(mesa, folder))
    )


def main() -> None:
    import peers_report  # it needs matplotlib, which what imports this module does not

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", type=Path, help="the folder of the ten models")
    parser.add_argument("--docs", type=Path, default=HERE.parent / "docs", help="where to write the results")
    options = parser.parse_args()
    if missing := [name for name, *_ in MODELS if not (options.models / name).is_file()]:
        parser.error(f"{options.models} lacks {', '.join(missing)}; docs/speed.md says where each is from")
    environments.set_up()
    with tempfile.TemporaryDirectory() as folder:
        devices = {mesa: probe(mesa, Path(folder)) for mesa in ("current", "system")}
    rows = []
    for name, shape, limits in MODELS:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(options.models.resolve() / name, shape, limits, Path(folder)))
        print(name, {key: result and round(result["ms"], 1) for key, result in list(rows[-1].items())[1:]})
    print(peers_report.write(rows, devices, options.docs))


if __name__ == "__main__":
    main()
