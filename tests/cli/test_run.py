from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from PIL import Image

from tensel._base.resources import ASSETS
from tensel._cli.run_input import Feeding, ImagePort
from tensel._cli.run_output import Painter, output_layout, summary
from tests.support.oracle import run_onnxruntime
from tests.support.samples import shared_file
from tests.vision import reference
from tests.vision.filter_toys import Net, large_picture, noise, random_filter, whole

RGB = np.random.default_rng(0).integers(0, 256, (12, 20, 3), np.uint8)
PORT = ImagePort("x", np.dtype("f4"), "nchw", {"c": 3})
UNIT = Feeding.of(PORT, None, (0,), (1,), "rgb")


@pytest.fixture(autouse=True)
def photo(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "photo.png")


def write_model(signature, body="y = Identity(x)"):
    header = '<ir_version: 8, opset_import: ["" : 17]>'
    onnx.save(onnx.parser.parse_model(f"{header} g {signature} {{ {body} }}"), "model.onnx")
    return "model.onnx"


def write_identity(declaration="float[1,3,h,w]"):
    return write_model(f"({declaration} x) => ({declaration} y)")


def read(path):
    return np.asarray(Image.open(path))


@pytest.mark.parametrize(
    ("declaration", "options"),
    [
        ("float[n,3,h,w]", ""),
        ("float[1,12,20,3]", "--range -1,1 --order BGR"),
        ("float[2,4,h,w]", "--range 0,255"),
        ("float[3,h,w]", "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225"),
        ("float[n,h,w,c]", "--layout nhwc"),
        ("float16[1,3,h,w]", ""),
        ("uint8[1,h,w,3]", ""),
        ("int8[1,h,w,3]", ""),
        ("int32[1,h,w,3]", ""),
    ],
)
def test_identity_gives_the_picture_back(cli, declaration, options):
    cli("run", write_identity(declaration), "photo.png", *options.split())
    np.testing.assert_array_equal(read("photo-out.png"), RGB)


def test_the_model_sees_the_range_order_and_normalisation(cli):
    options = ["--range", "0,255", "--order", "bgr", "--mean", "1,2,3", "--std", "2"]
    cli("run", write_identity(), "photo.png", "-o", "raw.npz", *options)
    expected = (RGB[..., ::-1].astype(float) - (1, 2, 3)) / 2
    np.testing.assert_allclose(np.load("raw.npz")["y"], expected.transpose(2, 0, 1)[None], atol=1e-4)


def test_a_luma_model_keeps_the_colours(cli):
    cli("run", write_identity("float[1,1,h,w]"), "photo.png", "-o", "out.png")
    np.testing.assert_allclose(read("out.png").astype(int), RGB, atol=3)


def test_luma_gets_its_colours_before_it_is_clamped(cli):
    body = "gain = Constant<value=float {1.5}>() y = Mul(x, gain)"
    cli(
        "run",
        write_model("(float[1,1,h,w] x) => (float[1,1,h,w] y)", body),
        "photo.png",
        "--output-range",
        "0,1",
    )
    expected = RGB + 0.5 * cv2.cvtColor(RGB.astype(np.float32), cv2.COLOR_RGB2GRAY)[..., None]
    np.testing.assert_allclose(read("photo-out.png"), expected.clip(0, 255), atol=0.51)


def test_a_map_of_a_fixed_size_is_made_at_that_size_or_at_the_given_one(cli):
    model = write_model("(float[1,3,8,8] x) => (float[1,1,8,8] y)", "y = ReduceMax<axes=[1]>(x)")
    assert "1 x 1 x 8 x 8" in cli("run", model, "photo.png")
    assert read("photo-out.png").shape == RGB.shape[:2]
    cli("run", model, "photo.png", "--size", "20x12")
    np.testing.assert_array_equal(read("photo-out.png"), RGB.max(2))


@pytest.mark.parametrize("option", ["--size 10x6", "--shape x=1,3,6,10", "--dim h=6 --dim w=10"])
def test_a_filter_keeps_the_pictures_pixels_unless_it_is_given_a_size(cli, option):
    cli("run", write_identity("float[1,3,8,8]"), "photo.png")
    np.testing.assert_array_equal(read("photo-out.png"), RGB)
    cli("run", write_identity(), "photo.png", "-o", "out.npz", *option.split())
    expected = RGB.reshape(6, 2, 10, 2, 3).mean((1, 3)).transpose(2, 0, 1)[None] / 255
    np.testing.assert_allclose(np.load("out.npz")["y"], expected, atol=1e-5)


POOLED = """small = MaxPool<kernel_shape=[8,8], strides=[8,8]>(x)
    scales = Constant<value=float[4] {1,1,8,8}>() large = Resize(small,,scales)"""


def test_a_picture_is_padded_to_a_size_that_the_model_takes(cli):
    model = write_model("(float[1,3,h,w] x) => (float[1,3,h,w] y)", f"{POOLED} y = Mean(x, large)")
    assert "fed at 20x12, padded to 24x16" in cli("run", model, "photo.png")
    np.testing.assert_allclose(read("photo-out.png"), 255 * whole(model, RGB, 8), atol=0.51)


def test_a_model_that_gives_no_picture_gets_the_nearest_size_that_it_takes(cli):
    body = f"{POOLED} sum = Add(x, large) y = GlobalMaxPool(sum)"
    model = write_model("(float[1,3,h,w] x) => (float[1,3,1,1] y)", body)
    assert "fed at 32x32" in cli("run", model, "photo.png")
    assert "--tile needs an output" in cli("run", model, "photo.png", "--tile", "8", status=1)


@pytest.mark.parametrize("seed", [40, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6))])
def test_tiles_give_the_whole_result(cli, seed):
    (model, *geometry), picture = random_filter(seed), noise((83, 71))
    onnx.save(model, "model.onnx")
    Image.fromarray(picture).save("photo.png")
    assert " tiles of " in cli("run", "model.onnx", "photo.png", "--tile", "20", "-o", "out.npz")
    (found,) = np.load("out.npz").values()
    np.testing.assert_allclose(found[0].transpose(1, 2, 0), whole(model, picture, *geometry), atol=1e-4)


@pytest.mark.slow
def test_tiles_put_together_the_output_that_is_drawn_in_any_layout(cli):
    model = write_model(
        "(uint8[h,w,3] x) => (float[3] mean, int64[h,w] best)",
        "f = Cast<to=1>(x) mean = ReduceMean<axes=[0,1], keepdims=0>(f) best = ArgMax<axis=2, keepdims=0>(f)",
    )
    assert "--draw" in cli("run", model, "photo.png", "--tile", "6", "-o", "out.npz", status=1)
    cli("run", model, "photo.png", "--tile", "6", "--draw", "best", "-o", "out.npz")
    np.testing.assert_array_equal(np.load("out.npz")["best"], RGB.argmax(2))
    cli("run", model, "photo.png", "-o", "out.npz")
    for found, expected in zip(np.load("out.npz").values(), run_onnxruntime(model, {"x": RGB}), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_a_model_that_looks_at_the_whole_picture_is_refused_for_tiles(cli):
    body = "mean = GlobalAveragePool(x) y = Sub(x, mean)"
    model = write_model("(float[1,3,h,w] x) => (float[1,3,h,w] y)", body)
    report = cli("run", model, "photo.png", "--tile", "8", status=1)
    assert "GlobalAveragePool" in report and "Leave out --tile" in report and "--size" in report


@pytest.mark.slow
def test_a_picture_may_be_larger_than_a_texture(cli):
    strip = noise((17000, 2))
    Image.fromarray(strip).save("photo.png")
    for options in ("--tile 9000", "", "--size 64x2"):
        cli("run", write_identity(), "photo.png", *options.split())
        assert "size" in options or (read("photo-out.png") == strip).all()


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_alpha_is_kept(cli, channels):
    sprite = noise((20, 12), 4)
    sprite[..., :3] = sprite[..., :3] if channels > 1 else sprite[..., :1]
    Image.fromarray(sprite).save("photo.png")
    net = Net(channels=channels)
    onnx.save(net.model(net.resize(net.input, 2, "linear")), "model.onnx")
    assert "Warning" not in cli("run", "model.onnx", "photo.png")
    np.testing.assert_allclose(read("photo-out.png"), cv2.resize(sprite / 1, None, fx=2, fy=2), atol=1)
    assert "transparency is lost" in cli("run", "model.onnx", "photo.png", "-o", "out.jpg")


def test_depth_and_range_are_kept_where_the_file_can_hold_them(cli):
    model, deep = write_identity(), RGB.astype(np.uint16) * 251
    cv2.imwrite("deep.png", deep)
    cli("run", model, "deep.png")
    np.testing.assert_array_equal(cv2.imread("deep-out.png", cv2.IMREAD_UNCHANGED), deep)
    cv2.imwrite("sun.hdr", RGB.astype(np.float32) / 8)
    assert "Warning" not in cli("run", model, "sun.hdr")
    light = cv2.imread("sun.hdr", cv2.IMREAD_UNCHANGED)
    np.testing.assert_allclose(cv2.imread("sun-out.hdr", cv2.IMREAD_UNCHANGED), light, atol=1e-6)
    assert "clamped" in cli("run", model, "sun.hdr", "-o", "out.png")
    np.testing.assert_allclose(cv2.imread("out.png"), 255 * light.clip(0, 1), atol=0.51)
    assert "takes integers" in cli("run", write_identity("uint8[1,h,w,3]"), "sun.hdr")


@pytest.mark.slow
def test_a_luma_upscaler_of_a_fixed_size_takes_1080p(cli):
    picture, file = large_picture((1920, 1080)), "super_resolution_x3.onnx"
    Image.fromarray(picture).save("photo.png")
    assert " tiles of " in cli("run", shared_file(f"models/{file}"), "photo.png")
    assert abs(read("photo-out.png") - reference.filtered(file, picture)).max() <= 1


def test_pictures_as_people_save_them(cli):
    model = write_identity()
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save("turned.png", exif=exif)
    Image.fromarray(RGB).convert("RGBA").save("alpha é.PNG")
    Image.fromarray(RGB).quantize(256).save("palette.png")
    Image.fromarray(RGB).save("no suffix", format="bmp")
    cv2.imwrite("deep.png", RGB[..., ::-1].astype(np.uint16) * 257)
    for name in ("turned.png", "alpha é.PNG", "palette.png", "no suffix", "deep.png"):
        cli("run", model, name, "-o", "猫.PNG")
        np.testing.assert_array_equal(read("猫.PNG"), RGB, name)


def test_scores_are_summarised_and_no_picture_is_written(cli):
    model = write_model("(float[1,3,h,w] x) => (float[1,3,1,1] y)", "y = GlobalAveragePool(x)")
    report = cli("run", model, "photo.png", "-o", "out.png")
    assert (
        "y: float32, 1 x 3 x 1 x 1, values " + ", ".join(f"{v:.4g}" for v in RGB.mean((0, 1)) / 255) in report
    )
    assert "no file was written" in report
    assert not Path("out.png").exists()


def test_draw_picks_the_output(cli):
    model = write_model(
        "(float[1,3,h,w] x) => (float[1,3,h,w] y, float[1,3,h,w] z)", "y = Identity(x) z = Neg(x)"
    )
    for choice in ("z", "1"):
        cli("run", model, "photo.png", "--draw", choice, "--output-range", "-1,0")
        np.testing.assert_array_equal(read("photo-out.png"), 255 - RGB)


def test_a_video_is_run_frame_by_frame(cli):
    colours = [(0, 0, 0), (200, 40, 40), (40, 200, 40), (40, 40, 200)]
    writer = cv2.VideoWriter("clip.avi", cv2.VideoWriter.fourcc(*"MJPG"), 12, (32, 16))
    for colour in colours:
        writer.write(np.full((16, 32, 3), colour, np.uint8))
    writer.release()

    assert "4/4" in cli("run", ASSETS / "upscale_x2.onnx", "clip.avi")
    capture = cv2.VideoCapture("clip-out.mp4")
    assert capture.get(cv2.CAP_PROP_FPS) == 12
    for colour in colours:
        frame = capture.read()[1]
        assert frame.shape == (32, 64, 3)
        np.testing.assert_allclose(frame.mean((0, 1)), colour, atol=8)
    assert not capture.read()[0]

    cli("run", write_identity(), "clip.avi", "--frames", "2", "-o", "raw.npz")
    arrays = np.load("raw.npz")
    assert list(arrays) == ["0/y", "1/y"]
    np.testing.assert_allclose(arrays["1/y"].mean((0, 2, 3)) * 255, colours[1][::-1], atol=4)
    assert ".mp4" in cli("run", "model.onnx", "clip.avi", "-o", "out.png", status=1)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("missing.onnx photo.png", 1, "missing.onnx"),
        ("model.onnx missing.png", 2, "does not exist"),
        ("photo.png model.onnx", 1, "order of the arguments"),
        ("model.onnx empty.png", 1, "no picture or video"),
        ("model.onnx notes.txt", 1, "no picture or video"),
        ("model.onnx photo.png -o ./photo.png", 1, "would destroy an input"),
        ("model.onnx photo.png -o out.xyz", 1, "End it in .png"),
        ("model.onnx photo.png -o nowhere/out.png", 1, "no folder nowhere"),
        ("model.onnx photo.png --mean 1,2", 1, "--mean has 2 values"),
        ("model.onnx photo.png --std 0", 1, "--std cannot be 0"),
        ("model.onnx photo.png --range 1,1", 2, "must differ"),
        ("model.onnx photo.png --range 0,nan", 2, "like 0,255"),
        ("model.onnx photo.png --size 0x4", 2, "at least 1"),
        ("model.onnx photo.png --tile 0", 2, "side in pixels"),
        ("model.onnx photo.png --draw mask", 1, "Its outputs are 'y'"),
    ],
)
def test_mistakes_get_a_message(cli, arguments, status, message):
    write_identity()
    Path("empty.png").touch()
    Path("notes.txt").write_text("Some notes.\n" * 500)
    assert message in cli("run", *arguments.split(), status=status)
    np.testing.assert_array_equal(read("photo.png"), RGB)


def test_a_model_that_takes_no_picture_is_refused(cli):
    assert "'x' (1 x 784)" in cli("run", write_identity("float[1,784]"), "photo.png", status=1)


def test_names_from_a_model_reach_the_terminal_as_text(cli):
    model = onnx.load(write_identity())
    model.graph.output[0].name = model.graph.node[0].output[0] = "[red]\x1b]0;title\x07"
    onnx.save(model, "model.onnx")
    report = cli("run", "model.onnx", "photo.png")
    assert r"[red]\x1b]0;title\x07" in report
    assert "\x1b" not in report


@pytest.mark.parametrize(
    ("shape", "layout"),
    [
        ((1, 3, 96, 128), "nchw"),
        ((1, 48, 64, 21), "nhwc"),
        ((1, 48, 64), "chw"),
        ((1, 150, 12, 16), "nchw"),
        ((1, 85, 3, 4), None),
        ((1, 1000, 1, 1), None),
        ((1, 896, 16), None),
        ((0, 3, 48, 64), None),
        ((), None),
    ],
)
def test_which_outputs_are_pictures(shape, layout):
    assert output_layout(shape, PORT, (64, 48)) == layout


def paint(values):
    return Painter.of(values, "hwc", RGB, UNIT, None)(values, RGB, (20, 12), RGB.dtype).squeeze()


@pytest.mark.parametrize(("black", "white"), [(0, 1), (-1, 1), (0, 255)])
def test_the_output_range_is_guessed(black, white):
    np.testing.assert_array_equal(paint(black + RGB / 255 * (white - black)), RGB)


def test_masks_depth_and_classes_are_drawn():
    ramp = np.linspace(0, 1, 240).reshape(12, 20, 1)
    grey = ramp[..., 0] * 255
    np.testing.assert_allclose(paint(ramp), grey, atol=1)
    np.testing.assert_allclose(paint(500 + 300 * ramp), grey, atol=1)
    np.testing.assert_allclose(paint(np.dstack([1 - ramp, ramp])), grey, atol=1)
    np.testing.assert_allclose(
        paint(np.dstack([ramp, 5 * ramp])), 255 / (1 + np.exp(-4 * ramp[..., 0])), atol=1
    )
    classes = np.arange(240).reshape(12, 20) % 7
    colours = paint(np.eye(7)[classes] * 9)
    np.testing.assert_array_equal(colours, paint(classes[..., None]))
    assert len(np.unique(colours.reshape(-1, 3), axis=0)) == 7


def test_summary_names_the_best_labels_and_counts_nan():
    scores = np.array([[0.1, np.nan, 0.7]], np.float32)
    assert "1 not finite\n  largest: [2] cat 0.7, [0] ant 0.1" in summary("p", scores, ["ant", "bee", "cat"])


def test_a_real_classifier_reads_a_digit(cli):
    digit = np.zeros((112, 112), np.uint8)
    cv2.polylines(digit, [np.array([(30, 28), (84, 28), (50, 92)])], False, 255, 10)
    cv2.imwrite("seven.png", digit)
    assert "largest: [7]" in cli("run", shared_file("models/mnist.onnx"), "seven.png", "--range", "0,255")
