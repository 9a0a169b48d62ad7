"""Chooses how plans are made for a device."""

from tensel._gl.device import Device
from tensel._kernels.dispatch import Target

_USEFUL_TEXTURE_BUFFER = 1 << 22
_SMALL_GPUS = ("intel", "adreno", "mali", "v3d")


def target_for(device: Device) -> Target:
    limits = device.limits
    # llvmpipe fetches a texel far faster than it loads from a storage buffer.
    texture_reads = device.is_software and limits.texture_buffer_texels >= _USEFUL_TEXTURE_BUFFER
    buffer_bytes = min(limits.block_bytes, (1 << 31) - 256)
    if texture_reads:
        buffer_bytes = min(buffer_bytes, 4 * limits.texture_buffer_texels)
    name = f"{device.vendor} {device.renderer}".lower()
    return Target(
        software=device.is_software,
        threads_to_fill=4096 if any(maker in name for maker in _SMALL_GPUS) else 16384,
        # Other GPUs serve a load that a whole group shares from a scalar or texture cache.
        shared_tiles="nvidia" in name and not device.is_software,
        texture_reads=texture_reads,
        buffer_bytes=buffer_bytes,
    )
