"""Counts the lines that the planner runs, which unlike its time is the same on every machine."""

import sys

import pytest

import tensel as ts
from benchmarks.scaling import GRAPHS, SHAPE, model_bytes
from tensel._compiler.lower import Work
from tensel._compiler.plan import build_plan
from tensel._kernels.dispatch import Target
from tests.compiler.hazards import faults_of


def lines_to_plan(nodes):
    work, lines = Work.of(ts.load(model_bytes(list(nodes)))._graph, [SHAPE]), 0

    def count(frame, event, argument):
        nonlocal lines
        lines += 1
        return count

    def watch(frame, event, argument):
        return count if "_compiler" in frame.f_code.co_filename or frame.f_code.co_name == "home" else None

    previous = sys.gettrace()
    sys.settrace(watch)
    try:
        build_plan(work, Target())
    finally:
        sys.settrace(previous)
    return lines


@pytest.mark.parametrize("name", ["fan_out", "skips", "one_sum", "growing_concat"])
def test_planning_grows_in_proportion(name):
    assert lines_to_plan(GRAPHS[name](1000)) < 6 * lines_to_plan(GRAPHS[name](200))


def test_a_crowded_arena_has_no_hazard():
    model = ts.load(model_bytes(list(GRAPHS["skips"](500))))
    assert not faults_of(model, [SHAPE], Target(buffer_bytes=1 << 14))
