"""The verifier has the last word on each alarm, and its score is in the event."""

import pytest
from rig import DEMO, ROOT, ffmpeg
from rig.verifier import scaled_head

DETECTOR_ALONE = "verifier.enabled = false"


@pytest.fixture(scope="session")
def ignition(clip_folder):
    """Six seconds of the demo video, in which the bin catches fire at 1 s."""
    return ffmpeg(clip_folder / "ignition.mp4", "-ss 2 -i", DEMO, "-t 6 -g 15 -preset ultrafast")


def alarms(site, video, *settings):
    site.configure(*settings)
    return [e for e in site.scan("--config site.toml", video) if e["type"] == "alarm"]


def test_an_alarm_carries_the_score_or_null_and_the_verifier_adds_no_delay(site, ignition):
    (verified,), (alone,) = alarms(site, ignition), alarms(site, ignition, DETECTOR_ALONE)
    assert 0.9 < verified["verifier_score"] <= 1 and alone["verifier_score"] is None
    assert verified["offset_s"] <= alone["offset_s"]


@pytest.mark.parametrize("detector", ["", f"model.path = '{ROOT}/models/firewatch.onnx'"])
def test_a_score_under_min_verifier_score_raises_no_alarm(site, ignition, detector):
    scaled_head(site.folder / "head.onnx", 0.1)
    settings = detector, "verifier.head = 'head.onnx'"
    assert alarms(site, ignition, *settings) == []
    (alarm,) = alarms(site, ignition, *settings, "rules.fire.min_verifier_score = 0.05")
    assert 0.09 < alarm["verifier_score"] <= 0.1


def test_another_architecture_of_detector_is_verified(site, shared):
    fire = ffmpeg(
        site.folder / "a.mp4", "-i", shared / "clips/roadside_car_fire.mp4", "-t 4 -c copy"
    )
    found = alarms(site, fire, f"model.path = '{shared}/reference/yolov8n.onnx'")
    assert next(each for each in found if each["class"] == "fire")["verifier_score"] > 0.9


def test_unverified_confidence_applies_only_without_the_verifier(site, ignition):
    strict = "rules.fire.unverified_confidence = 0.99"
    assert len(alarms(site, ignition, strict)) == 1
    assert alarms(site, ignition, strict, DETECTOR_ALONE) == []


def test_a_look_alike_is_rejected_and_a_fire_that_starts_on_it_alarms(site, shared):
    """The look-alike is a yellow digit in a corner. The demo's flames cover the digit from 7 s."""
    flames = "[1]crop=100:137:350:100,scale=36:50,format=rgba,geq=r='r(X,Y)':g='g(X,Y)':b='b(X,Y)'"
    graph = (
        f"{flames}:a='255*gt(r(X,Y),190)',setpts=PTS+7/TB[flames];[0][flames]overlay=0:306"
        " -t 12 -g 30 -preset ultrafast"
    )
    inputs = "-i", shared / "footage/brick_corner_a_763.mp4", "-ss 6 -i", DEMO
    video = ffmpeg(site.folder / "digit.mp4", *inputs, "-filter_complex", graph)
    (false,), (true,) = alarms(site, video, DETECTOR_ALONE), alarms(site, video)
    assert false["offset_s"] < 7 < true["offset_s"] < 11
    for alarm in (false, true):
        left, _, right, bottom = alarm["box"]
        assert alarm["class"] == "fire" and left < 0.03 < right < 0.1 and bottom > 0.95
