import gc
from types import SimpleNamespace

import pytest

import tensel as ts
from tensel._gl import api
from tensel._gl.device import Device
from tensel._gl.timers import TimestampTimer
from tests.support.host import live_objects


@pytest.mark.parametrize("version", [210, 320])
def test_an_old_context_is_refused_with_the_remedy(version):
    with pytest.raises(ts.DeviceError, match=rf"OpenGL {version / 100}.*Ask for a core context"):
        Device.of(SimpleNamespace(version_code=version))


def test_a_context_that_is_not_the_current_one_is_noticed(ctx):
    tensor = ts.Tensor(ctx, (1,))
    other = ts.create_context()
    try:
        with pytest.raises(ts.InputError, match="not current"):
            tensor.numpy()
    finally:
        other.release()


def test_a_context_whose_first_use_comes_while_another_is_current(ctx):
    other = ts.create_context()
    try:
        with ctx, pytest.raises(ts.InputError, match="not current"):
            ts.Tensor(other, (1,))
        with other:
            assert ts.Tensor.from_numpy(other, [7]).numpy() == [7]
    finally:
        other.release()


def test_the_drivers_timestamps_arrive_despite_a_query_buffer_and_are_freed(ctx):
    gl = Device.of(ctx).gl
    if not gl.has_query_buffers:
        pytest.skip("needs OpenGL 4.4")
    gc.collect()
    Device.of(ctx).enter()  # frees what earlier tests dropped
    before = live_objects(ctx)
    hosts = ctx.buffer(bytes(16))
    gl.BindBuffer(api.QUERY_BUFFER, hosts.glo)
    timer = TimestampTimer(Device.of(ctx))
    timer.start()
    timer.mark("first")
    timer.mark("second")
    ctx.finish()
    intervals = list(timer.finished())
    assert [label for label, _ in intervals] == ["first", "second"] and all(0 <= s < 10 for _, s in intervals)
    assert gl.integer(api.QUERY_BUFFER_BINDING) == hosts.glo and hosts.read() == bytes(16)
    gl.BindBuffer(api.QUERY_BUFFER, 0)  # Mesa 22 leaves a deleted one bound
    hosts.release()
    del timer
    Device.of(ctx).enter()
    assert live_objects(ctx) == before


def test_buffers_that_shaders_fetch_from_have_sizes_of_one_kind(ctx):
    """Each mix of such sizes would be one more compile on llvmpipe, some of them after `prepare`."""
    from tests.runtime import models

    with ts.Worker(ts.load(models.convolutions(4, 16, [1, 1])), ctx) as worker:
        worker.prepare()
        backend = worker._backend
        storages = [*backend.arena.buffers, *(weight.storage for weight in backend.plans.weights())]
        assert len(storages) > 2
        assert all(storage.size.bit_count() > 1 and storage.size & 0xFF00 for storage in storages)
