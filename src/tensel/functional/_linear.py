"""Matrix products."""

import re
import string
from collections import Counter

from tensel._base.errors import InputError
from tensel.functional._arguments import unpacked_tensors
from tensel.functional._build import (
    as_type,
    differ,
    emit,
    most_specific,
    promised,
    promoted,
    require_broadcast,
    require_min_rank,
    require_rank,
    require_shape,
    widened,
)
from tensel.functional._record import Dimension
from tensel.functional._reductions import reduce_sum
from tensel.functional._shaping import broadcast_to, squeeze
from tensel.functional._sizes import sizes_of
from tensel.functional._tensor import FunctionalTensor, TensorLike

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")
# A letter, or a dimension under the ellipsis, counted from its end.
_Label = str | int


def matmul(input: TensorLike, other: TensorLike) -> FunctionalTensor:
    """`input @ other`. Leading dimensions broadcast, and two vectors give their dot product."""
    a, b = promoted(input, other)
    for operand in (a, b):
        require_min_rank(operand, 1, "Each side of a matrix product")
    inner = b.shape[-2 if b.ndim > 1 else 0]
    if differ(a.shape[-1], inner):
        raise InputError(
            f"Shapes {a.shape} and {b.shape} have no matrix product: "
            f"the inner sizes {a.shape[-1]} and {inner} must be equal."
        )
    require_broadcast(a.shape[:-2], b.shape[:-2])
    return as_type(emit("MatMul", [widened(a), widened(b)]), a.dtype)


def linear(input: TensorLike, weight: TensorLike, bias: TensorLike | None = None) -> FunctionalTensor:
    """`input @ weight.T + bias`. The weight is (outputs, inputs), as `torch.nn.Linear` keeps it."""
    x, w = promoted(input, weight)
    require_min_rank(x, 1, "The input of F.linear")
    require_rank(w, (1, 2), "The weight of F.linear")
    require_shape(w, (*w.shape[:-1], x.shape[-1]), f"For an input of shape {x.shape}, `weight`")
    product = matmul(x, w.T)
    return product if bias is None else product + bias


def addbmm(
    input: TensorLike, batch1: TensorLike, batch2: TensorLike, *, beta: float = 1, alpha: float = 1
) -> FunctionalTensor:
    """`beta * input + alpha * (batch1 @ batch2)`, with the products summed over the batch."""
    x, a, b = promoted(input, batch1, batch2)
    require_rank(a, (3,), "`batch1`")
    require_shape(b, (a.shape[0], a.shape[2], None), "`batch2`")
    total = as_type(reduce_sum(a @ b, 0), x.dtype)
    x, total = broadcast_to(x, sizes_of(total)), total if alpha == 1 else total * alpha
    return total if beta == 0 else total + (x if beta == 1 else x * beta)


def _labels(term: str, hidden: int) -> list[_Label]:
    head, dots, tail = term.partition("...")
    return [*head, *(range(-hidden, 0) if dots else ()), *tail]


def _parse(equation: str, tensors: list[FunctionalTensor]) -> tuple[list[list[_Label]], list[_Label]]:
    left, arrow, right = "".join(equation.split()).partition("->")
    terms = left.split(",")
    if not all(_TERM.fullmatch(term) for term in [*terms, right]) or len(terms) != len(tensors):
        raise InputError(
            f"{equation!r} is not an equation for {len(tensors)} operands. Write one like 'ij,jk->ik'."
        )
    inputs, most_hidden = [], 0
    for term, tensor in zip(terms, tensors, strict=True):
        hidden = tensor.ndim - len(term.replace("...", ""))
        if hidden < 0 or (hidden and "..." not in term):
            raise InputError(f"{term!r} does not name the dimensions of shape {tensor.shape}.")
        inputs.append(_labels(term, hidden))
        most_hidden = max(most_hidden, hidden)
    counts = Counter(filter(str.isalpha, left))
    if not arrow:
        right = "..." + "".join(sorted(letter for letter, count in counts.items() if count == 1))
    output = _labels(right, most_hidden)
    if len(set(output)) < len(output) or not set(filter(str.isalpha, right)) <= set(counts):
        raise InputError(f"In {equation!r}, each letter of the result must occur once, and in an operand.")
    return inputs, output


def einsum(equation: str, *operands: TensorLike) -> FunctionalTensor:
    """Sums of products in Einstein's notation, such as "bij,bjk->bik"."""
    operands = unpacked_tensors(operands)
    if not isinstance(equation, str) or not operands:
        raise InputError("F.einsum takes an equation, and then its operands.")
    tensors = promoted(*operands)
    inputs, output = _parse(equation, tensors)
    seen: dict[_Label, list[Dimension]] = {}
    for labels, tensor in zip(inputs, tensors, strict=True):
        for label, size in zip(labels, tensor.shape, strict=True):
            if differ(size, tensor.shape[labels.index(label)]):
                raise InputError(f"{label!r} is repeated for unequal dimensions of shape {tensor.shape}.")
            seen.setdefault(label, []).append(size)
    sizes: dict[_Label, Dimension] = {}
    for label, found in seen.items():
        sizes[label] = most_specific([size for size in found if size != 1] or [1])
        if any(size != 1 and differ(size, sizes[label]) for size in found):
            name = label if isinstance(label, str) else "..."
            raise InputError(f"In {equation!r}, {name!r} has the sizes {found}, which must be equal or 1.")

    # ONNX does not broadcast a letter, so dimensions that would stretch are dropped.
    letters = dict(zip(sizes, string.ascii_letters, strict=False))
    terms, squeezed = [], []
    for labels, tensor in zip(inputs, tensors, strict=True):
        stretched = [a for a, label in enumerate(labels) if tensor.shape[a] == 1 and sizes[label] != 1]
        terms.append("".join(letters[label] for a, label in enumerate(labels) if a not in stretched))
        squeezed.append(widened(squeeze(tensor, stretched)))
    factors = [tensor for term, tensor in zip(terms, squeezed, strict=True) if not term]
    arrays = [tensor for term, tensor in zip(terms, squeezed, strict=True) if term]
    if arrays:
        explicit = ",".join(filter(None, terms)) + "->" + "".join(letters[label] for label in output)
        known = {axis: sizes[label] for axis, label in enumerate(output)}
        factors.append(promised(emit("Einsum", arrays, equation=explicit), known))
    result = factors.pop()
    for factor in factors:
        result = result * factor
    return as_type(result, tensors[0].dtype)
