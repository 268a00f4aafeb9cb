"""`firewatchd eval`."""

import json

import pytest
from rig import DEMO, ffmpeg
from rig.site import camera


@pytest.fixture
def poster(site):
    """The clips.json entry of a still picture of a fire, with sensor noise."""
    still = "-vf trim=start=9,loop=150:1,setpts=N/15/TB,noise=alls=6:allf=t -t 8 -preset ultrafast"
    ffmpeg(site.folder / "poster.mp4", "-i", DEMO, still)
    return {"file": "poster.mp4", "label": "none"}


def test_short_clips_are_repeated_and_each_mistake_is_named(site, poster):
    ffmpeg(site.folder / "brief.mp4", "-i", DEMO, "-ss 6 -t 2.6 -preset ultrafast")
    clips = [
        {"file": "brief.mp4", "label": "fire", "onset_s": 0},
        # The alarm comes at 6 s, before this onset, so it is false and the fire is missed.
        {"file": str(DEMO), "label": "fire", "onset_s": 9},
        poster,
        {"file": "lost.mp4", "label": "none"},
    ]
    # Some Windows editors start a file with a byte order mark.
    (site.folder / "clips.json").write_text(json.dumps(clips), encoding="utf-8-sig")
    result = site.run("eval --json clips.json", code=1)
    result.assert_printed("lost.mp4: ", "1 of 4")
    score = result.json_lines()[0]
    assert (score["caught"], score["quiet"], score["f1"]) == (1, 1, 0.5)
    assert (score["misses"], score["unreadable"]) == ([str(DEMO)], ["lost.mp4"])
    assert score["false_alarms"][0]["file"] == str(DEMO)


def test_each_false_alarm_in_a_recording_counts_towards_the_rate(site, quiet, burning):
    # The bin burns from 4 s to 9 s and from 22 s to 27 s, in a recording of 36 s.
    twice = "[0][1]overlay=enable='between(t,4,9)+between(t,22,27)' -t 36 -r 5 -g 10"
    inputs = "-stream_loop 5 -i", quiet, "-stream_loop 5 -i", burning
    ffmpeg(site.folder / "twice.mp4", *inputs, "-filter_complex", twice, "-preset ultrafast")
    (site.folder / "clips.json").write_text(json.dumps([{"file": "twice.mp4", "label": "none"}]))
    site.configure("rules.fire.clear_after = '2s'")
    (score,) = site.run("eval --json --config site.toml clips.json").json_lines()
    offsets = [alarm["offset_s"] for alarm in score["false_alarms"]]
    assert offsets == pytest.approx([7, 25], abs=1.5)
    # The exact 95% interval for a Poisson count of 2 runs from 0.2422 to 7.2247.
    assert score["false_alarm_rate"] == {
        "alarms": 2,
        "camera_hours": pytest.approx(0.01, rel=0.02),
        "per_camera_hour": pytest.approx(200, rel=0.02),
        "interval_95": pytest.approx([24.22, 722.47], rel=0.02),
    }


def test_the_camera_option_applies_that_cameras_rules(site, poster):
    (site.folder / "clips.json").write_text(json.dumps([poster]))
    site.configure(camera("a", "a.mp4", "rules.fire.min_change = 0"))
    site.run("eval --config site.toml --camera a clips.json").assert_printed(
        "Fires caught    0 of 0",
        "false alarm     poster.mp4 (fire at 3.0 s)",
        "a camera-hour (95% interval",
    )


def test_a_list_that_is_not_json_is_explained(site):
    site.configure()
    site.run("eval site.toml", code=1).assert_printed("site.toml", "line 1", "JSON list")
