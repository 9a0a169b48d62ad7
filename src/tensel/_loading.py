"""The public `load`. It stands above `functional`, with which users' operators are built."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from tensel._model import Model, loader
from tensel._passes.settings import Dims, Shapes


def load(
    source: loader.ModelSource,
    *,
    dims: Dims | None = None,
    shapes: Shapes | None = None,
    signature: str | None = None,
    operators: Mapping[str, Callable[..., Any]] | None = None,
    allow_glsl: bool = False,
) -> Model:
    """Reads, checks and optimises an ONNX, LiteRT or .tensel model. It needs no GL context.

    `source` is a path, bytes, an `onnx.ModelProto` or "hf://owner/repo/file"; its content tells the format.
    A model in a MediaPipe bundle is "bundle.task/model.tflite".
    `dims={"batch": 1}` pins named dimensions, and -1 keeps one dynamic. `shapes={"x": (1, 3, 64, 64)}` sets
    whole inputs. `signature` picks one of a LiteRT model's signatures.
    `operators={"domain::Name": function}` has `function(*inputs, **attributes)` build each such ONNX operator
    from `tensel.functional`. A file that holds GLSL is code, and loads only with `allow_glsl=True`.

    Raises ModelError for a bad file, UnsupportedError with all that tensel cannot run, and InputError for
    arguments that do not fit the model.
    """
    rewrite = None
    if operators is not None:
        from tensel.functional._operators import Replacer

        rewrite = Replacer(operators)
    return loader.load(source, dims, shapes, signature, allow_glsl, rewrite)
