"""A face's blendshapes, matrix and mesh, on toy bundles and synthetic heads."""

import cv2
import numpy as np
import pytest

import tensel as ts
import tensel.functional as F
from tensel import vision
from tensel.vision._core.face_mesh import read_face_mesh
from tensel.vision._drawing import marks
from tensel.vision._stages.head_pose import HeadPose
from tests.vision import toy_bundles, toys
from tests.vision.loops import PATCH, shown
from tests.vision.toy_bundles import GEOMETRY, VERTICES, as_bytes, network

COMMAND = "tensel models get face-landmarks"


@pytest.fixture(scope="module")
def pose():
    return HeadPose(read_face_mesh(toy_bundles.geometry()))


def filmed(vertices, size):
    """Points and depths in pixels, through a camera that sees 63 degrees from top to bottom."""
    focal, away = size[1] / 2 / np.tan(np.radians(31.5)), -vertices[:, 2]
    points = vertices[:, :2] * (1, -1) * focal / away[:, None] + np.divide(size, 2)
    return points, (away - away.mean()) * focal / away.mean()


@pytest.mark.parametrize("size", [(640, 480), (360, 800), (1920, 400)])
@pytest.mark.parametrize("seed", range(4))
def test_the_matrix_is_the_move_that_the_head_made(pose, size, seed):
    random = np.random.default_rng(seed)
    turn = cv2.Rodrigues(random.uniform((-0.6, -0.8, -2), (0.6, 0.8, 2)))[0]
    move = random.uniform((-12, -12, -90), (12, 12, -45))
    matrix = pose.matrix(*filmed(VERTICES @ turn.T + move, size), size)
    np.testing.assert_allclose(matrix[:3, :3], turn, atol=0.01)
    np.testing.assert_allclose(matrix[:3, 3], move, atol=0.01 * -move[2])
    assert matrix[3].tolist() == [0, 0, 0, 1]


def test_only_weighted_points_count_and_a_flipped_head_is_still_a_turn(pose):
    points, depth = filmed(VERTICES + np.array([0, 0, -50]), (640, 480))
    moved = points + 40 * ~np.isin(np.arange(468), list(toy_bundles.WEIGHTS))[:, None]
    np.testing.assert_allclose(pose.matrix(moved, depth, (640, 480)), pose.matrix(points, depth, (640, 480)))
    assert np.linalg.det(pose.matrix(points, -depth, (640, 480))) > 0
    assert pose.matrix(np.full((468, 2), (320, 240)), depth * 0, (640, 480)) is None


@pytest.mark.parametrize("backend", ["gpu", "cpu"])
def test_each_face_gets_its_own_blendshapes_and_matrix(ctx, pose, backend):
    with vision.FaceLandmarks(
        ctx, toy_bundles.face(), blendshapes=True, max_results=3, backend=backend
    ) as task:
        faces = task(shown(ctx, PATCH, (48, 8, 52, 12)))
        assert task(shown(ctx)) == []
    assert len(faces) == 2
    for face in faces:
        assert len(face.blendshapes) == 52
        found = [face.blendshapes[name] for name in ("_neutral", "eyeBlinkLeft", "jawOpen", "noseSneerRight")]
        np.testing.assert_allclose(found, face.points[[0, 14, 66, 150], 0] / 64, atol=1e-5)
        np.testing.assert_allclose(face.matrix, pose.matrix(face.points, face.depth, (64, 64)))


def test_smoothing_steadies_blendshapes_by_their_own_change_and_the_matrix_with_the_points(ctx, pose):
    def two_results(smoothing):
        with vision.FaceLandmarks(ctx, toy_bundles.face(), blendshapes=True, smoothing=smoothing) as task:
            picture = shown(ctx, PATCH)
            first, second = task(picture)[0], task(picture, follow=True)[0]
            assert task(picture)[0].blendshapes == first.blendshapes
        return first, second

    (first, raw), (_, steady) = two_results(0), two_results(0.8)
    old, new, found = (np.array(list(face.blendshapes.values())) for face in (first, raw, steady))
    assert np.abs(old - new).max() > 1e-4
    np.testing.assert_allclose(found, new + (old - new) * 0.8 / (1 + ((old - new) / 0.2) ** 2), atol=1e-6)
    np.testing.assert_allclose(steady.matrix, pose.matrix(steady.points, steady.depth, (64, 64)))
    assert not np.array_equal(steady.matrix, raw.matrix)


def test_blendshapes_that_are_not_finite_are_neither_given_nor_remembered(ctx):
    model = network([(1, 146, 2)], lambda x: F.where(F.less(x[0, 0, 0], 30.5), np.inf, x[0, :52, 0] / 64))
    bundle = toy_bundles.face(**{"face_blendshapes.tflite": as_bytes(model)})
    with vision.FaceLandmarks(ctx, bundle, blendshapes=True, smoothing=0.9) as task:
        (spoilt,), (face,) = (task(shown(ctx, PATCH), follow=True) for _ in range(2))
    assert (spoilt.blendshapes, spoilt.id) == (None, face.id)
    assert face.blendshapes["_neutral"] == pytest.approx(30.75 / 64, abs=1e-4)


def test_the_mesh_is_the_bundles_and_an_overlay_draws_its_triangles(ctx):
    with vision.FaceLandmarks(ctx, toy_bundles.face()) as task:
        result, mesh = task(shown(ctx, PATCH)), task.mesh
    assert (result[0].mesh, result[0].blendshapes, result[0].matrix) == (mesh, None, None)
    np.testing.assert_array_equal(mesh.vertices, VERTICES)
    np.testing.assert_array_equal(mesh.triangles, toy_bundles.TRIANGLES)
    np.testing.assert_array_equal(mesh.texture_coordinates, toy_bundles.TEXTURE_COORDINATES)
    assert mesh.edges.tolist() == [[1, 2], [1, 33], [1, 263], [2, 263], [33, 263]]
    with pytest.raises(ValueError, match="read-only"):
        mesh.vertices[0] = 0
    expected = np.zeros((1024, 1024), np.uint8)
    corners = np.rint(result[0].points[toy_bundles.TRIANGLES] * 16).astype(np.int32)
    cv2.polylines(expected, list(corners), True, 255, 1)
    with vision.Overlay(ctx, ts.texture_from_image(ctx, np.zeros((1024, 1024, 4), np.uint8))) as overlay:
        overlay.mesh(result, color=(1, 1, 1), width=4)
        drawn = ts.image_from_texture(overlay.target)[..., 0] > 0
    assert drawn[expected > 0].all() and not drawn[cv2.dilate(expected, np.ones((9, 9))) == 0].any()


def test_an_overlay_draws_the_axes_of_the_head_and_names_the_strongest_blendshape(ctx, monkeypatch):
    texts, caption = [], marks.Caption
    monkeypatch.setattr(marks, "Caption", lambda text, *rest: texts.append(text) or caption(text, *rest))
    with vision.FaceLandmarks(ctx, toy_bundles.face(), blendshapes=True) as task:
        result = task(shown(ctx, PATCH))
    (face,) = result
    face.blendshapes["jawOpen"] = 0.99
    face.matrix[:3, :3] = [[0, 0, 2], [0, 2, 0], [-2, 0, 0]]  # it looks to the right of the picture
    with vision.Overlay(ctx, ts.texture_from_image(ctx, np.zeros((1024, 1024, 4), np.uint8))) as overlay:
        overlay.draw(result)
        drawn = ts.image_from_texture(overlay.target)
    x, y = np.rint(face.points[1] * 16).astype(int)
    assert [drawn[y - 20, x, :3].argmax(), drawn[y, x + 20, :3].argmax()] == [1, 2]
    assert texts == ["face: jawOpen 99%"]


def test_a_folders_bundle_is_taken_where_blendshapes_need_it(ctx, tmp_path):
    (tmp_path / "face.task").write_bytes(toy_bundles.face())
    toys.landmarks(468).save(tmp_path / "loose.tensel")
    with (
        vision.FaceLandmarks(ctx, tmp_path) as plain,
        vision.FaceLandmarks(ctx, tmp_path, blendshapes=True) as full,
    ):
        assert (plain.model_path.name, plain.mesh, full.model_path.name) == (
            "loose.tensel",
            None,
            "face.task",
        )


@pytest.mark.parametrize(
    "changes",
    [
        {"face_blendshapes.tflite": None},
        {"face_blendshapes.tflite": as_bytes(network([(1, 100, 2)], lambda x: x[0, :52, 0]))},
        {"face_blendshapes.tflite": as_bytes(network([(1, 146, 2)], lambda x: x[0, :50, 0]))},
        {"points.tflite": as_bytes(toys.landmarks(468))},
        {GEOMETRY: None},
        {GEOMETRY: b""},
        {GEOMETRY: toy_bundles.geometry()[:5000]},
        {GEOMETRY: toy_bundles.geometry(vertices=VERTICES[:400])},
        {GEOMETRY: toy_bundles.geometry(vertices=VERTICES * np.nan)},
        {GEOMETRY: toy_bundles.geometry(triangles=[0, 1, 468])},
        {GEOMETRY: toy_bundles.geometry(weights={500: 1})},
        {GEOMETRY: toy_bundles.geometry(weights={})},
    ],
)
def test_a_bundle_that_cannot_give_blendshapes_is_refused_with_the_command(ctx, changes):
    with pytest.raises(ts.ModelError, match=COMMAND):
        vision.FaceLandmarks(ctx, toy_bundles.face(**changes), blendshapes=True)


def test_blendshapes_need_a_bundle_and_a_face_that_is_not_flipped(ctx):
    with pytest.raises(ts.ModelError, match=COMMAND):
        vision.FaceLandmarks(ctx, toys.landmarks(478), detector=toys.blaze(), blendshapes=True)
    with pytest.raises(ts.InputError, match=r"Camera\(mirror=True\)"):
        vision.FaceLandmarks(
            ctx, toy_bundles.face(), blendshapes=True, transform=ts.TextureTransform(mirror=True)
        )
