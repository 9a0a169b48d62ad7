"""`load`: tells the formats apart, and takes a model through checks, settings and optimisation."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field

import onnx

from tensel._base.errors import InputError, ModelError, UnsupportedError
from tensel._formats import tensel_file
from tensel._formats.container import looks_like_tensel
from tensel._formats.header import Header
from tensel._formats.onnx.importer import import_graph, import_onnx, non_tensors_of, parse_onnx
from tensel._formats.sources import ModelBytes, open_source
from tensel._formats.wrong_files import not_a_model
from tensel._ir.custom import glsl_layers
from tensel._ir.graph import Graph, Port
from tensel._ir.names import copied
from tensel._model.cache import ModelCache
from tensel._model.model import Model, graph_of, header_of
from tensel._passes.bounds import check_shape, check_weight_bytes
from tensel._passes.inference import Fact, ShapeInference
from tensel._passes.optimize import optimize
from tensel._passes.optimize.dead_code import remove_dead_code
from tensel._passes.settings import Dims, Shapes, apply_settings, mark_dynamic_sizes
from tensel._passes.support import Problem, find_problems, port_problems, unsupported_error
from tensel._passes.upgrade import upgrade

ModelSource = str | os.PathLike[str] | bytes | onnx.ModelProto
Rewrite = Callable[[Graph, Header], None]


@dataclass
class Draft:
    """A model that is read and well formed, but not optimised, and perhaps not one that tensel can run."""

    graph: Graph
    header: Header
    non_tensors: dict[str, str]
    problems: list[Problem] = field(default_factory=list)
    is_saved: bool = False
    # Whether the outputs' declared sizes can stand in where inference finds none.
    declares_true_sizes: bool = False


def load(
    source: ModelSource,
    dims: Dims | None = None,
    shapes: Shapes | None = None,
    signature: str | None = None,
    allow_glsl: bool = False,
    rewrite: Rewrite | None = None,
) -> Model:
    """`tensel.load`, which says what it does. `rewrite` may replace operators before they are refused."""
    settings = dims, shapes, signature, allow_glsl, rewrite
    try:
        opened = source if isinstance(source, onnx.ModelProto) else open_source(source)
        if isinstance(opened, ModelBytes) and (cache := ModelCache.current()):
            return cache.load(_load_opened, opened, *settings)
        return _load_opened(opened, *settings)
    except MemoryError as error:
        raise ModelError(
            "There is not enough memory to load the model. Free some, or use a smaller one."
        ) from error


def _load_opened(
    opened: ModelBytes | onnx.ModelProto,
    dims: Dims | None,
    shapes: Shapes | None,
    signature: str | None,
    allow_glsl: bool,
    rewrite: Rewrite | None,
) -> Model:
    def read(dims: Dims | None, shapes: Shapes | None) -> Draft:
        draft = _read(opened, signature)
        if allow_glsl is not True:
            refuse_glsl(draft.graph)
        return _with_settings(draft, dims, shapes, rewrite)

    draft = read(dims, shapes)
    if not (dims or shapes):
        return finish(draft)
    try:
        return _finish_resized(draft)
    except InputError:
        finish(read(None, None))  # raises if the model is at fault with its own shapes too
        raise


def refuse_glsl(graph: Graph) -> None:
    if layers := glsl_layers(graph):
        raise ModelError(
            f"The model holds GLSL, in {layers[0].describe()}. That is code, which can hang the GPU. "
            "`tensel inspect` shows it. If you trust the file, load it with allow_glsl=True, or give the "
            "command --allow-glsl."
        )


def model_from_graph(graph: Graph, header: Header) -> Model:
    """What `load` makes of the same model in a file. The arguments stay as they are; weights are shared."""
    graph, header = import_graph(graph, header)
    return finish(_with_settings(Draft(graph, header, {}), None, None))


def with_shapes(model: Model, shapes: Shapes) -> Model:
    """A new model for other input shapes. What was folded for the static sizes of `model` stays folded."""
    graph, header = copied(graph_of(model)), header_of(model).copy()
    header.pinned.update(apply_settings(graph, None, shapes))
    return _finish_resized(Draft(graph, header, {}))


def read_draft(
    source: ModelBytes | onnx.ModelProto, dims: Dims | None, shapes: Shapes | None, signature: str | None
) -> Draft:
    return _with_settings(_read(source, signature), dims, shapes)


def _with_settings(
    draft: Draft, dims: Dims | None, shapes: Shapes | None, rewrite: Rewrite | None = None
) -> Draft:
    if not draft.is_saved:
        mark_dynamic_sizes(draft.graph)
    for port in draft.graph.inputs:
        check_shape(port.shape, f"The input {port.name!r}")
    if dims is not None or shapes is not None:
        if draft.is_saved and (dims or shapes):
            raise InputError(
                "dims and shapes cannot be used on a .tensel file: its dimensions were fixed when it was "
                "saved. Convert the original model with them."
            )
        draft.header.pinned.update(apply_settings(draft.graph, dims, shapes))
        draft.declares_true_sizes &= not (dims or shapes)
    # After the settings, since the modern form of an operator can depend on its shapes.
    draft.header.opsets[""] = upgrade(draft.graph, draft.header.opsets.get("", 1))
    if rewrite is not None:
        rewrite(draft.graph, draft.header)
    draft.problems = find_problems(draft.graph, draft.non_tensors)
    return draft


def _finish_resized(draft: Draft) -> Model:
    inputs = ", ".join(f"{port.name!r} {port.shape}" for port in draft.graph.inputs)
    try:
        return finish(draft)
    except UnsupportedError:
        raise
    except ModelError as error:
        raise InputError(
            f"The model does not work with the input shapes {inputs}. {error} Choose other sizes; many "
            "networks need multiples of 32, and one with a dense layer takes only its own."
        ) from error


def finish(draft: Draft) -> Model:
    if draft.problems:
        raise unsupported_error(draft.problems)
    graph = draft.graph
    # Optimising a saved model again could round differently from the model that was saved.
    facts = _checked(graph) if draft.is_saved else optimize(graph)
    set_output_types(draft, facts)
    for port in graph.outputs:
        if port.dtype is None:
            raise ModelError(f"The output {port.name!r} has no type, and none can be inferred.")
    if problems := port_problems(graph, {}):
        raise unsupported_error(problems)
    model = Model(graph, draft.header)
    check_weight_bytes(model.weight_bytes)
    return model


def set_output_types(draft: Draft, facts: ShapeInference) -> None:
    draft.graph.outputs = [_output(port, facts[port.name], draft) for port in draft.graph.outputs]


def is_litert(source: ModelBytes) -> bool:
    return source.data[4:8] == b"TFL3"


def _read(source: ModelBytes | onnx.ModelProto, signature: str | None) -> Draft:
    if isinstance(source, ModelBytes) and is_litert(source):
        from tensel._formats.litert import import_litert

        graph, header = import_litert(source.data, signature)
        is_static = all(Fact(port.dtype, port.shape).is_static for port in graph.inputs)
        return Draft(graph, header, {}, declares_true_sizes=is_static)
    if isinstance(source, onnx.ModelProto):
        draft = _read_onnx(source, ModelBytes(b""))
    elif looks_like_tensel(source.data):
        graph, header, non_tensors = tensel_file.decode(source)
        draft = Draft(graph, header, non_tensors, is_saved=True, declares_true_sizes=True)
    elif parsed := parse_onnx(source.data):
        draft = _read_onnx(parsed, source)
    else:
        raise not_a_model(source)
    if signature is not None:
        raise InputError(f"Only a LiteRT model has signatures. Leave out signature={signature!r}.")
    return draft


def _read_onnx(proto: onnx.ModelProto, source: ModelBytes) -> Draft:
    graph, header = import_onnx(proto, source.side_files)
    return Draft(graph, header, non_tensors_of(proto))


def _checked(graph: Graph) -> ShapeInference:
    remove_dead_code(graph)
    facts = ShapeInference(graph)
    for node in graph.nodes:
        facts.visit(node)
    return facts


def _output(declared: Port, fact: Fact, draft: Draft) -> Port:
    """Inference wins, since annotations go stale. The declared shape only fills its gaps."""
    hints = declared.shape and tuple(
        size
        if draft.declares_true_sizes or (isinstance(size, str) and size not in draft.header.pinned)
        else None
        for size in declared.shape
    )
    shape = hints if fact.shape is None else fact.shape
    if shape and hints and len(shape) == len(hints):
        shape = tuple(hint if size is None else size for size, hint in zip(shape, hints, strict=True))
    return Port(declared.name, declared.dtype if fact.dtype is None else fact.dtype, shape)
