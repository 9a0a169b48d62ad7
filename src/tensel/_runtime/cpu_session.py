"""onnxruntime on a thread of its own. Nothing here touches OpenGL."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from tensel._base.errors import InputError, UnsupportedError
from tensel._base.packages import require
from tensel._ir import dtypes
from tensel._ir.custom import glsl_layers
from tensel._model import Model, graph_of
from tensel._runtime import signature

# An output as the GPU holds it, and its declared type.
Computed = tuple[np.ndarray, np.dtype]


class Session:
    def __init__(self, model: Model) -> None:
        if layers := glsl_layers(graph_of(model)):
            raise UnsupportedError(f"{layers[0].describe()} is GLSL, which only backend='gpu' can run.")
        require("onnxruntime", purpose="backend='cpu'")
        import onnxruntime

        self._runtime, self._model = onnxruntime, model
        self._session = self._open(model.to_onnx(), self._options())
        self._thread = ThreadPoolExecutor(1, "tensel-cpu")

    def _options(self) -> Any:
        options = self._runtime.SessionOptions()
        options.log_severity_level = 4  # errors come back as exceptions
        # The host's loop keeps a core, and idle threads do not spin on it.
        options.intra_op_num_threads = max((os.cpu_count() or 1) // 2, 1)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Its rewrites of quantised graphs round float weights again, and fail on int8 from opset 21.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        return options

    def _open(self, proto: onnx.ModelProto, options: Any) -> Any:
        # Exporters give one name to several sizes, and onnxruntime would share buffers by those names.
        for port in (*proto.graph.input, *proto.graph.output):
            for size in port.type.tensor_type.shape.dim:
                size.ClearField("dim_param")
        try:
            return self._runtime.InferenceSession(
                proto.SerializeToString(), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # onnxruntime's errors have no common base
            raise UnsupportedError(
                f"onnxruntime cannot run this model: {error} Update onnxruntime, or use backend='gpu'."
            ) from error

    @contextmanager
    def running(self, arrays: Sequence[np.ndarray]) -> Iterator[Future[list[Computed]]]:
        """Starts a run on the thread. Leaving the block stops it, if it is still going."""
        options = self._runtime.RunOptions()
        options.log_severity_level = 4
        job = self._thread.submit(self._run, self._session, arrays, options)
        try:
            yield job
        finally:
            job.cancel()
            options.terminate = True

    def _run(self, session: Any, arrays: Sequence[np.ndarray], options: Any = None) -> list[Computed]:
        ports = self._model._graph.inputs
        with np.errstate(over="ignore"):
            feeds = {port.name: np.asarray(a, port.dtype) for port, a in zip(ports, arrays, strict=True)}
        try:
            outputs = session.run(None, feeds, options)
        except Exception as error:
            misfit = signature.misfit(ports, [array.shape for array in arrays], error)
            raise misfit or InputError(f"onnxruntime failed on these inputs: {error}") from error
        return [(dtypes.to_storage(output), output.dtype) for output in outputs]

    def layer_seconds(self, arrays: Sequence[np.ndarray]) -> list[float]:
        """The time of each layer, from a session that keeps them apart."""
        proto, options = self._model.to_onnx(), self._options()
        layers = {node.outputs[0]: index for index, node in enumerate(self._model._graph.nodes)}
        events = {}
        for number, node in enumerate(proto.graph.node):
            node.name = f"tensel_{number}"
            if node.output[0] in layers:
                events[f"{node.name}_kernel_time"] = layers[node.output[0]]
        options.graph_optimization_level = self._runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_profiling = True
        seconds = [0.0] * len(self._model._graph.nodes)
        with tempfile.TemporaryDirectory() as folder:
            options.profile_file_prefix = str(Path(folder, "profile"))
            session = self._open(proto, options)
            for _ in range(2):  # the second run's times replace the cold ones
                self._run(session, arrays)
            for event in json.loads(Path(session.end_profiling()).read_bytes()):
                if event["name"] in events:
                    seconds[events[event["name"]]] = event["dur"] * 1e-6
        return seconds

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        self._session = None
