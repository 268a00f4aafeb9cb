"""Installers test a camera with a short video of a fire on a loop, which must alarm every time."""

import pytest
from rig import DEMO, ffmpeg, until
from rig.scripted_camera import ENCODING, CameraServer, ScriptedCamera, load_frames
from rig.site import camera

RESETS = 3


@pytest.fixture
def table_fire(site, shared):
    clip = shared / "clips/table_fire_beside_torch.mp4"
    return ffmpeg(site.folder / "loop.mp4", "-i", clip, ENCODING)


@pytest.fixture
def table_fire_on_a_screen(site, table_fire, quiet):
    screen = "[0]scale=200:150,pad=212:162:6:6[screen];[1][screen]overlay=60:60:shortest=1"
    inputs = "-i", table_fire, "-stream_loop 1 -i", quiet
    return ffmpeg(site.folder / "screen.mp4", *inputs, "-filter_complex", screen, ENCODING)


@pytest.fixture
def same_in_every_keyframe(site):
    """The loop is exactly as long as the keyframe interval."""
    clip = ffmpeg(site.folder / "loop.mp4", "-ss 8 -i", DEMO, "-t 2", ENCODING)
    assert [frame.is_keyframe for frame in load_frames(clip)] == [True] + [False] * 49
    return clip


@pytest.mark.parametrize(
    "video", ["table_fire", "table_fire_on_a_screen", "same_in_every_keyframe"]
)
def test_a_dozing_camera_alarms_again_after_each_reset(site, broker, subscriber, request, video):
    dock = ScriptedCamera(load_frames(request.getfixturevalue(video)))
    daemon = site.daemon(broker.table, camera("a", CameraServer([dock]).url(0)))

    def fire_events(kind):
        return [event for event in subscriber.events(type=kind) if event["class"] == "fire"]

    for resets in range(RESETS + 1):
        until(
            lambda resets=resets: len(fire_events("alarm")) > resets,
            lambda resets=resets: f"no alarm after {resets} reset(s):\n{daemon.log()}",
            timeout_s=45,
        )
        assert len(fire_events("cleared")) == resets
        subscriber.command("a", action="reset")
    assert len({event["incident"] for event in fire_events("alarm")}) == RESETS + 1
