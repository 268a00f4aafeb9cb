"""`firewatchd scan`, on good and bad files."""

import os
from pathlib import Path

import cv2
from rig import DEMO, ffmpeg
from rig.site import AROUND_THE_BIN, camera, zone
from rig.verifier import scaled_head


def test_alarms_are_timed_by_the_video_and_each_file_starts_afresh(site, brief_fire):
    (alarm,) = site.scan(brief_fire, brief_fire, DEMO)
    assert (alarm["camera"], alarm["file"]) == ("demo", str(DEMO))
    assert 6 <= alarm["offset_s"] < 6.7
    site.run("scan", brief_fire, DEMO).assert_printed(
        "0:00:06.", "fire alarm", "brief.mp4  no alarm", "1 of 2 file(s) raised"
    )


def truncated_demo(file, options):
    whole = ffmpeg(file, "-i", DEMO, options).read_bytes()
    file.write_bytes(whole[: len(whole) * 2 // 3])


def test_each_bad_file_is_named_with_its_cause_and_the_rest_are_scanned(site):
    (site.folder / "empty.mp4").touch()
    (site.folder / "text.mp4").write_text("not a video\n" * 99)
    ffmpeg(site.folder / "audio.mp4", "-f lavfi -i sine=d=1")
    ffmpeg(site.folder / "a.gif", "-i", DEMO, "-t 0.5")
    truncated_demo(site.folder / "no-index.mp4", "-c copy")
    truncated_demo(site.folder / "cut.mp4", "-c copy -movflags faststart")
    truncated_demo(site.folder / "cut.mkv", "-c copy")
    causes = {
        "empty.mp4": "is empty",
        "text.mp4": "not a video",
        "audio.mp4": "no video",
        "no-index.mp4": "truncated",
        "cut.mp4": "truncated",
        "cut.mkv": "truncated",
        "missing.mp4": "No such file",
        "a.gif": "remux",
    }
    url = f"rtsp://a:hunter2@127.0.0.1:{site.reserve_port()}/"
    result = site.run("scan --json", url, *causes, code=1)
    result.assert_printed("9 of 9")
    for file, cause in causes.items():
        lines = [line for line in result.stderr.splitlines() if f"{file}: " in line]
        assert any(cause in line for line in lines), f"{file}:\n{result.stderr}"
    # The fire that comes before the cut still raises its alarm.
    assert [event["file"] for event in result.json_lines()] == ["cut.mp4", "cut.mkv"]


def test_an_mp4_with_no_index_is_always_called_truncated(site):
    truncated_demo(site.folder / "no-index.mp4", "-c copy")
    # A race inside GStreamer decides which error such a file gives, so the test repeats it.
    assert site.run("scan", "no-index.mp4 " * 20, code=1).stderr.count("truncated") == 20


def test_a_long_sound_track_and_a_name_that_is_not_utf8_are_accepted(site):
    name = Path(os.fsdecode(b"caf\xe9.mp4"))
    ffmpeg(site.folder / name, "-t 1 -i", DEMO, "-f lavfi -i sine=d=4 -c:v copy")
    site.run("scan", name).assert_printed("no alarm")


def annotated_frame(site, second):
    file = site.folder / "frame.png"
    ffmpeg(file, "-i", site.folder / "out.mp4", f"-ss {second} -frames:v 1")
    return cv2.imread(str(file), cv2.IMREAD_COLOR_RGB)


def red_pixels_in_caption(frame):
    caption = frame[:18, :200]
    return ((caption[..., 0] > 150) & (caption[..., 1] < 110)).sum()


def test_annotate_draws_a_rejected_track_in_violet(site, burning):
    def violet_pixels(frame):
        return (abs(frame.astype(int) - (200, 120, 255)).max(2) < 40).sum()

    scaled_head(site.folder / "head.onnx", 0.1)
    site.configure("verifier.head = 'head.onnx'")
    ffmpeg(site.folder / "in.mp4", "-i", burning, "-t 4 -c copy")
    site.run("scan --config site.toml --annotate out.mp4 in.mp4").assert_printed("no alarm")
    unchecked, rejected = annotated_frame(site, 0.6), annotated_frame(site, 3.6)
    assert violet_pixels(unchecked) == 0 and violet_pixels(rejected) > 1000
    assert red_pixels_in_caption(rejected) == 0


def test_annotate_draws_the_zone_and_the_alarm(site):
    site.configure(camera("a", DEMO, zone("bin", AROUND_THE_BIN)))
    ffmpeg(site.folder / "in.mp4", "-i", DEMO, "-t 8 -c copy")
    ffmpeg(site.folder / "short.mp4", "-i", DEMO, "-t 1 -c copy")
    # The second run replaces the first run's output, which is allowed.
    site.run("scan --annotate out.mp4 short.mp4")
    result = site.run("scan --config site.toml --camera a --annotate out.mp4 in.mp4")
    result.assert_printed("in zone bin")

    before_the_fire, in_alarm = annotated_frame(site, 1), annotated_frame(site, 7)
    assert before_the_fire.shape == (720, 1280, 3)
    red, _, blue = before_the_fire[360, 511]
    assert red < 130 and blue > 190, "the zone's left edge is not blue"
    assert red_pixels_in_caption(before_the_fire) == 0
    assert red_pixels_in_caption(in_alarm) > 100


def test_annotate_never_replaces_a_recording_and_explains_other_mistakes(site):
    recording = ffmpeg(site.folder / "in.mp4", "-i", DEMO, "-t 8 -c copy")
    ffmpeg(site.folder / "short.mp4", "-i", DEMO, "-t 1 -c copy")
    original = recording.read_bytes()
    for arguments, message in [
        ("in.mp4 short.mp4", "in.mp4 exists"),
        ("no/out.mp4 in.mp4", "cannot write no/out.mp4"),
        ("out.mp4 in.mp4 in.mp4", "one video"),
    ]:
        site.run("scan --annotate", arguments, code=1).assert_printed(message)
    assert recording.read_bytes() == original
