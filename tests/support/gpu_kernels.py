"""`pytest --gpu-kernels`: plans get the kernels that a GPU gets, whatever the device."""

from dataclasses import replace

from tensel._base import profile
from tensel._gl import device

_OF_THE_DEVICE = (
    "is_synchronous",
    "uneven_buffers",
    "hides_uniforms",
    "dispatch_seconds",
    "operation_seconds",
    "tuning_repeats",
)


def enforce(patch):
    """For contexts that are made from now on. `patch` is a pytest.MonkeyPatch."""

    def with_gpu_kernels(*names):
        own = profile.profile_for(*names)
        return replace(profile.GPU, **{name: getattr(own, name) for name in _OF_THE_DEVICE})

    patch.setattr(device, "profile_for", with_gpu_kernels)
