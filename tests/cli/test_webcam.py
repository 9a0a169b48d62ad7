import itertools
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

import tensel as ts
from tensel import vision
from tensel._cli import models as models_module
from tensel._cli.webcam_effects import EFFECTS
from tests.demos import looks
from tests.support import virtual_camera
from tests.support.samples import shared_file, task_model
from tests.support.user_folders import PUBLISHED
from tests.support.videos import decoded, number_of, write_clip

GREEN = (0, 178, 64)


@pytest.fixture
def webcam(cli, tmp_path):
    """The command without a window, in a folder with a clip of twelve frames."""
    write_clip(tmp_path / "clip.mp4")
    return lambda *arguments, **options: cli("webcam", "--headless", *arguments, **options)


@pytest.fixture
def person():
    """A folder with the segmenter, and the clip of a person."""
    return shared_file("models/selfie_segmentation.tflite").parent, shared_file("media/person_signing.mkv")


@pytest.fixture
def plain(monkeypatch):
    """`flow` needs no model. This keeps it from being drawn, so that the output is the source."""
    monkeypatch.setattr(vision.Overlay, "draw", lambda overlay, result: None)


@pytest.mark.slow
def test_two_commands_give_a_blurred_recording(cli, webcam, person):
    folder, clip = person
    cli("models", "get", "person", "--from", folder, "--to", "models")
    said = webcam("blur", "--source", clip, "--models", "models", "--record", "me.mp4")
    video, source = decoded("me.mp4"), decoded(clip).pictures
    assert f"Wrote me.mp4: 640x480, {len(source) / 30:.1f} s, {len(source)} frames." in said
    assert video.seconds == pytest.approx(len(source) / 30, abs=0.002)
    for drawn, camera in zip(video.pictures, source, strict=True):
        poster, face = np.s_[120:400, 0:60], np.s_[110:150, 290:315]
        assert looks.steepest(drawn[poster]) < 10 and looks.steepest(camera[poster]) > 30
        assert np.abs(drawn[face].mean(axis=(0, 1)) - camera[face].mean(axis=(0, 1))).max() < 3
        assert cv2.PSNR(drawn[face], camera[face]) > 30


@pytest.mark.parametrize(("options", "count"), [([], 12), (["--frames", 15], 15)])
def test_a_file_is_recorded_frame_by_frame(webcam, plain, options, count):
    webcam("flow", "--source", "clip.mp4", "--record", "out.mkv", "-o", "last.png", *options)
    video = decoded("out.mkv")
    assert [number_of(each) for each in video.pictures] == [number % 12 for number in range(count)]
    assert video.seconds == pytest.approx(count / 25)
    assert number_of(looks.read("last.png")) == (count - 1) % 12


@pytest.mark.parametrize(("options", "is_mirrored"), [([], True), (["--virtual-camera"], False)])
def test_a_webcam_is_mirrored_except_for_a_call(webcam, plain, monkeypatch, options, is_mirrored):
    opened, camera = virtual_camera.register(monkeypatch), ts.Camera
    frame = np.uint8([[250, 10]]).repeat(48, 0).repeat(32, 1)
    monkeypatch.setattr(
        ts, "Camera", lambda ctx, _, **options: camera(ctx, itertools.repeat(frame), **options)
    )
    webcam("flow", "--frames", 3, "-o", "last.png", *options)
    assert looks.read("last.png")[0, 0, 0] == (10 if is_mirrored else 250)
    assert [(each.frames[0][0, 0], each.closed) for each in opened] == [(231, 1)] * len(options)


def test_ctrl_c_keeps_the_recording_and_says_so(webcam, plain, monkeypatch):
    step = ts.Camera.step

    def interrupted(camera):
        if camera.frame_number == 4:
            raise KeyboardInterrupt
        return step(camera)

    monkeypatch.setattr(ts.Camera, "step", interrupted)
    said = webcam("flow", "--source", "clip.mp4", "--record", "out.mp4", status=130)
    assert said.endswith("Ctrl-C stopped it after 5 frames.\nWrote out.mp4: 64x48, 0.2 s, 5 frames.\n")
    assert len(decoded("out.mp4").pictures) == 5


def test_missing_models_give_one_command_and_nothing_is_fetched(webcam, tmp_path):
    said = webcam("hands", "blur", "flow", "--source", "clip.mp4", "--record", "out.mp4", status=1)
    assert said.endswith("  tensel models get person hands\n")
    said = webcam("face", "--source", "clip.mp4", "--models", "my models", status=1)
    assert said.endswith(f'  tensel models get face --to "{tmp_path / "my models"}"\n')
    assert [path.name for path in tmp_path.iterdir()] == ["clip.mp4"]


@pytest.mark.parametrize("answer", ["y", ""])
def test_on_a_terminal_it_asks_before_it_fetches(webcam, person, monkeypatch, answer):
    questions = []
    monkeypatch.setattr(models_module, "_can_ask", lambda: True)
    monkeypatch.setattr("click.confirm", lambda question, **_: questions.append(question) or bool(answer))
    monkeypatch.setenv("TENSEL_MODELS_FROM", str(person[0]))
    options = ["--source", "clip.mp4", "--models", "models", "--frames", 1, "-o", "out.png"]
    said = webcam("replace", *options, status=0 if answer else 1)
    assert len(questions) == 1 and f"Fetch 0.2 MB (Apache-2.0) from {person[0]}?" in questions[0]
    assert Path("models", PUBLISHED["person"].file).exists() == bool(answer)
    assert looks.near(looks.read("out.png"), GREEN).mean() > 0.9 if answer else "models get person" in said


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "EFFECT"),
        ("blurr", 2, "no effect 'blurr'. Choose from style, blur"),
        ("blur replace", 2, "Choose one"),
        ("style", 2, "style=mosaic.onnx"),
        ("blur --background a.png", 2, "for the effect replace"),
        ("depth --source clip.mp4", 1, "as in depth=FILE"),
        ("flow --source other.mp4", 1, "no file 'other.mp4'"),
        ("flow --source clip.mp4 --record out.gif", 1, "End it in .mp4"),
        ("flow --source clip.mp4 --record ./clip.mp4", 1, "destroy an input"),
        ("flow --source clip.mp4 -o last", 1, "End it in .png"),
    ],
)
def test_mistakes_get_a_message(webcam, arguments, status, message):
    assert message in " ".join(webcam(*arguments.split(), status=status).split())


# What each effect must change in the clip's fortieth frame, and what it must leave.
HEAD, HANDS, BODY = np.s_[60:200, 250:360], np.s_[180:320, 240:380], np.s_[40:480, 140:460]
WALL = np.s_[100:160, 420:470]
CHANGES = {
    "blur": (looks.POSTER, looks.SWEATER),
    "replace": (WALL, looks.SWEATER),
    "hair": (np.s_[75:100, 280:330], looks.SWEATER),
    "face": (HEAD, looks.SWEATER),
    "face-landmarks": (HEAD, looks.SWEATER),
    "hands": (HANDS, WALL),
    "pose": (BODY, WALL),
    "objects": (BODY, np.s_[340:420, 280:320]),
    "classify": (np.s_[:18, :60], BODY),
    "depth": (WALL, None),
    "style": (WALL, None),
}
OWN_MODELS = {
    "classify": "models/squeezenet_fp16.onnx",
    "depth": "task-models/tcmonodepth_small.onnx",
    "style": "models/style_mosaic.onnx",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in EFFECTS if name != "flow"])
def test_each_effect_draws_where_it_should(webcam, person, name):
    frame, effect = decoded(person[1]).pictures[39], name
    cv2.imwrite("frame.png", frame[..., ::-1])
    if name in OWN_MODELS:
        effect = f"{name}={shared_file(OWN_MODELS[name])}"
    else:
        file = PUBLISHED[EFFECTS[name].download].file
        shutil.copy(person[0] / file if EFFECTS[name].download == "person" else task_model(file), ".")
    webcam(effect, "--source", "frame.png", "--models", ".", "--frames", 1, "-o", "out.png")
    is_changed, (changed, left) = ~looks.near(looks.read("out.png"), frame, 15), CHANGES[name]
    assert is_changed[changed].sum() > 150
    assert left is None or not is_changed[left].any()
