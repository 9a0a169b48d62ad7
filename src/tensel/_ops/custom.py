"""The layer that `F.glsl` makes."""

from collections.abc import Sequence

from tensel._base.errors import Misfit
from tensel._base.glsl import without_comments
from tensel._ir import custom, dtypes
from tensel._ir.graph import INTERNAL_DOMAIN
from tensel._ir.value import Value
from tensel._ops.builder import Builder
from tensel._ops.registry import op


@op(custom.OP_TYPE, domain=INTERNAL_DOMAIN)
def glsl(
    b: Builder,
    shape: Value,
    *tensors: Value,
    body: str,
    names: Sequence[str] = (),
    constants: Sequence[str] = (),
) -> Value:
    if not all(isinstance(text, str) for text in (body, *names, *constants)):
        raise Misfit("its body, names and constants must be text")
    if len(names) != len(tensors) or len(names) > custom.MOST_TENSORS:
        raise Misfit(f"it needs one name for each tensor, and takes at most {custom.MOST_TENSORS}")
    if not all(map(custom.KEYWORD.fullmatch, [*names, *(text.split()[1] for text in constants)])):
        raise Misfit("its tensors and constants need plain names")
    if "#include" in without_comments(body):
        raise Misfit("GLSL has no #include, so paste that text into the body")
    primitive = custom.Custom(body, tuple(names), tuple(constants), b.node.describe())
    return b.emit(primitive, tensors, b.ints(shape), dtypes.FLOAT32)
