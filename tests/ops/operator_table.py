"""Writes docs/operators.md from the registry: `python -m tests.ops.operator_table`."""

import inspect
import textwrap
import typing
from pathlib import Path

import onnx

from tensel import _ops
from tensel._ir.graph import INTERNAL_DOMAIN, Node
from tensel._ops import registry
from tensel._passes.upgrade import MODERN_OPSET
from tensel._passes.upgrade.fused import FUSED
from tensel._passes.upgrade.rules import WITHDRAWN
from tensel._passes.upgrade.sequences import SEQUENCES
from tests.ops.onnx_nodes import all_cases, known_failures

PAGE = Path(__file__).resolve().parents[2] / "docs" / "operators.md"
REWRITTEN = {*FUSED, *(("", name) for name in (*WITHDRAWN, *SEQUENCES, "SequenceMap"))}

INTRODUCTION = """\
# ONNX operators

<!-- Written by `python -m tests.ops.operator_table`. Edit that file, not this one. -->

Each supported operator runs on the GPU, in all its forms from opset 7 to {opset}. A model that needs
another one is refused by `ts.load`, with an `UnsupportedError` that names them all. See also
[the limits](limits.md#operators) and [LiteRT's operators](litert.md).

## Older opsets

`ts.load` upgrades a model of an older opset to opset {modern}, or to 21 if it has a `GroupNormalization`.
The results and the nodes' names stay the same, and `model.layers` and `to_onnx()` show the new form.
For example, the bounds of `Clip` become inputs, `Upsample` becomes `Resize`, and a `Softmax` over several
axes gains a `Flatten` and a `Reshape`.

## Models that onnxruntime has optimised

The fused operators of onnxruntime's basic and extended levels, such as `FusedConv` and
`SkipLayerNormalization`, become standard operators at load. `Attention` and `MultiHeadAttention` run
without a cache of keys, a causal mask or packed inputs. The level `ORT_ENABLE_ALL` lays a model out for one
processor, in the domain `com.microsoft.nchwc`. Such a file is refused: load the original, or save it with
`ORT_ENABLE_EXTENDED`.

## Sequences

A sequence inside a model is replaced at load by the tensors that it holds, and a `Loop` or `SequenceMap`
over it is unrolled. So its length, and the positions of `SequenceInsert` and `SequenceErase`, must follow
from constants and fixed sizes. `SequenceAt` and `SequenceLength` also read a `SplitToSequence` of a dynamic
axis. The position of `SequenceAt` may be computed, if all items have one rank. A model's inputs and outputs
cannot be sequences.

## ONNX's node tests

Of the {total:,} node tests of onnx {version} whose inputs and outputs are all tensors of bool, 8 to 64-bit
integers or float16, 32 and 64, **{passing:,} pass ({share:.1%})** on llvmpipe, with rtol 1e-3
(1e-2 for float16) and atol 1e-5. [The others](../tests/ops/onnx_node_failures.txt) are listed
with their reasons.

```sh
pytest tests/ops/test_onnx_nodes.py              # all of them
pytest tests/ops/test_onnx_nodes.py -k resize
```

They run through `tensel.backend`, which is ONNX's standard backend interface:

```python
import onnx
from tensel import backend

with backend.prepare(onnx.load("model.onnx")) as prepared:
    outputs = prepared.run([image])  # or a dict; index the outputs by position or name
```

It also has `run_model`, `run_node`, `is_compatible` and `supports_device`. The devices `"CPU"`, which is
ONNX's default, and `"GPU"` both mean OpenGL. It makes a headless context of its own current, so a program
that has a context passes it as `ctx=`.

## Random operators

They draw on the GPU, afresh in each inference. With a `seed`, each new Worker gives the same series of draws.
The numbers are not those of NumPy or onnxruntime.

## Supported

The tables list the attributes that tensel takes, with their values where these are a fixed set of names.
"Body" marks an operator that runs as the function body that ONNX defines it by, with all its attributes.
"Rewritten" marks one that `ts.load` replaces by current, standard operators.
"""


def _schemas():
    return {(schema.domain, schema.name): schema for schema in onnx.defs.get_all_schemas()}


def _attributes(key):
    """Operators that share a lowering share its list, of which each has those that its schemas define."""
    history = [s for s in onnx.defs.get_all_schemas_with_history() if (s.domain, s.name) == key]
    defined = {name for schema in history for name in schema.attributes}
    lowering, found = registry.LOWERINGS[key], {}
    # Old opsets give some inputs as attributes.
    for name, annotation in (
        dict.fromkeys(inspect.signature(lowering.function).parameters) | lowering.attributes
    ).items():
        if name in (defined if history else lowering.attributes):
            choices = typing.get_args(annotation) if typing.get_origin(annotation) is typing.Literal else ()
            found[name] = [choice for choice in choices if choice and isinstance(choice, str)]
    return ", ".join(
        f"`{name}`" + (f" ({', '.join(found[name])})" if found[name] else "") for name in sorted(found)
    )


def _details(key):
    if key in registry.LOWERINGS:
        return _attributes(key)
    return "Rewritten" if key in REWRITTEN else "Body"


def _runs(schema):
    return _ops.refusal(Node(schema.name, [], [], schema.since_version, domain=schema.domain)) is None


def _title(domain):
    return domain or "ai.onnx"


def page():
    schemas = _schemas()
    total = len(all_cases())
    passing = total - len(known_failures())
    figures = {"total": total, "passing": passing, "share": passing / total, "version": onnx.__version__}
    lines = [INTRODUCTION.format(opset=onnx.defs.onnx_opset_version(), modern=MODERN_OPSET, **figures)]
    supported = {key for key, schema in schemas.items() if _runs(schema)} | set(registry.LOWERINGS)
    supported |= REWRITTEN
    for domain in sorted({domain for domain, _ in supported} - {INTERNAL_DOMAIN}):
        lines += [f"### {_title(domain)}", "", "| Operator | Attributes |", "|---|---|"]
        for key in sorted(key for key in supported if key[0] == domain):
            lines.append(f"| {key[1]} | {_details(key)} |")
        lines.append("")
    lines += ["## Not supported", ""]
    missing = sorted(schemas.keys() - supported)
    for domain in dict.fromkeys(domain for domain, _ in missing):
        names = ", ".join(name for owner, name in missing if owner == domain)
        lines.append(textwrap.fill(f"- **{_title(domain)}:** {names}", 116, subsequent_indent="  "))
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
