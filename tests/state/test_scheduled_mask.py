"""A mask whose hours begin during an alarm waits for that alarm to end, through any change."""

import time

import pytest
from rig import until
from rig.scripted_camera import CameraServer, ScriptedCamera, load_frames
from rig.site import AROUND_THE_BIN, camera, rectangle, zone

SECONDS_TO_NOON = 12
"""Long enough for the daemon to start and raise its alarm."""


def time_zone_with_noon_at(timestamp):
    """A value for TZ. The POSIX form gives the offset from UTC to the second."""
    return time.strftime("TEST%H:%M:%S", time.gmtime((timestamp - 12 * 3600) % 86400))


@pytest.mark.parametrize("change", ["saved zone", "reload", "restart"])
def test_an_unrelated_change_does_not_start_a_waiting_mask(
    site, broker, subscriber, burning, change
):
    url = CameraServer([ScriptedCamera(load_frames(burning))]).url(0)
    rules = "rules.fire.persist = '1s'\nrules.fire.clear_after = '3s'"
    mask = zone("bin", AROUND_THE_BIN, "ignore = ['fire']", "schedule = '12:00-13:00'")
    noon = int(time.time()) + SECONDS_TO_NOON
    variables = {"TZ": time_zone_with_noon_at(noon)}
    daemon = site.daemon(broker.table, camera("a", url, rules, mask), env=variables)
    subscriber.wait_for_event(type="alarm")
    time.sleep(max(0, noon + 1.5 - time.time()))
    site.wait_for_frames("a", 3)

    match change:
        case "saved zone":
            site.draw_zones("a", {"name": "door", "points": rectangle(0, 0, 0.1, 0.1)})
        case "reload":
            site.reload(
                daemon, broker.table, camera("a", url, rules, "rules.smoke.latch = true", mask)
            )
        case "restart":
            daemon.stop()
            site.daemon(env=variables).wait_for_log("console is at")
    goal = site.camera_status("a")["frames"] + 25
    until(
        lambda: subscriber.events(type="cleared") or site.camera_status("a")["frames"] >= goal,
        lambda: "the camera is not analysed",
    )
    assert "cleared" not in subscriber.event_types("a")
    subscriber.wait_for_state("a", fire=True)

    # A reset ends the wait. The fire then raises nothing, which shows that the mask's hours began.
    subscriber.command("a", action="reset")
    subscriber.wait_for_event(type="cleared")
    until(lambda: not site.camera_status("a")["awake"], lambda: "the camera stays awake")
    site.wait_for_frames("a", 2)
    subscriber.catch_up()
    assert len({event["id"] for event in subscriber.events(type="alarm")}) == 1
