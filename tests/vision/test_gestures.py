"""A hand's gesture and side, on toy bundles."""

import numpy as np
import pytest

import tensel as ts
import tensel.functional as F
from tensel import vision
from tensel.vision._drawing import marks
from tests.vision import toy_bundles, toys
from tests.vision.loops import PATCH, shown
from tests.vision.toy_bundles import as_bytes, classifier, network

FIST, NOTHING = {"None": 0.2, "Closed_Fist": 0.8}, {"None": 0.7, "Closed_Fist": 0.3}


@pytest.mark.parametrize(
    ("canned", "custom", "expected"),
    [
        (FIST, None, ("Closed_Fist", 0.8)),
        (NOTHING, None, (None, 0.7)),
        (FIST, {"none": 0.3, "rock": 0.6, "paper": 0.1}, ("rock", 0.6)),
        (FIST, {"none": 0.6, "rock": 0.3, "paper": 0.1}, ("Closed_Fist", 0.8)),
        (FIST, {"None": 0.3, "rock": 0.4, "paper": 0.3}, ("Closed_Fist", 0.8)),
        (NOTHING, {"None": 0.3, "rock": 0.4, "paper": 0.3}, (None, 0.7)),
    ],
)
def test_a_custom_gesture_that_passes_its_threshold_comes_before_a_canned_one(ctx, canned, custom, expected):
    bundle = toy_bundles.hands(classifier(canned), custom and classifier(custom, score_threshold=0.5))
    with vision.HandLandmarks(ctx, bundle) as task:
        (hand,) = task(shown(ctx, PATCH))
    assert (hand.gesture, hand.gesture_score) == pytest.approx(expected)


@pytest.mark.parametrize("backend", ["gpu", "cpu"])
def test_the_embedder_gets_each_hands_points_from_its_wrist(ctx, backend):
    tip = as_bytes(network([(1, 63)], lambda x: F.abs(x[:, 24:25]) + 0.01), names=["Tip"])
    with vision.HandLandmarks(ctx, toy_bundles.hands(tip), backend=backend) as task:
        hands = task(shown(ctx, PATCH, (48, 8, 52, 12)))
    assert len(hands) == 2
    for hand in hands:
        reach = abs(hand.points[8, 0] - hand.points[0, 0]) / np.ptp(hand.points, axis=0).max()
        assert (hand.gesture, hand.gesture_score) == ("Tip", pytest.approx(reach + 0.01, abs=1e-4))


def test_scores_that_are_not_finite_give_no_gesture(ctx):
    with vision.HandLandmarks(ctx, toy_bundles.hands(classifier({"None": 0, "Fist": np.inf}))) as task:
        (hand,) = task(shown(ctx, PATCH))
    assert (hand.gesture, hand.gesture_score) == (None, None)


@pytest.mark.parametrize(
    ("bundle", "cause"),
    [
        (toy_bundles.hands(None), "no custom_gesture_classifier.tflite or canned"),
        (toy_bundles.hands(classifier(FIST, names=["None"])), "2 classes, and its metadata names 1"),
        (toy_bundles.hands(as_bytes(network([(1, 8)], F.relu))), r"takes \(1, 8\)"),
    ],
    ids=["no classifier", "too few names", "another width"],
)
def test_a_gesture_bundle_of_another_form_is_refused(ctx, bundle, cause):
    with pytest.raises(ts.ModelError, match=cause):
        vision.HandLandmarks(ctx, bundle)


@pytest.mark.parametrize("scores", [FIST, NOTHING])
def test_an_overlay_names_the_gesture(ctx, monkeypatch, scores):
    texts, caption = [], marks.Caption
    monkeypatch.setattr(marks, "Caption", lambda text, *rest: texts.append(text) or caption(text, *rest))
    bundle = toy_bundles.hands(classifier(scores))
    with vision.HandLandmarks(ctx, bundle) as task, vision.Overlay(ctx, shown(ctx)) as overlay:
        overlay.draw(task(shown(ctx, PATCH)))
    assert texts == ["right hand: Closed_Fist 80%"] * (scores is FIST)


@pytest.mark.parametrize(
    ("seen", "sides", "ids"),
    [
        ("RRLRLLRRL", "RRRRRRRRR", "000000000"),
        ("LRLLRL", "LLLLLL", "000000"),
        ("RRRRRRRRLLLLLLL", "RRRRRRRRRRRRRLL", "000000000000011"),
        ("LRRRR", "LLLRR", "00011"),
    ],
)
def test_an_id_keeps_its_side_and_a_refuted_one_is_replaced(ctx, seen, sides, ids):
    def picture(side):
        return ts.texture_from_image(ctx, np.full((64, 64, 3), (255, 0, 255 * (side == "L")), np.uint8))

    start = toys.scene((64, 64), PATCH)
    start[24:28, 24:28, 2] = 255 * (seen[0] == "L")
    with vision.HandLandmarks(ctx, toy_bundles.hand_model(), detector=toys.palm(), max_results=1) as task:
        hands = task(ts.texture_from_image(ctx, start))
        hands += [task(picture(side), follow=True)[0] for side in seen[1:]]
        assert task(shown(ctx, PATCH))[0].handedness == "right"
    assert "".join(hand.handedness[0].upper() for hand in hands) == sides
    assert "".join(str(hand.id) for hand in hands) == ids
