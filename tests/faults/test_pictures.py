"""A camera that can't see says so, and one that can stays quiet."""

import json

import pytest
from rig import DEMO, ffmpeg
from rig.site import camera, scan

STILL = "trim=end_frame=1,loop=-1:1,setpts=N/5/TB"
GRAIN = "noise=alls=5:allf=t"
CLOCK = r"drawtext=text='%{pts\:hms}':x=8:y=8:fontsize=16:fontcolor=white:box=1:boxcolor=black"
SPOILT = {
    "frozen": "null",
    "covered": f"lutyuv=y=110+val/60:u=128:v=128,{GRAIN}",
    "blurred": f"gblur=sigma=8,{GRAIN}",
    "moved": f"rotate=0.3,crop=iw/2:ih/2,scale=640:360,{GRAIN}",
    "too_dark": f"lutyuv=y=16+val/30:u=128:v=128,{GRAIN}",
}
INFRARED = f"hue=s=0,eq=gamma=1.4:contrast=0.7,vignette=PI/3,gblur=sigma=0.8,{GRAIN}"
CANNOT_SEE = {"night_lightning.mp4"}
"""It is black but for the flashes."""


def film(folder, picture, spoilt, coding="-crf 25"):
    """15 s of the picture, 65 s spoilt and 15 s as it was, with a clock running throughout."""
    parts = [(GRAIN, 15), (spoilt, 65), (GRAIN, 15)]
    graph = f"scale=640:360,{STILL},split=3[0s][1s][2s];"
    graph += "".join(
        f"[{n}s]trim=duration={s},{f},setsar=1[{n}t];" for n, (f, s) in enumerate(parts)
    )
    graph += f"[0t][1t][2t]concat=3,{CLOCK}"
    words = f"-filter_complex {graph} -r 5 -g 10 -preset superfast {coding}"
    return ffmpeg(folder / "film.mp4", "-i", picture, words)


def faults(*files):
    return [event for event in scan(*files) if "reason" in event]


@pytest.mark.parametrize("reason", SPOILT)
def test_a_spoilt_picture_is_one_fault_within_a_minute(tmp_path, shared, reason):
    raised, restored = faults(film(tmp_path, shared / "clips/lab_red_bag_2.mp4", SPOILT[reason]))
    print(f"{reason} after {raised['offset_s'] - 15:.0f} s")
    assert [raised["reason"], restored["reason"], restored["type"]] == [reason, reason, "restored"]
    assert 15 < raised["offset_s"] < 75 and restored["offset_s"] > 80


@pytest.mark.parametrize(
    ("spoilt", "coding"),
    [
        (INFRARED, "-crf 25"),
        (GRAIN, "-b:v 20k -maxrate 20k -bufsize 40k"),
        (GRAIN, "-crf 36 -g 150"),
    ],
    ids=["infrared", "low bit rate", "smart codec"],
)
def test_a_still_room_is_no_fault(tmp_path, shared, spoilt, coding):
    assert faults(film(tmp_path, shared / "clips/lab_red_bag_2.mp4", spoilt, coding)) == []


def test_with_rare_keyframes_a_freeze_is_seen_in_time_and_a_looped_clip_is_none(tmp_path, shared):
    room = shared / "clips/office_walking.mp4"
    assert faults(film(tmp_path, room, "null", "-crf 25 -g 50"))[0]["offset_s"] < 75
    once = ffmpeg(tmp_path / "once.mp4", "-i", room, "-r 5 -preset ultrafast")
    assert faults(ffmpeg(tmp_path / "loop.mp4", "-stream_loop 9 -i", once, "-c copy")) == []


def test_fixed_cameras_raise_no_fault_in_three_minutes(tmp_path, shared, long):
    listed = json.loads((shared / "clips/clips.json").read_text())
    names = [clip["file"] for clip in listed if clip["label"] == "none" and clip["fixed_camera"]]
    names = names if long else ["corridor_ir_lights_out.mp4", "yellow_crossing.mp4"]
    looped = [
        ffmpeg(tmp_path / name, "-stream_loop -1 -i", shared / "clips" / name, "-t 180 -c copy")
        for name in names
    ]
    found = [(f"{event['camera']}.mp4", event["reason"]) for event in faults(*looped)]
    print(f"{len(names)} clips: {found}")
    assert {name for name, _ in found} <= CANNOT_SEE


def test_a_picture_over_the_limit_is_refused(site):
    ffmpeg(site.folder / "huge.mp4", "-i", DEMO, "-frames:v 1 -s 8400x4400 -preset ultrafast")
    daemon = site.daemon(camera("a", "huge.mp4"))
    assert daemon.wait(60) == 1
    assert "36 megapixels" in daemon.log() and "fault: no_video" in daemon.log()
