"""How well a frame budget holds while the host draws."""

from __future__ import annotations

import statistics
import struct
import time
from collections.abc import Callable
from dataclasses import asdict

import moderngl
import numpy as np

import tensel as ts
from tensel._gl.canvas import Canvas
from tensel._gl.device import Device
from tensel._gl.programs import Programs
from tensel._gl.scope import StateScope
from tensel._gl.surfaces import Surfaces
from tensel._tools.bench_report import BudgetFigures, median_seconds, seconds_of
from tensel._tools.suite.case import Case, Figures

# A budget is this share of the inference, so that a fast device must slice it too.
_BUDGET_SHARE, _LEAST_BUDGET, _MOST_BUDGET = 1 / 8, 0.00025, 0.004
_DRAWING_BUDGETS = 2
_SCREEN = (640, 360)
_MOST_TRIPS = 1 << 15
_LEAST_INFERENCES = 3
_BARE_FRAMES = 7


class DrawingLoad:
    """A draw that takes the device about `seconds`."""

    def __init__(self, ctx: moderngl.Context, seconds: float) -> None:
        self._device = Device.of(ctx)
        self._program = self._device.service(Programs).lasting("suite/load.frag")
        self._drawn = Canvas(self._device).fit(_SCREEN)
        self._trips = 1
        while (taken := min(seconds_of(ctx, self.draw, 4))) < seconds / 2 and self._trips < _MOST_TRIPS:
            self._trips *= 2
        self._trips = min(round(self._trips * seconds / taken), _MOST_TRIPS)

    def draw(self) -> None:
        surfaces = self._device.service(Surfaces)
        with StateScope(self._device) as scope:
            surfaces.draw_into(scope, surfaces.inspect(scope, self._drawn))
            scope.draw(self._program, struct.pack("i12x", self._trips))


def frames(case: Case, seconds: float) -> Figures:
    """A step's time is what it adds to a frame that only draws. Each frame waits for the device."""
    ctx, worker = case.ctx, case.worker
    (whole,) = median_seconds(ctx, [case.inference(worker)], 0)
    budget_seconds = min(max(_BUDGET_SHARE * whole, _LEAST_BUDGET), _MOST_BUDGET)
    budget = ts.FrameBudget(ctx, 1000 * budget_seconds)
    budget.attach(worker)
    load = DrawingLoad(ctx, _DRAWING_BUDGETS * budget_seconds)

    def frame(work: Callable[[], object]) -> float:
        def draw_and_work() -> None:
            load.draw()
            work()

        return seconds_of(ctx, draw_and_work, 1)[0]

    inferences: list[tuple[float, list[float]]] = []
    drawing, scatter, end = [], [], time.perf_counter() + seconds
    with ts.Tensor(ctx, case.input.shape) as black:
        while len(inferences) < _LEAST_INFERENCES or time.perf_counter() < end:
            bare = seconds_of(ctx, load.draw, _BARE_FRAMES)
            drawing.append(statistics.median(bare))
            scatter += [each - drawing[-1] for each in bare]
            worker.begin(black)  # or a step that skips some work would find the right values in place
            whole = frame(worker.finish) - drawing[-1]
            worker.begin(case.input)
            steps = []
            while worker.busy:
                steps.append(frame(budget.tick) - drawing[-1])
            inferences.append((whole, steps))
    figures = BudgetFigures.of(budget_seconds, inferences)
    return {
        **case.check(worker),
        "budget_milliseconds": budget.budget_ms,
        "drawing_milliseconds": 1000 * statistics.median(drawing),
        "drawing_scatter": float(np.quantile(scatter, 0.95)) / budget_seconds,
        "frames": sum(len(steps) for _, steps in inferences),
        **asdict(figures),
        "meets_aims": figures.meet_aims,
    }
