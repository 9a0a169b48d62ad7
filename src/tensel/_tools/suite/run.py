"""The parts of the suite in their order, and the report that they fill."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator
from functools import partial

import moderngl

import tensel as ts
from tensel._gl.device import Device
from tensel._tools import bench_report
from tensel._tools.suite import kernels
from tensel._tools.suite.case import Case, Figures
from tensel._tools.suite.frames import frames
from tensel._tools.suite.machine import device_facts, software
from tensel._tools.suite.networks import networks_for
from tensel._tools.suite.peers import find_peers
from tensel._tools.suite.texture_job import texture_job

FORMAT = 1
# Shares of the suite's time, for one network. Compiling takes what it takes, and tuning gets the rest.
_TIMING, _FRAMES, _TEXTURE_JOB = 0.006, 0.03, 0.02


class Suite:
    """It takes about `seconds`. Only tuning is left out for lack of time, so a slow device takes longer."""

    def __init__(self, ctx: moderngl.Context, seconds: float) -> None:
        self._ctx, self._seconds, self._started = ctx, seconds, time.perf_counter()
        self.report: Figures = {
            "format": FORMAT,
            "stopped_in": None,
            "wrong": [],
            "left_out": [],
            "software": software(),
            "device": device_facts(Device.of(ctx)),
            "networks": {},
        }

    def as_json(self) -> bytes:
        return json.dumps(self.report, indent=1, allow_nan=False).encode()

    def parts(self) -> Iterator[str]:
        """Yields the name of each part before it runs."""
        for part in self._parts():
            self.report["stopped_in"] = part
            yield part
        self.report |= {"stopped_in": None, "seconds": time.perf_counter() - self._started}

    def _parts(self) -> Iterator[str]:
        ctx, device, timing = self._ctx, self.report["device"], _TIMING * self._seconds
        leave_out = self.report["left_out"].append
        yield "The device's limits"
        device["flops_per_second"] = bench_report.flops_per_second(ctx)
        device["bytes_per_second"] = bench_report.bytes_per_second(ctx)
        cases = []
        for network in networks_for(device["flops_per_second"]):
            yield f"Default kernels: {network.name}"
            case = Case(ctx, network)
            self.report["networks"][network.name] = {"size": network.size, "oracle": case.expected.oracle}
            if self._record(case, "default", partial(kernels.default, seconds=timing, limits=device)):
                cases.append(case)
            else:
                leave_out(f"All else on {network.name}, which did not run.")
        for case in cases:
            yield f"Half precision: {case.network.name}"
            self._record(case, "half", partial(kernels.half, seconds=timing))
        for case in (case for case in cases if case.network.is_sliced):
            yield f"Frame budget: {case.network.name}"
            self._record(case, "frames", partial(frames, seconds=_FRAMES * self._seconds))
        yield "Other engines"
        peers = find_peers(leave_out)
        job = partial(texture_job, seconds=_TEXTURE_JOB * self._seconds, peers=peers, leave_out=leave_out)
        for case in (case for case in cases if case.network.gives_picture):
            yield f"Texture to texture: {case.network.name}"
            self._record(case, "texture_job", job)
        for done, case in enumerate(cases):
            left = self._started + self._seconds - time.perf_counter()
            if left <= 0:
                leave_out(f"Tuning of {case.network.name}, for lack of time. Raise --seconds.")
                continue
            yield f"Tuning: {case.network.name}"
            share = left / (len(cases) - done) - timing
            self._record(case, "tuned", partial(kernels.tuned, seconds=timing, tuning_seconds=share))

    def _record(self, case: Case, part: str, measure: Callable[[Case], Figures]) -> bool:
        """Says whether it ran. One that fails to is a wrong result, and the others still run."""
        try:
            self.report["networks"][case.network.name][part] = figures = measure(case)
        except (ts.TenselError, moderngl.Error) as error:
            self.report["wrong"].append(f"{case.network.name}, {part}: it did not run. {error}")
            return False
        if figures["fault"]:
            self.report["wrong"].append(f"{case.network.name}, {part}: {figures['fault']}")
        return True
