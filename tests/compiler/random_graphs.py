"""Compares random graphs with onnxruntime.

The long run: `python -m tests.compiler.random_graphs --log FILE`.
"""

import random
import re
import traceback
from dataclasses import replace
from pathlib import Path

import click
import onnx

import tensel as ts
from tensel._gl.programs import Programs
from tests.compiler.generator import RandomGraph
from tests.compiler.harness import GPU, HALF, NVIDIA, always, compare, own_target

MOST_KEPT_PROGRAMS = 1500


def check_seed(ctx, seed):
    """The seed picks the kind of device too. The graph runs on it optimised and not, whole and sliced."""
    graph = RandomGraph(seed)
    own = own_target(ctx)
    tuned = replace(own, choose=lambda key, variants: random.Random(key).choice(variants[:6]))
    target = (own, GPU, always(own), HALF, tuned, always(GPU), NVIDIA, replace(own, half=True))[seed % 8]
    target = replace(target, half=target.half and not graph.has_jumps)
    compare(ctx, graph.model, graph.feeds, [target, replace(target, optimise=False)])


def _keep_programs():
    """Lets the most recently used programs outlive their workers."""
    acquire, kept = Programs.acquire, {}

    def acquire_and_keep(programs, source, *rest):
        kept[source] = kept.pop(source, None) or acquire(programs, source, *rest)
        if len(kept) > MOST_KEPT_PROGRAMS:
            programs.release(kept.pop(next(iter(kept))))
        return acquire(programs, source, *rest)

    Programs.acquire = acquire_and_keep


@click.command()
@click.option("--first", default=0, help="The first seed.")
@click.option("--count", default=2000)
@click.option("--log", type=click.Path(path_type=Path), help="Seeds that it shows as matched are skipped.")
@click.option("--show", is_flag=True, help="Print each graph that differs.")
def main(first, count, log, show):
    text = log.read_text(encoding="utf-8") if log and log.exists() else ""
    matched = {int(seed) for seed in re.findall(r"^(\d+) matched$", text, re.MULTILINE)}
    ctx, seeds = ts.create_context(), range(first, first + count)
    _keep_programs()
    for seed in (seed for seed in seeds if seed not in matched):
        try:
            check_seed(ctx, seed)
        except Exception:
            graph = onnx.printer.to_text(RandomGraph(seed).model.graph) if show else ""
            click.echo(f"Seed {seed}: {traceback.format_exc(-2)}{graph}")
        else:
            matched.add(seed)
        if log:
            with log.open("a", encoding="utf-8") as file:
                file.write(f"{seed} {'matched' if seed in matched else 'differs'}\n")
    click.echo(f"{len(matched.intersection(seeds))} of {count} graphs matched.")
    raise SystemExit(not matched.issuperset(seeds))


if __name__ == "__main__":
    main()
