"""Compares a model's layers on the GPU with onnxruntime, alone and fused."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import moderngl
import numpy as np
from onnx import helper

from tensel._base.errors import InputError, TenselError, UnsupportedError
from tensel._base.packages import require
from tensel._compiler.lower import Work
from tensel._compiler.plan import build_plan
from tensel._ir import dtypes
from tensel._ir.graph import Graph, Node, Port
from tensel._model import Model, graph_of, header_of
from tensel._passes.optimize.dead_code import remove_dead_code
from tensel._runtime.worker import Worker, gpu_backend_of

# As shares of a tensor's largest value.
TOLERANCES = {"float32": 1e-3, "float16": 3e-2}
_LEAST_SCALE = 1e-3  # onnxruntime's sigmoid and the like are only right to about 1e-7, however small
_RANDOM = ("Random", "Bernoulli", "Multinomial")
# After one of these, a difference in the last bit can change a result by any amount.
_ROUNDING = ("DynamicQuantize", "QGemm", "QLinear", "Quantize", *_RANDOM)
# So it can after these, but only where they read computed floats.
_DECIDING = (
    *("Arg", "Cast", "Ceil", "Equal", "Floor", "Greater", "Hardmax", "Less", "Mod", "NonMaxSuppression"),
    *("NonZero", "Round", "Shrink", "Sign", "ThresholdedRelu", "TopK", "Unique"),
)


@dataclass(frozen=True)
class Outcome:
    """`error` is the largest difference, as a share of its tensor's largest value."""

    verdict: Literal["matches", "differs", "skipped"]
    error: float = 0
    detail: str = ""
    has_failed: bool = False  # it did not run at all


class Comparison:
    """Holds every value that onnxruntime computes from `feeds`."""

    def __init__(
        self,
        model: Model,
        ctx: moderngl.Context,
        feeds: Mapping[str, np.ndarray],
        precision: Literal["float32", "float16"],
    ) -> None:
        self._model, self._graph, self._ctx, self._precision = model, graph_of(model), ctx, precision
        self.values = {**self._graph.constants, **feeds, **reference_values(model, feeds)}
        self._exact = {*self._graph.constants, *feeds}

    def layer(self, index: int) -> Outcome:
        """One layer on onnxruntime's own inputs, so that no earlier difference reaches it."""
        node = self._graph.nodes[index]
        if _is_among(node, _RANDOM):
            return Outcome("skipped", detail="its results are random")
        names = [name for name in (*node.reads(), *node.outputs) if name not in self._graph.constants]
        if any(name and name not in self.values for name in names):
            return Outcome("skipped", detail="it takes or gives a type that the GPU does not hold")
        return self._compare(self._part([node], node.outputs))

    def whole(self) -> Outcome:
        return self._compare(self._model)

    def until(self, index: int, apart: Collection[int] = ()) -> Outcome:
        """The layers up to this one, fused, by all that they hand on.

        The layers in `apart` do not run: their inputs are compared, and their results are onnxruntime's.
        """
        nodes = self._graph.nodes
        done = [node for i, node in enumerate(nodes[: index + 1]) if i not in apart]
        others = [node for i, node in enumerate(nodes) if i > index or i in apart]
        wanted = {name for node in others for name in node.reads()} | {p.name for p in self._graph.outputs}
        live = [name for node in done for name in node.outputs if name in wanted and name in self.values]
        return self._compare(self._part(done, live)) if live else Outcome("matches")

    def first_fused_difference(self, apart: Collection[int]) -> int:
        """For a model that differs as a whole: the layer from which on it does."""
        low, high = 0, len(self._graph.nodes) - 1
        while low < high:
            middle = (low + high) // 2
            differs = self.until(middle, apart).verdict == "differs"
            low, high = (low, middle) if differs else (middle + 1, high)
        return high

    def decisions(self) -> set[int]:
        """The layers that round, pick or draw."""
        return {index for index, node in enumerate(self._graph.nodes) if self._decides(node)}

    def _decides(self, node: Node) -> bool:
        if any(name and name not in self.values for name in node.outputs):
            return False  # its results could not be handed to the layers after it
        if node.subgraphs:
            return _is_among(node, _ROUNDING + _DECIDING)
        if node.op_type.startswith("Cast") and self._is_float(node.outputs[0]):
            return False
        gives_positions = node.op_type == "MaxPool" and any(node.outputs[1:])
        reads_floats = any(self._is_float(name) and name not in self._exact for name in node.inputs)
        return _is_among(node, _ROUNDING) or (
            reads_floats and (gives_positions or _is_among(node, _DECIDING))
        )

    def _is_float(self, name: str) -> bool:
        return name in self.values and self.values[name].dtype.kind == "f"

    def shaders(self, index: int) -> list[str]:
        """Those that a layer runs alone."""
        node = self._graph.nodes[index]
        part = self._part([node], node.outputs)
        with Worker(part, self._ctx, precision=self._precision) as worker:
            work = Work.of(graph_of(part), [self.values[port.name].shape for port in part.inputs])
            return list(
                dict.fromkeys(
                    d.kernel for d in build_plan(work, gpu_backend_of(worker).plans.target).dispatches
                )
            )

    def _part(self, nodes: list[Node], outputs: Sequence[str]) -> Model:
        def port(name: str) -> Port:
            return Port(name, self.values[name].dtype, self.values[name].shape)

        graph = Graph(list(nodes), [], [port(name) for name in outputs if name])
        remove_dead_code(graph)
        taken, constants = graph.free_names(), self._graph.constants
        graph.constants = {name: constants[name] for name in taken if name in constants}
        graph.inputs = [port(name) for name in taken if name not in constants]
        return Model(graph, header_of(self._model))

    def _compare(self, model: Model) -> Outcome:
        try:
            with Worker(model, self._ctx, precision=self._precision) as worker:
                # "To the end", as a 64-bit integer, saturates on its way to a layer.
                results = worker.run({p.name: _held(self.values[p.name]) for p in model.inputs})
        except TenselError as error:
            return Outcome("differs", np.inf, str(error), has_failed=True)
        return worst_difference(model, results, self.values, TOLERANCES[self._precision])


def worst_difference(
    model: Model,
    results: Sequence[np.ndarray],
    expected: Mapping[str, np.ndarray],
    tolerance: float,
    oracle: str = "onnxruntime",
) -> Outcome:
    """Among the model's outputs."""
    outcomes = [
        _difference(port.name, result, _held(expected[port.name]), tolerance, oracle)
        for port, result in zip(model.outputs, results, strict=True)
    ]
    return max(outcomes, key=lambda outcome: (outcome.verdict == "differs", outcome.error))


def _is_among(node: Node, prefixes: tuple[str, ...]) -> bool:
    return any(each.op_type.startswith(prefixes) for each in node.all_nodes())


def _held(array: np.ndarray) -> np.ndarray:
    return dtypes.to_storage(array).astype(array.dtype, copy=False)


def _difference(
    name: str, result: np.ndarray, expected: np.ndarray, tolerance: float, oracle: str
) -> Outcome:
    if result.shape != expected.shape:
        return Outcome("differs", np.inf, f"{name!r} has shape {result.shape}, not {expected.shape}")
    ours, theirs = result.astype(np.float64), expected.astype(np.float64)
    with np.errstate(invalid="ignore"):
        gaps = np.nan_to_num(np.abs(ours - theirs), nan=np.inf, posinf=np.inf)
    gaps = np.where((ours == theirs) | (np.isnan(ours) & np.isnan(theirs)), 0, gaps)
    largest = max(np.abs(theirs[np.isfinite(theirs)]).max(initial=0), _LEAST_SCALE)
    error = float(gaps.max(initial=0) / largest)
    if expected.dtype.kind == "f":
        wrong = gaps > largest * max(tolerance, 8 * float(np.finfo(expected.dtype).eps))
    else:  # a few quantised values lie so near the middle of two steps that either is right
        is_rounding = expected.dtype.kind != "b" and expected.itemsize <= 2
        wrong = gaps > (is_rounding and np.count_nonzero(gaps) <= 1 + gaps.size * 10 * tolerance)
    if not wrong.any():
        return Outcome("matches", error)
    at = tuple(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
    detail = (
        f"{np.count_nonzero(wrong):,} of the {gaps.size:,} values of {name!r} differ; "
        f"the worst is at {list(at)}: {ours[at]:.7g}, where {oracle} has {theirs[at]:.7g}"
    )
    return Outcome("differs", error, detail)


def reference_values(model: Model, feeds: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    require("onnxruntime", purpose="The check")
    import onnxruntime

    proto = model.to_onnx()
    declared = {output.name for output in proto.graph.output}
    made = [name for node in graph_of(model).nodes for name in node.outputs if name and name not in declared]
    proto.graph.output.extend(map(helper.make_empty_tensor_value_info, made))
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors come back as exceptions
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Without this, its 8-bit products saturate on processors that have only AVX2.
    options.add_session_config_entry("session.x64quantprecision", "1")
    try:
        session = onnxruntime.InferenceSession(proto.SerializeToString(), options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors have no common base
        raise UnsupportedError(
            f"onnxruntime cannot run this model, so it cannot be checked: {error}"
        ) from error
    held = {"tensor(float)", "tensor(double)", *(f"tensor({dtype})" for dtype in dtypes.SUPPORTED)}
    names = [output.name for output in session.get_outputs() if output.type in held]
    try:
        return dict(zip(names, session.run(names, dict(feeds)), strict=True))
    except Exception as error:
        raise InputError(f"onnxruntime failed on these inputs: {error} Give others with --inputs.") from error
