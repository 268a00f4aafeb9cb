"""Picture faults: frozen, covered, blurred, moved and too dark. A usable picture raises none."""

import json

import pytest
from rig import DEMO, ffmpeg
from rig.site import camera

STILL = "trim=end_frame=1,loop=-1:1,setpts=N/5/TB"
NOISE = "noise=alls=5:allf=t"
CLOCK = r"drawtext=text='%{pts\:hms}':x=8:y=8:fontsize=16:fontcolor=white:box=1:boxcolor=black"
FAULT_FILTERS = {
    "frozen": "null",
    "covered": f"lutyuv=y=110+val/60:u=128:v=128,{NOISE}",
    "blurred": f"gblur=sigma=8,{NOISE}",
    "moved": f"rotate=0.3,crop=iw/2:ih/2,scale=640:360,{NOISE}",
    "too_dark": f"lutyuv=y=16+val/30:u=128:v=128,{NOISE}",
}
INFRARED = f"hue=s=0,eq=gamma=1.4:contrast=0.7,vignette=PI/3,gblur=sigma=0.8,{NOISE}"
UNUSABLE_CLIPS = {"night_lightning.mp4"}
"""A fault is right for this clip, which is black except for the flashes."""


def altered_video(folder, picture, alteration, encoding="-crf 25"):
    """A still of `picture` with a running clock: 15 s normal, 65 s altered, and 15 s normal."""
    parts = [(NOISE, 15), (alteration, 65), (NOISE, 15)]
    graph = f"scale=640:360,{STILL},split=3[0s][1s][2s];"
    graph += "".join(
        f"[{n}s]trim=duration={s},{f},setsar=1[{n}t];" for n, (f, s) in enumerate(parts)
    )
    graph += f"[0t][1t][2t]concat=3,{CLOCK}"
    options = f"-filter_complex {graph} -r 5 -g 10 -preset superfast {encoding}"
    return ffmpeg(folder / "altered.mp4", "-i", picture, options)


def faults(site, *files):
    return [event for event in site.scan(*files) if "reason" in event]


@pytest.mark.parametrize("reason", FAULT_FILTERS)
def test_a_bad_picture_is_one_fault_within_a_minute(site, shared, reason):
    raised, restored = faults(
        site, altered_video(site.folder, shared / "clips/lab_red_bag_2.mp4", FAULT_FILTERS[reason])
    )
    print(f"{reason} after {raised['offset_s'] - 15:.0f} s")
    assert [raised["reason"], restored["reason"], restored["type"]] == [reason, reason, "restored"]
    assert 15 < raised["offset_s"] < 75 and restored["offset_s"] > 80


@pytest.mark.parametrize(
    ("alteration", "encoding"),
    [
        (INFRARED, "-crf 25"),
        (NOISE, "-b:v 20k -maxrate 20k -bufsize 40k"),
        (NOISE, "-crf 36 -g 150"),
    ],
    ids=["infrared", "low bit rate", "smart codec"],
)
def test_a_still_room_is_no_fault(site, shared, alteration, encoding):
    assert (
        faults(
            site,
            altered_video(site.folder, shared / "clips/lab_red_bag_2.mp4", alteration, encoding),
        )
        == []
    )


@pytest.mark.parametrize(
    ("alteration", "expected"),
    [("null", ["fault", "restored"]), ("noise=alls=2:allf=t", [])],
    ids=["frozen", "faint noise"],
)
def test_at_a_fixed_bit_rate_a_freeze_is_told_from_a_still_room(site, alteration, expected):
    encoding = "-b:v 400k -maxrate 400k -bufsize 400k -threads 1"
    events = faults(site, altered_video(site.folder, DEMO, alteration, encoding))
    assert [(event["type"], event["reason"]) for event in events] == [
        (kind, "frozen") for kind in expected
    ]
    assert all(15 < event["offset_s"] < 75 for event in events[:1])


def test_with_rare_keyframes_a_freeze_is_seen_in_time_and_a_looped_clip_is_no_fault(site, shared):
    room = shared / "clips/office_walking.mp4"
    assert (
        faults(site, altered_video(site.folder, room, "null", "-crf 25 -g 50"))[0]["offset_s"] < 75
    )
    once = ffmpeg(site.folder / "once.mp4", "-i", room, "-r 5 -preset ultrafast")
    assert (
        faults(site, ffmpeg(site.folder / "loop.mp4", "-stream_loop 9 -i", once, "-c copy")) == []
    )


def test_fixed_cameras_raise_no_fault_in_three_minutes(site, shared, long):
    listed = json.loads((shared / "clips/clips.json").read_text())
    names = [clip["file"] for clip in listed if clip["label"] == "none" and clip["fixed_camera"]]
    names = names if long else ["corridor_ir_lights_out.mp4", "yellow_crossing.mp4"]
    looped = [
        ffmpeg(site.folder / name, "-stream_loop -1 -i", shared / "clips" / name, "-t 180 -c copy")
        for name in names
    ]
    found = [(f"{event['camera']}.mp4", event["reason"]) for event in faults(site, *looped)]
    print(f"{len(names)} clips: {found}")
    assert {name for name, _ in found} <= UNUSABLE_CLIPS


def test_a_picture_over_the_limit_is_refused(site):
    ffmpeg(site.folder / "huge.mp4", "-i", DEMO, "-frames:v 1 -s 8400x4400 -preset ultrafast")
    daemon = site.daemon(camera("a", "huge.mp4"))
    log = daemon.wait_for_exit(1)
    assert "36 megapixels" in log and "fault: no_video" in log
