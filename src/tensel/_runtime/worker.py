"""Runs a model on a context."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import moderngl
import numpy as np

from tensel._compiler.lower import Work
from tensel._compiler.plan import build_plan
from tensel._gl import api
from tensel._gl.device import Device
from tensel._gl.storage import Storage
from tensel._runtime.loaded_plan import LoadedPlan
from tensel._runtime.target import target_for
from tensel._runtime.tensor import Tensor

if TYPE_CHECKING:
    from tensel._model import Model


class Worker:
    def __init__(self, model: Model, ctx: moderngl.Context) -> None:
        self._model, self._device = model, Device.of(ctx)
        self._target = target_for(self._device)
        self._arena: list[Storage] = []
        self._plans: dict[tuple, LoadedPlan] = {}
        self._outputs: list[Tensor] = []

    def schedule(self, *inputs: Tensor) -> None:
        key: tuple = (tuple(tensor.shape for tensor in inputs),)
        work = Work.of(self._model._graph, key[0])
        tensors = list(inputs)
        while True:
            if key not in self._plans:
                self._plans[key] = LoadedPlan(self._device, build_plan(work, self._target), self._arena)
            loaded = self._plans[key]
            for value, tensor in zip(loaded.plan.inputs, tensors, strict=True):
                storage, offset = loaded.locate(value)
                storage.copy_from(tensor._use(self._device), tensor._nbytes, offset)
            with loaded.host_state:
                for command in loaded.commands:
                    loaded.queue(command, 0, command.dispatch.groups)
            self._device.gl.MemoryBarrier(api.ALL_BARRIERS)
            tensors = [Tensor(self._device.ctx, value.shape, value.dtype) for value in loaded.plan.outputs]
            for value, tensor in zip(loaded.plan.outputs, tensors, strict=True):
                storage, offset = loaded.locate(value)
                tensor._storage.copy_from(storage, tensor._nbytes, 0, offset)
            cut = loaded.plan.cut
            if cut is None:
                self._outputs = tensors
                return
            answer = tensors[cut.asked].numpy()
            key, work = (*key, answer.tobytes()), cut.resume(answer)

    def peek_output(self, index: int = 0) -> Tensor:
        return self._outputs[index]

    def run(self, *arrays: Any) -> list[np.ndarray]:
        if len(arrays) == 1 and isinstance(arrays[0], dict):
            arrays = tuple(arrays[0][port.name] for port in self._model._graph.inputs)
        self.schedule(*(Tensor.from_numpy(self._device.ctx, array) for array in arrays))
        return [tensor.numpy() for tensor in self._outputs]

    def release(self) -> None:
        while self._plans:
            self._plans.popitem()[1].release()
        while self._arena:
            self._arena.pop().release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()
