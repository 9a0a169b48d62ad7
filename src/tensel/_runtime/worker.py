"""Runs a model on a context."""

from __future__ import annotations

import numbers
import weakref
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self, TypeVar

import moderngl
import numpy as np

from tensel._base.errors import InputError
from tensel._base.interrupts import Held, Interruptible
from tensel._base.packages import require
from tensel._gl.device import Barrier, Device
from tensel._ir.value import Shape
from tensel._kernels.dispatch import Target
from tensel._model import Model
from tensel._runtime import signature
from tensel._runtime.backend import Backend, Inference, Input
from tensel._runtime.budget.allowance import Allowance, Paced, checked_seconds
from tensel._runtime.gpu_backend import GpuBackend, target_for
from tensel._runtime.readback import StagingPool
from tensel._runtime.results import Results
from tensel._runtime.state import State
from tensel._runtime.tensor import Tensor
from tensel._runtime.tuning import Tuner
from tensel._runtime.tuning_cache import Winners

T = TypeVar("T")
Inputs = Tensor | dict[str, Tensor]


@dataclass(frozen=True)
class LayerTime:
    """What one entry of `model.layers` cost. A layer that was folded or fused away has no dispatches."""

    index: int
    type: str
    name: str
    milliseconds: float
    dispatches: int


class Worker(Paced):
    """Runs `model` on `ctx`: whole, a layer at a time, or a few milliseconds each frame.

    `precision="float16"` stores the activations of convolutions in half the memory.
    `backend="cpu"` runs onnxruntime on a thread.
    `state={input: output}`, by name or index, feeds each finished inference's output to the next one. Calls
    leave that input out. It starts as zeros, with 1 for each dynamic size.
    """

    def __init__(
        self,
        model: Model,
        ctx: moderngl.Context,
        *,
        backend: Literal["gpu", "cpu"] = "gpu",
        precision: Literal["float32", "float16"] = "float32",
        state: Mapping[Any, str | int] | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise InputError(f"Expected a Model, got {type(model).__name__}. Call tensel.load on it first.")
        if backend not in ("gpu", "cpu"):
            raise InputError(f"There is no backend {backend!r}. Use 'gpu' or 'cpu'.")
        if precision not in ("float32", "float16"):
            raise InputError(f"There is no precision {precision!r}. Use 'float32' or 'float16'.")
        if (backend, precision) == ("cpu", "float16"):
            raise InputError("precision='float16' needs backend='gpu'. Leave it out on the CPU.")
        self._model, self._ports = model, model._graph.inputs
        self._device = device = Device.of(ctx)
        device.enter()
        self._results = Results(device)
        self._state = State(device, model, state, self._results)
        self._backend: Backend
        if backend == "gpu":
            choose = partial(device.service(Winners).choose, precision)
            target = replace(target_for(device), half=precision == "float16", choose=choose)
            self._backend = GpuBackend(device, self._state.model._graph, target, self._results)
        else:
            from tensel._runtime.cpu_backend import CpuBackend

            self._backend = CpuBackend(device, self._state.model, self._results)
        self._bound: dict[int, Tensor] = {}
        self._inference: Inference | None = None
        self._iterator: weakref.ref | None = None
        self._idle_progress = 0.0
        device.service(StagingPool).add_user()
        self._free = partial(_free, device, self._backend, self._results, self._state)
        self._finalizer = weakref.finalize(self, device.garbage.append, self._free)

    # Whole inferences

    def run(self, *arrays: Any) -> list[np.ndarray]:
        """NumPy in, by position or as one dict by name, and NumPy out. Waits for the result."""
        self._guarded(self._infer, self._sources(arrays, takes_arrays=True))
        return [self._results.tensor(index).numpy() for index in range(len(self._model._graph.outputs))]

    def schedule(self, *inputs: Inputs) -> None:
        """Queues one whole inference. It waits only where a size depends on data, and on the CPU back end."""
        self._guarded(self._infer, self._sources(inputs))

    def _infer(self, sources: Sequence[Input]) -> None:
        self._start(sources)
        self.finish()

    def schedule_iter(self, *inputs: Inputs) -> Iterator[None]:
        """Starts an inference and queues one of `model.layers` at each `next`. Dropping it cancels."""
        inference = self._start(self._sources(inputs))
        iterator = self._by_layer(inference)
        self._iterator = weakref.ref(iterator)
        return iterator

    def _by_layer(self, inference: Inference) -> Iterator[None]:
        layers = len(self._model._graph.nodes)
        for layer in range(layers - 1):
            if self._inference is not inference:
                return
            self._enter()
            self._guarded(inference.queue_layer, layer)
            yield
        if self._inference is inference:
            self.finish()
            if layers:
                yield

    # Inferences spread over frames

    def set_input(self, name_or_index: str | int, tensor: Tensor) -> None:
        """Sets the tensor that later inferences read where they are not passed one."""
        self._enter()
        index = signature.passed_index(self._ports, name_or_index, self._state.first_shapes)
        self._check_tensor(index, tensor)
        signature.check_shapes([self._ports[index]], [tensor.shape])
        self._bound[index] = tensor

    def begin(self, *inputs: Inputs, tag: Any = None) -> None:
        """Starts an inference on the inputs as they are now. You may overwrite them at once."""
        self._start(self._sources(inputs), tag)

    def step(self, budget_ms: float) -> bool:
        """Queues about `budget_ms` of work, and always some. True if this call finished the inference."""
        seconds = checked_seconds(budget_ms)
        self._enter()
        inference, allowance = self._current(), self._device.service(Allowance)
        if inference is None or not self._guarded(allowance.within, seconds, inference.step, allowance):
            return False
        self._inference, self._idle_progress = None, 1.0
        return True

    def finish(self) -> None:
        """Queues all that is left of the inference, if there is one."""
        self._enter()
        if inference := self._current():
            self._guarded(inference.finish)
            self._inference, self._idle_progress = None, 1.0

    def cancel(self) -> None:
        """Drops the inference, if there is one. The last finished result stays."""
        inference, self._inference = self._inference, None
        if inference is not None:
            self._idle_progress = 0.0
            inference.cancel()

    def reset_state(self) -> None:
        """The next inference starts from zeros. One that is running still gives its result, but no state."""
        self._state.reset()

    @property
    def busy(self) -> bool:
        return self._current() is not None

    @property
    def progress(self) -> float:
        """From 0 at `begin` to 1 once the inference has finished."""
        inference = self._current()
        return self._idle_progress if inference is None else inference.progress

    # Results

    @property
    def tag(self) -> Any:
        """The `tag` that the last finished inference began with."""
        return self._results.tag

    def peek_output(self, name_or_index: str | int = 0) -> Tensor:
        """The last finished result. The worker owns the tensor, and refills it when the next one finishes."""
        self._enter()
        return self._results.tensor(signature.index_of(self._model._graph.outputs, name_or_index, "output"))

    def copy_output(self, name_or_index: str | int = 0, out: Tensor | None = None) -> Tensor:
        """The last finished result in a tensor that you own: a new one, or `out` of its shape and type."""
        result = self.peek_output(name_or_index)
        source = result._use()
        if out is None:
            out = Tensor(self._device.ctx, result.shape, result.dtype)
        elif not isinstance(out, Tensor) or (out.shape, out.dtype) != (result.shape, result.dtype):
            given = repr(out) if isinstance(out, Tensor) else type(out).__name__
            raise InputError(f"`out` must be a {result.dtype} Tensor of shape {result.shape}, got {given}.")
        storage = out._use(self._device)
        if storage.name != source.name:
            self._device.barrier(Barrier.TRANSFERS)
            storage.copy_from(source, result._nbytes)
        return out

    # Costs

    def prepare(self, *shapes: Any) -> None:
        """Compiles, allocates and warms up for inputs of these shapes, so that no later call hitches.

        Give them by position or as one dict by name. An input of fixed shape may be left out. Where an
        input's value sets sizes, give an array or a tensor in place of its shape, or use `set_input` first.
        A size may be a range or a list, as in `prepare((range(1, 65), 8))`. Several advance together.
        """
        for _ in self.prepare_iter(*shapes):
            pass

    def prepare_iter(self, *shapes: Any) -> Iterator[float]:
        """`prepare` in short pieces, for a loading screen. Yields its progress, from 0 to 1."""
        return self._warm_up(*self._trial_inputs(shapes))

    def _trial_inputs(self, shapes: Sequence[Any]) -> tuple[list[list[Shape]], dict[int, np.ndarray]]:
        """The input shapes of each first inference to prepare, and the values that were given."""
        self._enter_idle()
        known: dict[int, Any] = {
            index: port.shape for index, port in enumerate(self._ports) if not signature.is_dynamic(port)
        }
        if any(isinstance(shape, numbers.Number | range) for shape in shapes):
            raise InputError(
                "Give each input's shape as one tuple, such as prepare((1, 3, 64, 64)) or "
                "prepare((range(1, 65), 8))."
            )
        items = signature.in_order(self._ports, shapes, known | self._bound, self._state.first_shapes)
        checked = signature.shapes_to_prepare(items)
        for inputs in checked:
            signature.check_shapes(self._ports, inputs)
        values = map(signature.known_values, self._ports, items)
        return checked, {index: array for index, array in enumerate(values) if array is not None}

    def _warm_up(self, each: list[list[Shape]], values: dict[int, np.ndarray]) -> Iterator[float]:
        yield 0.0
        share = 0.7 if self._state.can_change_shape else 1.0
        for number, shapes in enumerate(each):
            outputs = yield from self._warm_up_once(shapes, values, number, share, len(each))
            if outputs is not None and (steady := self._state.shapes_after(shapes, outputs)) != shapes:
                yield from self._warm_up_once(steady, values, number + share, 1 - share, len(each))
        yield 1.0

    def _warm_up_once(
        self, shapes: list[Shape], values: dict[int, np.ndarray], start: float, span: float, total: int
    ) -> Generator[float, None, list[Shape] | None]:
        zeros = {index: np.zeros(shapes[index], np.uint32) for index in self._state.first_shapes}
        pieces, reached = self._backend.warm_up(shapes, values | zeros), 0.0
        while True:
            self._enter_idle()
            try:
                reached = max(reached, next(pieces))
            except StopIteration as end:
                return end.value
            yield (start + span * reached) / total

    def tune(self, *shapes: Any, progress_bar: bool = True) -> None:
        """Times the variants of each kernel for inputs of these shapes, as `prepare` takes them.

        The fastest are kept in the user's cache folder for every later worker on this device. It blocks for
        seconds to minutes, and leaves the worker prepared. Of a range, it times the largest size.
        """
        require("rich", purpose="Worker.tune")
        from rich.console import Console
        from rich.progress import Progress

        (*_, checked), _ = self._trial_inputs(shapes)
        if not isinstance(self._backend, GpuBackend):
            raise InputError("Only backend='gpu' has kernels to tune.")
        self._backend.plans.first_part(checked)  # words the error for shapes that the model cannot take
        tuner = Tuner(self._device, self._backend.graph, self._target, checked)
        bar = Progress(console=Console(stderr=True), transient=True, disable=not progress_bar)
        with Held(), bar, Interruptible():  # a bar that is half started keeps sys.stdout and the cursor
            task = bar.add_task("Tuning", total=1)
            for share in tuner.rounds():
                bar.update(task, completed=share)
        self._device.service(Winners).keep("float16" if self._target.half else "float32", tuner.winners())
        self._backend.plans.release()
        self.prepare(*shapes)

    def profile(self, *inputs: Any) -> list[LayerTime]:
        """Runs an inference on tensors or arrays, waiting for each layer, and gives the time of each."""
        times = self._explained(self._backend.profile, self._sources(inputs, takes_arrays=True))
        return [
            LayerTime(layer.index, layer.type, layer.name, 1000 * seconds, dispatches)
            for layer, (seconds, dispatches) in zip(self._model.layers, times, strict=False)
        ]

    @property
    def memory_bytes(self) -> int:
        """The GPU memory that this worker holds. Weights that it shares with others count for each."""
        holders = self._backend, self._results, self._state
        return sum(holder.memory_bytes for holder in holders) if self._finalizer.alive else 0

    def release(self) -> None:
        """Frees all that the worker holds, the tensors of `peek_output` too. Releasing twice is harmless."""
        with Held():
            if self._finalizer.detach():
                self.cancel()
                self._bound.clear()
                self._device.dispose(self._free)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    @property
    def _target(self) -> Target:
        """What plans are made for. It may be replaced before the first plan."""
        return gpu_backend_of(self).plans.target

    @_target.setter
    def _target(self, target: Target) -> None:
        gpu_backend_of(self).plans.target = target

    def _current(self) -> Inference | None:
        if self._iterator is not None and self._iterator() is None:
            self._iterator = None
            self.cancel()
        return self._inference

    def _enter(self) -> None:
        if not self._finalizer.alive:
            raise InputError("This worker was released. Make a new one, or release it after its last use.")
        self._device.enter()

    def _enter_idle(self) -> None:
        self._enter()
        if self.busy:
            raise InputError(
                "This worker is busy with an inference. Check `busy` first, or call `finish` or `cancel`."
            )

    def _check_tensor(self, index: int, tensor: Any) -> None:
        signature.check_tensor(self._ports[index], tensor)
        tensor._use(self._device)

    def _sources(self, given: Sequence[Any], takes_arrays: bool = False) -> list[Input]:
        self._enter_idle()
        sources = signature.in_order(self._ports, given, self._bound, self._state.for_next_inference())
        for index, source in enumerate(sources):
            if takes_arrays and not isinstance(source, Tensor):
                sources[index] = signature.stored_array(self._ports[index], source)
            else:
                self._check_tensor(index, source)
        signature.check_shapes(self._ports, [source.shape for source in sources])
        return sources

    def _start(self, sources: Sequence[Input], tag: Any = None) -> Inference:
        self._iterator = None
        self._inference = self._explained(self._backend.begin, sources, tag)
        return self._inference

    def _guarded(self, action: Callable[..., T], *arguments: Any) -> T:
        """An inference that fails or is interrupted is dropped: no group may be queued twice."""
        try:
            return self._explained(action, *arguments)
        except BaseException:
            self.cancel()
            raise

    def _explained(self, action: Callable[..., T], *arguments: Any) -> T:
        try:
            return action(*arguments)
        except InputError as error:
            if not (self._state.can_change_shape and self._state.is_carried):
                raise
            raise InputError(
                f"The state has the sizes of earlier inputs. Call `reset_state` when those change. {error}"
            ) from error


def gpu_backend_of(worker: Worker) -> GpuBackend:
    """For the tools that report on a worker's plans."""
    assert isinstance(worker._backend, GpuBackend)
    return worker._backend


def _free(device: Device, backend: Backend, results: Results, state: State) -> None:
    backend.release()
    state.release()
    results.release()
    device.enter()  # dropped readbacks give their staging buffers back
    device.service(StagingPool).remove_user()
