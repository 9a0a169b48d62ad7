"""How well `Worker.step` keeps to its budget.

    python benchmarks/frame_budget.py MODEL... [--plot docs/images/frame-times.png]

Times `step` plus `ctx.finish()` on each model and on one large convolution, with a budget of a twentieth of
the whole inference and at least 2 ms. The plot is of the first model.
"""

import argparse
import itertools
import statistics
import time
from pathlib import Path

import numpy as np
from inputs import input_shapes
from onnx import TensorProto, helper, numpy_helper

import tensel as ts
from tensel._gl.device import Device
from tensel._runtime.budget.allowance import Allowance
from tensel._tools.bench_report import BudgetFigures


def large_convolution():
    weights = np.random.default_rng(0).standard_normal((64, 64, 3, 3), np.float32)
    graph = helper.make_graph(
        [helper.make_node("Conv", ["x", "w"], ["y"], pads=[1] * 4)],
        "convolution",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, (1, 64, 192, 192))],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(weights, "w")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10)


def inputs_for(ctx, model):
    tensors = []
    for port, shape in zip(model.inputs, input_shapes(model), strict=True):
        tensors.append(ts.Tensor.from_numpy(ctx, np.random.default_rng(0).random(shape).astype(port.dtype)))
    return tensors


class Bench:
    def __init__(self, ctx, model, clock):
        self.ctx, self.model, self.clock = ctx, model, clock
        self.inputs = inputs_for(ctx, model)
        self.worker = ts.Worker(model, ctx)
        Device.of(ctx).service(Allowance).timer.now = clock
        self.worker.prepare(*self.inputs)
        self.budget = max(statistics.median(self.whole() for _ in range(5)) / 20, 2)

    def timed(self, call, *arguments):
        started = self.clock()
        call(*arguments)
        self.ctx.finish()
        return 1000 * (self.clock() - started)

    def whole(self):
        self.worker.begin(*self.inputs)
        self.ctx.finish()
        return self.timed(self.worker.finish)

    def by_budget(self):
        self.worker.begin(*self.inputs)
        self.ctx.finish()
        steps = []
        while self.worker.busy:
            steps.append(self.timed(self.worker.step, self.budget))
        return steps

    def by_layer_count(self, frames):
        count = -(-len(self.model.layers) // frames)
        layers = self.worker.schedule_iter(*self.inputs)
        steps = []
        while self.worker.busy:
            steps.append(self.timed(list, itertools.islice(layers, count)))
        return steps

    def blocking_readback(self, frames):
        import onnxruntime

        session = onnxruntime.InferenceSession(self.model.to_onnx().SerializeToString())

        def infer():
            feeds = {port.name: x.numpy() for port, x in zip(self.model.inputs, self.inputs, strict=True)}
            for index, array in enumerate(session.run(None, feeds)):
                results[index].write(array)

        results = [self.worker.copy_output(port.index) for port in self.model.outputs]
        infer()
        return lambda: [self.timed(infer)] + [0] * (frames - 1)


def report(name, bench, rounds):
    # In turns, so that a change in the machine's load reaches both.
    pairs = [(bench.whole(), bench.by_budget()) for _ in range(rounds)]
    figures = BudgetFigures.of(bench.budget, pairs)
    unsliced = statistics.median(whole for whole, _ in pairs)
    print(
        f"| {name} | {unsliced:.1f} | {bench.budget:.1f} | {figures.steps_within:.1%} "
        f"| {figures.median_step:.0%} | {figures.worst_step:.2f}x | {figures.sum_over_whole:.2f}x "
        f"| {'met' if figures.meet_aims else 'MISSED'} |",
        flush=True,
    )


def plot(name, bench, path, inferences=4):
    from matplotlib.figure import Figure

    frames = len(bench.by_budget())
    ways = {
        "Read back, run onnxruntime on the CPU, upload": bench.blocking_readback(frames),
        "A fixed count of layers each frame (schedule_iter)": lambda: bench.by_layer_count(frames),
        f"A budget each frame (step({bench.budget:.1f}))": bench.by_budget,
    }
    figure = Figure(figsize=(8, 5.5), layout="constrained")
    rows = figure.subplots(len(ways), sharex=True, sharey=True)
    for axes, (title, way), color in zip(rows, ways.items(), ("#888888", "#d98324", "#2a7ab9"), strict=True):
        times = [step for _ in range(inferences) for step in way()]
        axes.bar(range(len(times)), times, color=color)
        axes.axhline(bench.budget, color="black", linewidth=0.8, linestyle="--", label="budget")
        axes.set_title(f"{title}: worst frame {max(times):.1f} ms", loc="left", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    rows[-1].legend(frameon=False)
    rows[-1].set_xlabel("Frame")
    figure.supylabel("Milliseconds added to the frame", fontsize=10)
    figure.suptitle(f"{inferences} inferences of {name} on {bench.ctx.info['GL_RENDERER']}", fontsize=11)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--rounds", type=int, default=20, help="inferences of each kind")
    parser.add_argument("--plot", type=Path, help="draw frame times here (needs matplotlib and onnxruntime)")
    parser.add_argument(
        "--cpu-time", action="store_true", help="for a busy machine; needs llvmpipe and LP_NUM_THREADS=0"
    )
    options = parser.parse_args()
    ctx = ts.create_context()
    print(ctx.info["GL_RENDERER"], ctx.info["GL_VERSION"])
    print(
        "| Model | Whole, ms | Budget, ms | Steps within 1.25x | Median step | Worst | Sum / whole | Target |"
    )
    print("|---|---|---|---|---|---|---|---|")
    sources = [(path.stem, path) for path in options.models] + [("one convolution", large_convolution())]
    for number, (name, source) in enumerate(sources):
        bench = Bench(ctx, ts.load(source), time.process_time if options.cpu_time else time.perf_counter)
        report(name, bench, options.rounds)
        if options.plot and number == 0:
            plot(name, bench, options.plot)
        bench.worker.release()


if __name__ == "__main__":
    main()
