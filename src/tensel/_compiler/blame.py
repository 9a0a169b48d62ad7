"""Words a failed lowering for the model's user."""

from collections.abc import Sequence

from numpy.exceptions import AxisError

from tensel._base.errors import Misfit
from tensel._ir.graph import INTERNAL_DOMAIN, Node
from tensel._ir.value import Shape

INTERNAL_NAME = "\0"  # starts the name of each value that tensel made up
# A damaged file can hand a lowering any mix of ranks, types and missing inputs.
FAULTS = (Misfit, ValueError, TypeError, LookupError, ArithmeticError, AttributeError, MemoryError)


def label_within(outer: Node, inner: Node) -> str:
    """What to call a node of the body that `outer` is inlined as."""
    if inner.domain == INTERNAL_DOMAIN or any(name.startswith(INTERNAL_NAME) for name in inner.outputs):
        return outer.describe()
    if inner.label == outer.describe():  # both are parts of one node that was upgraded
        return inner.label
    # A subgraph's nodes are the user's own, and a function body's are not.
    return f"{inner.describe() if outer.subgraphs else inner.op_type} inside {outer.describe()}"


def misfit_message(node: Node, shapes: Sequence[Shape], error: Exception) -> str:
    listed = ", ".join(map(str, shapes[:8])) + (f" and {len(shapes) - 8} more" if len(shapes) > 8 else "")
    return f"{node.describe()} cannot take inputs of shape {listed or 'none'}: {_reason(error)}."


def _reason(error: Exception) -> str:
    """Only what a lowering raises on purpose is written for users. NumPy's and Python's text is not."""
    if isinstance(error, Misfit):
        return str(error).rstrip(".")
    if isinstance(error, AxisError) and error.axis is not None:
        return f"there is no axis {error.axis} among {error.ndim}"
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    return "its inputs and attributes do not fit together"
