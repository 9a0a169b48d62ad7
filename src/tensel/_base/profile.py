"""What differs between kinds of device, as data. Code asks for a field, never for a device's name."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Literal

# The fusions that a profile or tuning can decline. docs/speed.md says what each is.
Fusion = Literal[
    "separable", "prologue", "excite", "hoist", "parts", "shuffle", "padding", "heads", "views", "placement"
]


@dataclass(frozen=True)
class Prices:
    """What a kernel's parts cost, in multiply-adds. They rank its variants. A GPU's are estimates."""

    read: int = 14  # one vec4
    weight: int = 2  # a vec4 that many threads get at once
    store: int = 120
    carry: int = 0  # keeping one vec4 sum from one trip of a loop to the next
    step: int = 6  # a trip of a loop
    thread: int = 60
    cached_products: int = 1 << 30  # a longer loop falls out of the instruction cache
    lanes: int = 64  # threads that run as one. The two prices below are for these together
    dispatch: int = 60_000
    compiling: int = 0  # what a new program must save in each inference, for each multiply-add in its text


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
    prices: Prices = Prices()
    declines: frozenset[Fusion] = frozenset()
    most_slices: int = 8  # output slices of one thread
    most_sums: int = 16  # vec4s of one thread
    most_registers: int = 18  # vec4s of sums, inputs and weights, so that three waves fit on AMD's GCN
    most_window_taps: int = 9  # a depthwise kernel with more goes row by row
    spreads_pixels: bool = (
        True  # neighbouring threads read neighbouring memory, rather than share their reads
    )
    broadcasts_weights: bool = False  # eight threads in step hand weights round, with GL_ARB_shader_ballot
    groups_share_weights: bool = True  # a convolution is quicker if all threads of a group load the same ones
    idle_threads_cost: bool = False  # a thread that returns at once still takes time
    reduced_per_thread: int = 32  # elements, in each pass of a reduction
    reduces_in_teams: bool = True  # join neighbouring elements with a tree in shared memory
    longest_serial_line: int = 256  # of a softmax or normalisation, for one thread
    winograd_scratch: float = 0.6  # as a share of the layer's input and output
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
    threads_to_fill=16,
    prices=Prices(
        read=15,
        weight=15,
        store=80,
        carry=8,
        step=0,
        thread=120,
        cached_products=450,
        lanes=8,
        dispatch=350_000,
        compiling=700,
    ),
    most_slices=4,
    most_sums=32,
    most_registers=1 << 10,
    spreads_pixels=False,
    longest_serial_line=2048,
    winograd_scratch=0.18,
    groups_share_weights=False,
    idle_threads_cost=True,
    reduced_per_thread=128,
    reduces_in_teams=False,
    least_winograd_load=1000,
    most_winograd_tiles=64,  # a CPU wants the chunk in its cache
)

# Mesa 26 keeps what all lanes share in scalars, and has a real multiply-add.
NEW_SOFTWARE = replace(
    SOFTWARE,
    broadcasts_weights=True,
    most_slices=16,
    most_window_taps=25,
    most_winograd_tiles=128,
    prices=Prices(read=27, weight=2, store=70, step=40, thread=120, lanes=8, dispatch=450_000, compiling=300),
)


def without_compute(profile: Profile) -> Profile:
    """The same device, for kernels that run as vertex shaders."""
    lacking = dict.fromkeys(["wide_stores", "shared_tiles", "reduces_in_teams", "broadcasts_weights"], False)
    return replace(profile, texture_reads=True, **lacking)  # type: ignore[arg-type]


def profile_for(vendor: str, renderer: str, version: str = "") -> Profile:
    # As the start of the name: "zink (llvmpipe)" and "virgl (llvmpipe)" queue their work, as a GPU does.
    if renderer.lower().startswith(("llvmpipe", "softpipe")):
        mesa = re.search(r"Mesa (\d+)", version)
        return NEW_SOFTWARE if mesa and int(mesa[1]) >= 26 and "256 bits" in renderer else SOFTWARE
    return replace(_gpu_profile(f"{vendor} {renderer}".lower()), hides_uniforms=renderer.startswith("zink"))


def _gpu_profile(name: str) -> Profile:
    if "nvidia" in name:
        return NVIDIA
    return SMALL_GPU if any(maker in name for maker in ("intel", "adreno", "mali", "v3d")) else GPU
