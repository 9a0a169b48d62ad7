import gc
import weakref

import cv2
import numpy as np
import onnx
import pytest

import tensel as ts
from tensel._gl import programs
from tests.runtime import models
from tests.support.host import live_objects

CARELESS = """
import numpy as np
import tensel as ts

VERTEX = "#version 330\\nin vec2 p; void main() { gl_Position = vec4(p, 0, 1); }"
FRAGMENT = "#version 330\\nout vec4 c; void main() { c = vec4(1); }"

def start(app):
    global worker, tensor
    ctx = app.ctx
    worker = app.attach(ts.Worker(ts.load(app.args[0]), ctx), lambda done: app.state["log"].append(done.tag))
    tensor = ts.Tensor(ctx, (3, 4))
    app.mesh = ctx.vertex_array(ctx.program(VERTEX, FRAGMENT), ctx.buffer(reserve=24), "p")
    app.canvas = ctx.framebuffer(ctx.texture((4, 4), 4), ctx.depth_renderbuffer((4, 4)))
    app.picture = ts.texture_from_image(ctx, np.zeros((2, 2, 3), np.uint8))
    ctx.simple_framebuffer((2, 2)), ctx.sampler(), ctx.depth_texture((2, 2))
    ctx.texture3d((2, 2, 2), 1), ctx.texture_array((2, 2, 2), 1), ctx.texture_cube((2, 2), 1)
    if ctx.version_code >= 430:
        ctx.compute_shader("#version 430\\nlayout(local_size_x = 1) in; void main() {}")
    app.buffer = ctx.buffer(reserve=4)

def update(app, dt):
    worker.begin(tensor, tag=VERSION)
    app.ctx.buffer(reserve=4)

def stop(app):
    app.buffer.release()
"""


@pytest.fixture
def model_path(tmp_path):
    onnx.save(models.affine(), tmp_path / "affine.onnx")
    return str(tmp_path / "affine.onnx")


def test_100_reloads_leave_gl_objects_flat_and_compile_no_model_again(script, ctx, model_path, monkeypatch):
    compiled, compile_program = [], programs.compile_program
    monkeypatch.setattr(
        programs, "compile_program", lambda *given: compiled.append(given) or compile_program(*given)
    )
    script.save("")
    with ts.Worker(ts.load(model_path), ctx) as worker:  # makes what a context keeps for good
        worker.run(np.zeros((1, 4)))
        ts.texture_from_image(ctx, np.zeros((2, 2))).release()
    before = live_objects(ctx)
    host = script.open(args=[model_path], budget_ms=10_000)
    counts = []
    for number in range(100):
        is_broken = number % 10 == 5
        text = CARELESS.replace("app.buffer = ", "1 / 0; app.buffer = " if is_broken else "app.buffer = ")
        script.save(f"{text}\nVERSION = {number}")
        assert script.tick() == [number - is_broken]
        if number == 0:
            assert compiled
            compiled.clear()
        if number % 10 == 9:
            counts.append(live_objects(ctx))
    assert counts == [counts[0]] * 10
    assert counts[0]["Texture"] >= before["Texture"] + 6
    assert not compiled
    host.release()
    assert live_objects(ctx) == before


def test_programs_and_weights_outlast_a_stop_that_releases_and_a_burst_of_saves(script, ctx, tmp_path):
    from tensel._gl.device import Device
    from tensel._gl.programs import Programs
    from tensel._runtime.weights import Weights

    def shared():
        return {*Device.of(ctx).service(Programs), *Device.of(ctx).service(Weights)}

    text = """
        import tensel as ts
        def start(app):
            app.worker = app.attach(ts.Worker(app.state["model"], app.ctx), app.state["log"].append)
            app.worker.begin(ts.Tensor(app.ctx, (4, 4)))
        def stop(app):
            app.worker.release()
    """
    others = shared()
    host = script.open(text, budget_ms=10_000)
    host.state["model"] = ts.load(models.tiny_layers(6))
    assert script.tick()
    first = shared() - others
    assert len(first) > 6
    host.budget_ms = 1e-6  # so each version loads one weight at most
    for number in range(3):
        script.save(f"{text}# {number}")
        assert not script.tick()
        assert shared() - others == first
    for text in ("def draw(app): pass", "def draw(app): pass # two saves after the model went"):
        script.save(text)
        script.tick()
    assert not shared() & first


def test_whatever_is_still_kept_survives(script, ctx, target):
    text = """
        import numpy as np
        import tensel as ts
        class Box:
            def __init__(self, thing):
                self.get = lambda: thing
        def start(app):
            if "deep" not in app.state:
                texture = app.ctx.texture((1, 1), 4, b"abcd")
                app.state["deep"] = {"boxes": [Box(app.ctx.framebuffer(texture))]}
                app.state["tensor"] = ts.Tensor.from_numpy(app.ctx, np.float32([7]))
                app.state["give"](app.ctx.buffer(b"given"))
        def draw(app):
            app.state["log"] += [app.state["deep"]["boxes"][0].get().read(), app.state["tensor"].numpy()[0]]
    """
    host, given = script.open(text), []
    host.state["give"] = given.append
    script.tick()
    hosts_own = ctx.buffer(b"bound and dropped").glo
    for number in range(3):
        script.save(f"{text}# {number}")
        assert script.tick() == [b"abc", 7]
    count = live_objects(ctx)
    host.release()
    assert count - live_objects(ctx) == {"Texture": 1, "Framebuffer": 1, "Buffer": 1}
    assert given[0].read() == b"given"
    assert ctx.external_buffer(hosts_own, 17).read() == b"bound and dropped"
    given[0].release()


def test_an_object_that_was_bound_and_dropped_lasts_as_long_as_its_version(script, ctx):
    script.open(
        """
        def start(app):
            app.name = app.ctx.buffer(b"kept").glo
        def update(app, dt):
            for _ in range(300):
                app.ctx.buffer(reserve=4).release()
            app.state["log"].append(app.ctx.external_buffer(app.name, 4).read())
        """
    )
    assert script.tick(5) == [b"kept"] * 5
    assert len(script.host._stage.ctx.objects) == 1 + 5, "the buffer and its wrappers, not those released"


def test_the_hosts_objects_are_never_freed_even_if_the_script_drops_them(script, ctx):
    host = script.open(
        """
        import gc
        def start(app):
            app.state.pop("given", None)
            gc.collect()
            app.wrapped = app.ctx.external_buffer(app.state["name"], 5)
        """
    )
    host.state["given"], cycle = ctx.buffer(b"given"), [ctx.buffer(b"cycle")]
    cycle.append(cycle)
    names = {b"given": host.state["given"].glo, b"cycle": cycle[0].glo}
    host.state["name"] = names[b"given"]
    del cycle
    script.tick()
    host.release()
    assert {ctx.external_buffer(name, 5).read(): name for name in names.values()} == names
    assert ctx.gc_mode is None


@pytest.mark.parametrize("mode", ["auto", "context_gc"])
def test_a_gc_mode_that_the_host_chose_applies_to_the_script(script, ctx, mode):
    host = script.open("def start(app):\n    app.ctx.buffer(reserve=4)")
    before = live_objects(ctx)
    gc.collect()
    ctx.gc_mode = mode
    try:
        script.tick()
        assert ctx.gc() == (mode == "context_gc")
        assert live_objects(ctx) == before
        host.release()
        script.host = host = None
        gc.collect()
        assert live_objects(ctx) == before, "the context outlives the script's handle to it"
    finally:
        ctx.gc_mode = None


def test_release_after_the_context_is_gone(ctx, tmp_path):
    (tmp_path / "a.py").write_text("def start(app):\n    app.state['b'] = app.ctx.buffer(reserve=4)")
    other = ts.create_context()
    host = ts.ScriptHost(other, tmp_path / "a.py")
    host.tick(0)
    other.release()
    ctx.__enter__()
    before = live_objects(ctx)
    with pytest.raises(ts.DeviceError, match="released"):
        host.tick(0)
    host.release()
    assert live_objects(ctx) == before


def test_a_model_is_parsed_again_only_when_it_or_its_settings_change(script, model_path):
    text = """
        import tensel as ts
        def start(app):
            app.state["log"] += [ts.load(app.args[0]), ts.load(app.args[0], dims={"n": 2})]
    """
    script.open(text, args=[model_path])

    def reload():
        script.save(f"{text}    # {script.host._stage.time}")
        return script.tick()

    free, pinned = script.tick()
    assert (free.inputs[0].shape, pinned.inputs[0].shape) == (("n", 4), (2, 4))
    assert [model._graph for model in reload()] == [free._graph, pinned._graph]
    free.inputs.clear()
    assert ts.load(model_path).inputs[0].shape == ("n", 4), "each load gives a Model of its own"
    for size in (1, 3):
        assert ts.load(model_path, shapes={"x": iter((size, 4))}).inputs[0].shape == (size, 4)
    onnx.save(models.affine(("n", 5)), model_path)
    assert reload()[0].inputs[0].shape == ("n", 5)

    proto = models.build(
        [models.node("MatMul", ["x", "w"], ["y"])], {"x": ("n", 4)}, ["y"], {"w": models.noise(4, 4)}
    )
    onnx.save(proto, model_path, save_as_external_data=True, location="weights", size_threshold=0)
    assert reload()[0]._graph is not reload()[0]._graph


def test_models_are_remembered_only_while_a_host_is_open(script, model_path):
    host = script.open("")
    graph = weakref.ref(ts.load(model_path)._graph)
    assert ts.load(model_path)._graph is graph()
    host.release()
    gc.collect()
    assert graph() is None
    assert ts.load(model_path)._graph is not ts.load(model_path)._graph


def test_reloads_of_a_script_with_a_task_an_overlay_and_a_camera_leave_gl_objects_flat(script, ctx, tmp_path):
    text = """
        import tensel as ts
        from tensel import vision
        def start(app):
            app.camera_of_its_own = ts.Camera(app.ctx, app.args[0])
            app.camera_of_its_own.update()
            app.overlay = vision.Overlay(app.ctx)
            app.task = app.attach(vision.ImageFilter(app.ctx, app.state["model"], size=(8, 8)))
        def draw(app):
            app.overlay.picture(app.task.result)
            app.state["log"].append(app.task.result.frame)
    """
    source, counts = ctx.texture((8, 8), 4), []
    cv2.imwrite(str(tmp_path / "a.png"), np.zeros((4, 4, 3), np.uint8))
    host = script.open(source=source, budget_ms=100_000, text=text, args=[str(tmp_path / "a.png")])
    host.state["model"] = ts.load(models.affine((1, 3, 8, 8)))
    for number in range(10):
        script.save(f"{text}    # {number}")
        assert script.tick(2) == [0, 1]
        counts.append(live_objects(ctx))
    assert counts[1:] == [counts[1]] * 9
    source.release()
