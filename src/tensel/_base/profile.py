"""What differs between kinds of device, as data. Code asks for a field, never for a device's name."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Profile:
    """The defaults suit any GPU."""

    # How work is run and timed

    is_synchronous: bool = False  # a dispatch is over when its call returns, and timer queries are false
    uneven_buffers: bool = False  # shaders are compiled anew for some sizes of buffer texture
    has_stale_samplers: bool = False  # and for whichever sampler an earlier shader used
    hides_uniforms: bool = False  # or the driver compiles their values into a kernel, and runs a stale one
    dispatch_seconds: float = 4e-6  # about what a dispatch costs before it does any work
    operation_seconds: float = 0.01e-9  # what one operation costs on a slow device of this kind
    budget_aim: float = 0.9  # the share of a budget to plan for; queued work cannot be called back
    tuning_repeats: int = 16  # one dispatch is shorter than the wait for it

    # How kernels are written

    threads_to_fill: int = 16384  # blocks shrink until a layer has this many threads
    shared_tiles: bool = False  # stage weights and matrix tiles in shared memory
    texture_reads: bool = False  # read through buffer textures, not storage buffers
    wide_stores: bool = False  # store a vec4 as two doubles
    group_size: int = 64  # of kernels whose threads work alone
    block_group_sizes: tuple[int, int] = (
        64,
        64,
    )  # of register-blocked kernels, with much work and with little
    ranks_blocks_by: Literal["occupancy", "instructions"] = "occupancy"
    groups_share_weights: bool = True  # a convolution is quicker if all threads of a group load the same ones
    idle_threads_cost: bool = False  # a thread that returns at once still takes time
    reduced_per_thread: int = 32  # elements, in each pass of a reduction
    reduces_in_teams: bool = True  # join neighbouring elements with a tree in shared memory
    least_winograd_load: int = (
        65536  # tiles times channels: below this, its dispatches cost more than they save
    )
    most_winograd_tiles: int = 1 << 30  # in one chunk


GPU = Profile()
SMALL_GPU = replace(GPU, threads_to_fill=4096, least_winograd_load=16384)
# Other GPUs serve a load that a whole group shares from a scalar or texture cache.
NVIDIA = replace(GPU, shared_tiles=True)
SOFTWARE = Profile(
    is_synchronous=True,
    uneven_buffers=True,
    has_stale_samplers=True,
    dispatch_seconds=20e-6,
    operation_seconds=0.25e-9,
    budget_aim=0.97,
    tuning_repeats=1,
    texture_reads=True,  # llvmpipe fetches a texel far faster than it loads from a storage buffer
    wide_stores=True,
    group_size=16,
    block_group_sizes=(8, 32),
    ranks_blocks_by="instructions",
    groups_share_weights=False,
    idle_threads_cost=True,
    reduced_per_thread=128,
    reduces_in_teams=False,
    least_winograd_load=1000,
    most_winograd_tiles=64,  # a CPU wants the chunk in its cache
)


def without_compute(profile: Profile) -> Profile:
    """The same device, for kernels that run as vertex shaders."""
    return replace(profile, texture_reads=True, wide_stores=False, shared_tiles=False, reduces_in_teams=False)


def profile_for(vendor: str, renderer: str) -> Profile:
    # As the start of the name: "zink (llvmpipe)" and "virgl (llvmpipe)" queue their work, as a GPU does.
    if renderer.lower().startswith(("llvmpipe", "softpipe")):
        return SOFTWARE
    return replace(_gpu_profile(f"{vendor} {renderer}".lower()), hides_uniforms=renderer.startswith("zink"))


def _gpu_profile(name: str) -> Profile:
    if "nvidia" in name:
        return NVIDIA
    return SMALL_GPU if any(maker in name for maker in ("intel", "adreno", "mali", "v3d")) else GPU
