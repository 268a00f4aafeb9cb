"""An alarm clears only when its place is plainly in view, and calm."""

import pytest
from rig import DEMO, ffmpeg

CHANGE_S = 5
"""When the scene changes. Every alarm comes before this time."""
AFTER_THE_ALARM = f"enable='gte(t,{CHANGE_S})'"


def haze(contrast_lost):
    """A grey veil that thickens for two seconds, to take this share of the contrast."""
    return (
        f"color=0xa0a0a0:640x360:5,format=yuva420p,lut=a={round(255 * contrast_lost)},"
        f"fade=in:st={CHANGE_S}:d=2:alpha=1[veil];[fire][veil]overlay"
    )


def event_types(site, change, *inputs):
    """The type of each fire event, after the filter graph `change` is applied to `inputs`."""
    graph = f"{change},noise=alls=3:allf=t -t 13 -r 5 -g 10 -preset ultrafast"
    video = ffmpeg(site.folder / "scene.mp4", *inputs, "-filter_complex", graph)
    site.configure("rules.fire.clear_after = '2s'")
    events = site.scan("--config site.toml", video)
    return [e["type"] for e in events if e.get("class") == "fire" and e["type"] != "escalated"]


def in_the_yard(site, quiet, cover, position="0:0"):
    """The event types when the yard without a fire, filtered by `cover`, is laid over the fire."""
    # The demo's last five seconds play twice, so that the fire burns to the end.
    fire = "[0]trim=start=2,setpts=PTS-STARTPTS,fps=5,loop=1:25:25,setpts=N/5/TB[fire]"
    change = f"{fire};[1]{cover}[cover];[fire][cover]overlay={position}:{AFTER_THE_ALARM}"
    return event_types(site, change, "-i", DEMO, "-stream_loop 2 -i", quiet)


def test_an_alarm_clears_when_the_fire_goes_out_in_plain_view(site, quiet):
    assert in_the_yard(site, quiet, "null") == ["alarm", "cleared"]


# The yard's blue shutter serves as the side of a van. Each cover hides the bin and all its flames.
COVERS = {
    "parked-wide": ("crop=190:175:50:60,scale=200:280", "300:50"),
    "parked-close": ("crop=170:160:60:68,scale=150:260", "325:50"),
    "replaced": ("hflip,vflip", "0:0"),
}


@pytest.mark.parametrize("cover", COVERS)
def test_an_alarm_stays_while_something_else_is_in_its_place(site, quiet, cover):
    assert in_the_yard(site, quiet, *COVERS[cover]) == ["alarm"]


VEILS = {
    "haze-85": ("van_fire_roadside", haze(0.85)),
    "haze-88": ("roadside_car_fire", haze(0.88)),
    "haze-92": ("van_fire_roadside", haze(0.92)),
    "monochrome": ("controlled_burn_crew", f"[fire]hue=s=0:{AFTER_THE_ALARM}"),
}


@pytest.mark.parametrize("veil", VEILS)
def test_an_alarm_stays_while_a_real_fire_is_hard_to_see(site, shared, veil):
    clip, change = VEILS[veil]
    inputs = "-stream_loop 3 -i", shared / f"clips/{clip}.mp4"
    assert event_types(site, f"[0]fps=5,scale=640:360[fire];{change}", *inputs) == ["alarm"]
