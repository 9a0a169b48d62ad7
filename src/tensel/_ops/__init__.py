"""Lowers ONNX operators to primitives. Importing a family's module registers its operators."""

from tensel._ir.graph import Node
from tensel._ops import (  # noqa: F401
    activations,
    algebra,
    bit_packing,
    casts,
    control_flow,
    convolution,
    custom,
    elementwise,
    features,
    functions,
    indexing,
    matrices,
    movement,
    normalisation,
    optimisers,
    packed_weights,
    patterns,
    pooling,
    quantised,
    quantised_contrib,
    random,
    recurrent,
    reductions,
    registry,
    resize,
    sampling,
    selection,
    softmax,
    spectral,
)


def refusal(node: Node) -> str | None:
    """Why `node` cannot run, or None if it can."""
    lowering = registry.find(node)
    return lowering.refusal(node) if lowering else functions.refusal(node)
