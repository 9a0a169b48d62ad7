"""Keeps compiled programs and uploaded weights alive from one version of a script to the next."""

from __future__ import annotations

from tensel._gl.device import Device
from tensel._gl.programs import Program, Programs
from tensel._runtime.weights import Weight, Weights


class Holds:
    """Counts as one more user of each. A hold outlasts `start`, as a worker loads in its first steps."""

    def __init__(self, device: Device) -> None:
        self._programs, self._weights = device.service(Programs), device.service(Weights)
        self._held: set[Program | Weight] = set()

    def take(self) -> None:
        """Holds all that the context has now."""
        for shared in {*self._programs, *self._weights} - self._held:
            shared.users += 1
            self._held.add(shared)

    def release(self) -> None:
        """Frees whatever has no other user."""
        while self._held:
            shared = self._held.pop()
            if isinstance(shared, Program):
                self._programs.release(shared)
            else:
                self._weights.release(shared)
