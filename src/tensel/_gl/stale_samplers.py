"""Keeps llvmpipe from compiling a prepared shader again.

A buffer texture has no sampler, so llvmpipe leaves the last shader's sampler in its place, and compiles a
variant for each one that it finds there. These put a known one in the first place, and do no other work.
"""

from tensel._gl import compute, feedback
from tensel._gl.device import Device
from tensel._gl.programs import Programs
from tensel._gl.scope import StateScope


def settle_for_kernels(device: Device) -> None:
    """It is the sampler that `to_tensor` leaves, so once is enough: call it through `device.service`."""
    if device.profile.has_stale_samplers:
        program = device.service(Programs).lasting("textures/sample.comp")
        with StateScope(device) as scope:
            scope.read_texture(0, 0)
            if device.has_compute:
                compute.dispatch(scope, program, b"", (1, 1))
            else:
                feedback.prepare(scope)
                feedback.dispatch(
                    scope, program, b"", feedback.Capture(device.service(feedback.scratch), 0, 1, 16)
                )


def settle_for_draw(scope: StateScope) -> None:
    """After `draw_to`. The host's draws leave theirs in every frame. It leaves the viewport empty."""
    if scope.device.profile.has_stale_samplers:
        scope.narrow_viewport((0, 0, 0, 0))
        scope.read_texture(0, 0)
        scope.draw(scope.device.service(Programs).lasting("textures/copy.frag"))
