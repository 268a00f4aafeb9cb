"""Zones: masks, slower rules and schedules."""

import time

import pytest
from rig import DEMO, ffmpeg
from rig.site import AROUND_THE_BIN, camera, rectangle, zone

MASK = "ignore = 'fire'"
WORKING_HOURS = zone("bin", AROUND_THE_BIN, MASK, "schedule = 'mon-fri 07:00-17:00'")


def fire_alarms(site, *arguments):
    events = site.scan("--config site.toml --camera a", *arguments)
    return [event for event in events if (event["type"], event.get("class")) == ("alarm", "fire")]


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        (zone("bin", rectangle(0.5, 0.6, 0.8, 0.9), MASK), "", [(6, None)]),
        (zone("bin", AROUND_THE_BIN, "rules.fire.persist = '5s'"), "", [(8, "bin")]),
        (WORKING_HOURS, "--at 2027-01-04T09:00", []),
        (WORKING_HOURS, "--at 2027-01-04T16:59:54", [(9, None)]),
    ],
    ids=["fire outgrows its mask", "longer persist", "in masked hours", "masked hours end"],
)
def test_a_zone_decides_the_second_of_the_alarm(site, table, options, expected):
    site.configure(camera("a", DEMO, table))
    alarms = fire_alarms(site, options, DEMO)
    assert [(int(alarm["offset_s"]), alarm["zone"]) for alarm in alarms] == expected


def test_the_daemon_reads_schedules_in_local_time(site, burning):
    hour_in_japan = time.gmtime().tm_hour + 9

    def masked_for_three_hours(name, start):
        schedule = f"schedule = '{start % 24:02}:00-{(start + 3) % 24:02}:00'"
        return camera(name, burning, zone("bin", AROUND_THE_BIN, MASK, schedule))

    daemon = site.daemon(
        masked_for_three_hours("now", hour_in_japan - 1),
        masked_for_three_hours("later", hour_in_japan + 2),
        env={"TZ": "JST-9"},
    )
    daemon.wait_for_exit(0)
    (alarm,) = daemon.log_lines("fire alarm")
    assert "id=later" in alarm


def test_a_flame_1_percent_wide_alarms_beside_a_masked_one_at_any_frame_rate(site):
    two_small_fires = (
        "-vf fps=5,scale=140:80,split[a][b];"
        "[a]pad=1920:1080:1500:700:0x504438[c];[c][b]overlay=1100:400"
    )
    far = ffmpeg(site.folder / "far.mp4", "-i", DEMO, two_small_fires, "-preset ultrafast")
    slowed = "-vf setpts=8*PTS,fps=0.6 -t 70 -preset ultrafast"
    slow = ffmpeg(site.folder / "slow.mp4", "-i", far, slowed)
    site.configure(camera("a", DEMO, zone("bin", rectangle(0.5, 0.3, 0.7, 0.5), MASK)))
    alarms = fire_alarms(site, far, slow)
    assert [alarm["camera"] for alarm in alarms] == ["far", "slow"]
    for alarm in alarms:
        left, top, right, bottom = alarm["box"]
        assert left > 0.815 and right < 0.84 and top > 0.65 and bottom < 0.71
