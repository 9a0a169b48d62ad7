"""A network with its feeding and decoding, as one model on a worker."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, TypeVar

import numpy as np

import tensel.functional as F
from tensel import FunctionalGraph
from tensel._base.errors import InputError
from tensel._gl.surfaces import Holder
from tensel._model import Model
from tensel._runtime.tensor import Tensor
from tensel._runtime.worker import Worker
from tensel._textures import TextureTransform
from tensel.functional import FunctionalTensor
from tensel.vision._core.task import Backend, Job, Task
from tensel.vision._finding import Found
from tensel.vision._models.feeding import colours, inputs_for, transform_for

T = TypeVar("T")


def adopt(task: Task, found: Found, transform: TextureTransform | None) -> None:
    """Sets what a task tells of its model."""
    task.family, task.model_path = found.family.name, found.path
    task.transform = transform_for(found.family, found.network, transform)


class Stage:
    """Call `decode`, add what else the task needs to `graph`, and call `build`. `task` owns the GL objects.

    `size` replaces the network's own, and may have names in place of numbers.
    """

    model: Model
    worker: Worker
    carries_state = False

    def __init__(
        self, task: Task, found: Found, transform: TextureTransform, size: tuple | None = None
    ) -> None:
        self.task, self.network, self.family, self.transform = task, found.network, found.family, transform
        if self.family.state and not self.carries_state:
            raise InputError(
                f"The family {self.family.name!r} has a `state`, which only PersonSegmenter, Segmenter and "
                "DepthEstimator carry. Run the model with tensel.Worker(state=)."
            )
        self.graph = FunctionalGraph()
        self._colours = colours(self.network, transform)
        self.pixels = self.graph.add_input("float32", self.pixel_shape(size or self.network.size))
        self.tensors: list[Tensor] = []

    def pixel_shape(self, size: tuple) -> tuple:
        return self.network.input_shape(size, self._colours)

    def forward(
        self, pixels: FunctionalTensor | None = None, model: Model | None = None
    ) -> list[FunctionalTensor]:
        """The model's own outputs."""
        inputs = inputs_for(
            self.family, self.network, self.transform, self.pixels if pixels is None else pixels
        )
        return F.forward(model or self.network.model, *inputs)

    def decode(self, kind: type[T], outputs: Sequence[FunctionalTensor] | None = None) -> T:
        """What the family makes of `outputs`, which by default are the model's real values."""
        outputs = self.network.real_values(self.forward()) if outputs is None else outputs
        decoded = self.family.decode(self.network, list(outputs))
        if not isinstance(decoded, kind):
            raise InputError(
                f"{type(self.task).__name__} needs a family whose `decode` returns {kind.__name__}, and that "
                f"of {self.family.name!r} returns {type(decoded).__name__}."
            )
        return decoded

    def build(
        self,
        outputs: Sequence[FunctionalTensor],
        backend: Backend,
        crops: int = 1,
        state: Mapping[int, int] | None = None,
        precision: Literal["float32", "float16"] = "float32",
    ) -> None:
        """Makes the worker, and `tensors`: one for each of the `crops` that a picture may give."""
        task, ctx = self.task, self.task._device.ctx
        self.model = self.graph.compile(*outputs)
        self.worker = task._own(Worker(self.model, ctx, backend=backend, precision=precision, state=state))
        shape = self.pixel_shape(self.network.size)
        self.tensors = [task._own(Tensor(ctx, shape)) for _ in range(crops)]

    def infer(self, holder: Holder, *inputs: Tensor, transform: TextureTransform | None = None) -> Job[None]:
        """Runs on the picture, which it takes before its first pause. `inputs` are the graph's others."""
        yield from self.task._conversions.to_tensors(holder, (self.tensors[0], transform or self.transform))
        self.worker.begin(self.tensors[0], *inputs)
        yield self.worker

    def read(self, output: int = 0) -> Job[np.ndarray]:
        readback = self.worker.peek_output(output).read_async()
        yield readback
        return readback.result()
