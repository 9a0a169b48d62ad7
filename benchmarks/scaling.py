"""Load and plan time against graph size, by CPU time: `python benchmarks/scaling.py [SHAPE ...]`.

Ten times the nodes may take at most 15 times as long. Needs no GL context.
"""

import gc
import time
from collections.abc import Callable, Iterator

import click
import numpy as np
import onnx
from onnx import helper

import tensel as ts
from tensel._compiler.lower import Work
from tensel._compiler.plan import build_plan
from tensel._kernels.dispatch import Target

SHAPE = (1, 4, 4, 4)
SMALL, LARGE, MOST_GROWTH = 1_000, 10_000, 15

Nodes = Iterator[onnx.NodeProto]


def layer(number: int, source: str) -> onnx.NodeProto:
    """Each of these is one dispatch."""
    if number % 2:
        return helper.make_node("Softmax", [source], [f"v{number}"], axis=1)
    return helper.make_node("Conv", [source, "w"], [f"v{number}"])


def branch(number: int) -> onnx.NodeProto:
    """No two are equal, so none is merged with another."""
    return helper.make_node("LeakyRelu", ["v0"], [f"v{number}"], alpha=1 / number)


def chain(count: int) -> Nodes:
    return (layer(n, f"v{n - 1}") for n in range(1, count + 1))


def elementwise(count: int) -> Nodes:
    for n in range(1, count + 1):
        yield helper.make_node("Add" if n % 2 else "Mul", [f"v{n - 1}", "v0"], [f"v{n}"])


def rearrangements(count: int) -> Nodes:
    for n in range(1, count + 1, 2):
        yield helper.make_node("Transpose", [f"v{n - 1}"], [f"v{n}"], perm=[0, 2, 3, 1])
        yield helper.make_node("DepthToSpace", [f"v{n}"], [f"v{n + 1}"], blocksize=1)


def fan_out(count: int) -> Nodes:
    """Every result is an output."""
    return (branch(n) for n in range(1, count + 1))


def skips(count: int) -> Nodes:
    """A deep U: the second half adds the first half's results, latest first."""
    half = count // 2
    yield from chain(half)
    for n in range(half + 1, count + 1):
        yield helper.make_node("Add", [f"v{n - 1}", f"v{count - n}"], [f"v{n}"])


def one_concat(count: int) -> Nodes:
    yield from chain(count - 1)
    yield helper.make_node("Concat", [f"v{n}" for n in range(count)], ["y"], axis=1)


def one_sum(count: int) -> Nodes:
    yield from chain(count - 1)
    yield helper.make_node("Sum", [f"v{n}" for n in range(count)], ["y"])


def growing_concat(count: int) -> Nodes:
    """As in a dense block, each concatenation holds the one before."""
    for n in range(1, count + 1, 2):
        yield branch(n)
        yield helper.make_node("Concat", [f"v{n - 1}", f"v{n}"], [f"v{n + 1}"], axis=1)


GRAPHS: dict[str, Callable[[int], Nodes]] = {
    graph.__name__: graph
    for graph in (chain, elementwise, rearrangements, fan_out, skips, one_concat, one_sum, growing_concat)
}


def model_bytes(nodes: list[onnx.NodeProto]) -> bytes:
    read = {name for node in nodes for name in node.input}
    graph = helper.make_graph(
        nodes,
        "scaling",
        [helper.make_tensor_value_info("v0", onnx.TensorProto.FLOAT, SHAPE)],
        [helper.make_empty_tensor_value_info(n.output[0]) for n in nodes if n.output[0] not in read],
        [helper.make_tensor("w", onnx.TensorProto.FLOAT, (4, 4, 1, 1), range(16))],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString()


def seconds(data: bytes) -> tuple[float, float]:
    gc.collect()
    start = time.process_time()
    model = ts.load(data)
    loaded = time.process_time()
    build_plan(Work.of(model._graph, [SHAPE]), Target())
    return loaded - start, time.process_time() - loaded


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(GRAPHS)))
@click.option("--rounds", default=2, help="The fastest counts.")
def main(names: tuple[str, ...], rounds: int) -> None:
    click.echo(
        f"| Graph | Load, {SMALL:,} | Load, {LARGE:,} | Growth | Plan, {SMALL:,} | Plan, {LARGE:,} | Growth |"
    )
    click.echo("|---" * 7 + "|")
    worst = 0.0
    for name in names or GRAPHS:
        files = [model_bytes(list(GRAPHS[name](count))) for count in (SMALL, LARGE)]
        # Both sizes are timed over about as long, so that a busy machine slows them alike.
        times = [
            (np.mean([seconds(files[0]) for _ in range(LARGE // SMALL)], axis=0), seconds(files[1]))
            for _ in range(rounds)
        ]
        pairs = np.min(times, axis=0).T
        cells = [f"{few:.2f} s | {many:.2f} s | {many / few:.1f}x" for few, many in pairs]
        click.echo(f"| {name} | {' | '.join(cells)} |")
        worst = max(worst, *(many / few for few, many in pairs))
    raise SystemExit(int(worst > MOST_GROWTH))


if __name__ == "__main__":
    main()
