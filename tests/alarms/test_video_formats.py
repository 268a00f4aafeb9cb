"""One fire gives the same alarm, whatever its codec, container, size and rotation."""

import shutil
from pathlib import Path

import cv2
import pytest
from rig import DEMO, ffmpeg
from rig.site import camera

X264 = "-preset ultrafast -crf 16"
X265 = f"-c:v libx265 -x265-params log-level=none {X264}"
TO_BT709 = "in_color_matrix=bt601:out_color_matrix=bt709 -colorspace bt709"
VARIANTS = {
    "h265.mp4": X265,
    "mjpeg.avi": "-c:v mjpeg -q:v 3",
    "vp9.webm": "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -b:v 3M",
    "10-bit.mkv": f"{X265} -pix_fmt yuv420p10le",
    "full-range.mp4": f"{X264} -pix_fmt yuvj420p",
    "854.mp4": f"{X264} -vf scale=854:480",
    "h265.ts": X265,
    "1080p.ts": f"{X264} -vf scale=1920:1080:{TO_BT709}",
    "anamorphic.mp4": f"{X264} -vf scale=320:ih",
    "2-fps.mp4": f"{X264} -vf fps=2",
    "audio-first.mkv": "-f lavfi -i sine=d=12 -map 1 -map 0:v -c:v copy -c:a aac",
    "one-keyframe.mp4": f"{X264} -g 9999",
    "raw.h264": "-c copy",
    "portrait.mp4": f"{X264} -vf pad=iw:iw*16/9:0:(oh-ih)/2:gray",
}
"""Each file's name, and the ffmpeg options that make the file from the original."""
AWKWARD_NAME = "a fire ! 火灾 #1 100%.mp4"
FIRST_KEYFRAME_ANALYSED = "at 0.00ns, Keyframes"
"""Part of the debug line that is logged when a dozing camera analyses a file's first frame."""


@pytest.fixture(params=["demo", "real fire"])
def source(request):
    if request.param == "demo":
        return DEMO
    return request.getfixturevalue("shared") / "clips/roadside_car_fire.mp4"


def test_every_format_gives_the_alarm_that_the_original_gives(site, source):
    original = ffmpeg(site.folder / "original.mp4", "-i", source, "-t 8 -c copy")
    shutil.copy(original, site.folder / AWKWARD_NAME)
    for name, options in VARIANTS.items():
        ffmpeg(site.folder / name, "-i", original, options)
    sideways = ffmpeg(site.folder / "sideways.mp4", "-i", original, X264, "-vf transpose=clock")
    ffmpeg(site.folder / "rotation-tag.mp4", "-i", sideways, "-c copy -metadata:s:v rotate=90")
    files = ["original.mp4", "rotation-tag.mp4", AWKWARD_NAME, *VARIANTS]

    result = site.run("scan --json", *map(Path, files), env={"RUST_LOG": "firewatchd=debug"})
    # Dozing works only if a keyframe decodes without the frames that follow it.
    assert result.stderr.count(FIRST_KEYFRAME_ANALYSED) == len(files)
    site.configure(camera("a", sideways, "rotate = 270"))
    events = result.json_lines() + site.scan("--config site.toml --camera a sideways.mp4")

    def only_alarm(file):
        wanted = {"file": file, "type": "alarm", "class": "fire"}
        alarms = [event for event in events if wanted.items() <= event.items()]
        assert len(alarms) == 1, file
        return alarms[0]

    expected = only_alarm("original.mp4")
    for file in [*files, "sideways.mp4"]:
        alarm, box = only_alarm(file), list(expected["box"])
        if file == "portrait.mp4":
            # The model sees this fire at little over half the size, and is less sure of it.
            max_delay_s, max_shift = 2.0, 0.15
            height = cv2.VideoCapture(str(original)).get(cv2.CAP_PROP_FRAME_HEIGHT)
            box[1::2] = [0.5 + (y - 0.5) * height / (640 * 16 / 9) for y in box[1::2]]
        else:
            max_delay_s, max_shift = 0.7, 0.08
            assert alarm["severity"] == expected["severity"], file
        assert abs(alarm["offset_s"] - expected["offset_s"]) <= max_delay_s, file
        assert alarm["box"] == pytest.approx(box, abs=max_shift), file
