"""The optimisations that leave a valid ONNX graph with the same inputs, outputs and results.

Each pass is one walk over the top-level nodes. Fusing activations and additions is the compiler's job.
"""

from tensel._ir.graph import Graph
from tensel._passes.inference import ShapeInference
from tensel._passes.optimize.affine import fold_affine_into_weights
from tensel._passes.optimize.constants import fold_constants
from tensel._passes.optimize.dead_code import remove_dead_code
from tensel._passes.optimize.layer_norm import join_layer_norms
from tensel._passes.optimize.simplify import simplify

__all__ = ["optimize"]


def optimize(graph: Graph) -> ShapeInference:
    """Changes the graph in place, and returns what is known of its values."""
    remove_dead_code(graph)
    facts = fold_constants(graph)
    remove_dead_code(graph)
    simplify(graph, facts)
    join_layer_norms(graph, facts)
    remove_dead_code(graph)
    fold_affine_into_weights(graph, facts)
    remove_dead_code(graph)
    return facts
