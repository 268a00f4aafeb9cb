"""A camera's incidents, latch, snooze and masks carry on after a restart as they were before."""

import signal
import time
from datetime import datetime

import pytest
from rig import ffmpeg, until
from rig.scripted_camera import ENCODING, CameraServer, ScriptedCamera, load_frames
from rig.site import camera, rectangle, zone

QUICK_ALARM = "rules.fire.persist = '1s'"
after_a_stop_and_after_a_crash = pytest.mark.parametrize(
    "stop_signal", [signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name
)


def restart(site, subscriber, *tables):
    """Starts the daemon again, and waits until its console and its broker connection are up."""
    daemon = site.daemon(*tables)
    daemon.wait_for_log("console is at")
    daemon.wait_for_log("connected to the broker")
    subscriber.wait_for_status("online")
    return daemon


def side_by_side(output, left, right):
    """The frames of a video that shows the bin of each clip, in its left and right halves."""
    graph = "-filter_complex [0]crop=320:360:240:0[l];[1]crop=320:360:240:0[r];[l][r]hstack"
    return load_frames(ffmpeg(output, "-i", left, "-i", right, graph, ENCODING))


def test_an_incident_a_latch_and_a_snooze_outlive_a_crash(site, broker, subscriber, burning, quiet):
    rules = "loop = true\nrules.fire.latch = true\nrules.fire.clear_after = '1s'"
    daemon = site.daemon(broker.table, camera("a", burning, rules), camera("b", quiet, rules))
    alarm = subscriber.wait_for_event(camera="a", type="alarm")
    subscriber.snooze("b", 3600)
    daemon.crash()

    restart(site, subscriber, broker.table, camera("a", quiet, rules), camera("b", burning, rules))
    site.wait_for_frames("b", 26)
    subscriber.wait_for_state("a", fire=True)
    assert "snoozed_until" in subscriber.wait_for_state("b", fire=False)
    subscriber.command("a", action="reset")
    subscriber.command("b", action="resume")
    assert subscriber.wait_for_event(camera="a", type="cleared")["incident"] == alarm["incident"]
    subscriber.wait_for_event(camera="b", type="alarm")
    assert len({event["id"] for event in subscriber.events(camera="a", type="alarm")}) == 1


@after_a_stop_and_after_a_crash
def test_a_masked_stove_stays_masked_so_another_fires_incident_clears(
    site, broker, subscriber, burning, quiet, stop_signal
):
    kitchen = ScriptedCamera(side_by_side(site.folder / "both.mp4", burning, burning))
    only_the_stove = side_by_side(site.folder / "stove.mp4", burning, quiet)
    stove = zone("stove", rectangle(0, 0, 0.5, 1), "ignore = ['fire', 'smoke']")
    rules = f"{QUICK_ALARM}\nrules.fire.clear_after = '6s'"
    daemon = site.daemon(broker.table, camera("a", CameraServer([kitchen]).url(0), rules, stove))
    alarm = subscriber.wait_for_event(type="alarm", **{"class": "fire"})
    assert alarm["box"][0] > 0.5, "the alarm must be for the fire outside the mask"
    kitchen.next_frames = only_the_stove
    until(lambda: kitchen.switched_at, lambda: "the camera is not playing")
    daemon.end(stop_signal)
    assert "cleared" not in subscriber.event_types("a")

    def on_the_stove():
        return [event for event in subscriber.events() if event.get("box", [1])[0] < 0.5]

    restart(site, subscriber)
    until(lambda: on_the_stove() or subscriber.events(type="cleared"), lambda: "never cleared")
    assert on_the_stove() == []
    assert subscriber.events(type="cleared", incident=alarm["incident"])
    subscriber.wait_for_state("a", fire=False)


@after_a_stop_and_after_a_crash
def test_a_latch_turned_on_by_a_reload_during_an_incident_holds(
    site, broker, subscriber, burning, quiet, stop_signal
):
    dock = ScriptedCamera(load_frames(burning))
    url = CameraServer([dock]).url(0)
    # The alarm starts at the highest severity, so that no later event causes the state to be saved.
    severity = "rules.fire.medium_area_ratio = 0.0001\nrules.fire.high_area_ratio = 0.0002"
    rules = f"{QUICK_ALARM}\nrules.fire.clear_after = '2s'\n{severity}"
    daemon = site.daemon(broker.table, camera("a", url, rules))
    alarm = subscriber.wait_for_event(type="alarm")
    site.reload(daemon, broker.table, camera("a", url, rules, "rules.fire.latch = true"))
    site.wait_for_frames("a", 8)
    daemon.end(stop_signal)
    dock.frames = load_frames(quiet)

    restart(site, subscriber)
    # Thirteen frames span more than `clear_after`, whether the camera is awake or dozing.
    site.wait_for_frames("a", 13)
    assert set(subscriber.event_types("a")) == {"alarm"}
    subscriber.wait_for_state("a", fire=True)
    subscriber.command("a", action="reset")
    assert subscriber.wait_for_event(type="cleared")["incident"] == alarm["incident"]


@after_a_stop_and_after_a_crash
def test_a_fire_that_burns_through_a_snooze_alarms_again_if_the_snooze_ends_while_stopped(
    site, broker, subscriber, burning, stop_signal
):
    url = CameraServer([ScriptedCamera(load_frames(burning))]).url(0)
    daemon = site.daemon(broker.table, camera("a", url, QUICK_ALARM))
    first = subscriber.wait_for_event(type="alarm")
    snooze_end = datetime.fromisoformat(subscriber.snooze("a", 8)).timestamp()
    site.wait_for_frames("a", 5)
    daemon.end(stop_signal)
    assert time.time() < snooze_end, "the computer is too busy: the snooze ended before the stop"
    time.sleep(snooze_end - time.time() + 0.5)

    restart(site, subscriber)
    subscriber.wait_for_state("a", snoozed_until=None)
    site.wait_for_frames("a", 25)
    subscriber.catch_up()
    incidents = {event["incident"] for event in subscriber.events(type="alarm")}
    assert len(incidents) == 2, "expected a second alarm, with a new incident"
    assert subscriber.events(type="cleared", incident=first["incident"])
    subscriber.wait_for_state("a", fire=True)


def test_the_time_while_the_daemon_is_stopped_does_not_count_towards_clearing(
    site, broker, subscriber, burning, quiet
):
    dock = ScriptedCamera(load_frames(burning))
    rules = f"{QUICK_ALARM}\nrules.fire.clear_after = '5s'"
    daemon = site.daemon(broker.table, camera("a", CameraServer([dock]).url(0), rules))
    alarm = subscriber.wait_for_event(type="alarm")
    daemon.stop()
    dock.frames = load_frames(quiet)
    time.sleep(6)

    restarted_at = time.monotonic()
    site.daemon()
    cleared = subscriber.wait_for_event(type="cleared", incident=alarm["incident"])
    assert cleared["received_at"] - restarted_at > 4
