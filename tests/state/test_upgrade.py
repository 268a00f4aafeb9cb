"""Data written by a released version opens whole. released/README.md describes the data."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from rig.site import AROUND_THE_BIN, HTTP, camera

RELEASED = Path(__file__).with_name("released")
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d")


def create_journal(site, dump):
    site.state.mkdir(exist_ok=True)
    with closing(sqlite3.connect(site.state / "journal.db")) as journal:
        journal.executescript(dump)


def moved_to_the_present(dump):
    """The dump with all of its times moved by one amount, so that its last event is now."""
    last_event = max(re.findall(f'"time":"({TIMESTAMP.pattern})', dump))
    shift = datetime.now(UTC).replace(tzinfo=None) - datetime.fromisoformat(last_event)
    return TIMESTAMP.sub(
        lambda time: (datetime.fromisoformat(time[0]) + shift).isoformat(timespec="seconds"), dump
    )


def test_a_state_folder_from_0_1_0_opens_whole(site, broker, subscriber, quiet, burning):
    folder = RELEASED / "0.1.0"
    # `copy` gives each file a new time, so the evidence is not past `keep_days`.
    shutil.copytree(folder, site.state, copy_function=shutil.copy)
    create_journal(site, moved_to_the_present((folder / "journal.sql").read_text()))
    (site.state / "journal.sql").unlink()
    stored = site.query_journal("SELECT body FROM events WHERE waiting ORDER BY seq")
    waiting = [json.loads(body) for body in stored]
    alarm, incident = waiting[0], waiting[0]["incident"]
    assert (alarm["camera"], alarm["type"]) == ("dock", "alarm")
    (gate,) = site.query_journal("SELECT memory FROM cameras WHERE id = 'gate'")
    snooze_end = datetime.fromisoformat(json.loads(gate)["snoozed_until"]).timestamp()

    rules = "loop = true\nrules.fire.persist = '1s'\nrules.fire.clear_after = '1s'"
    site.configure(
        broker.table,
        camera("dock", quiet, rules, "rules.fire.latch = true"),
        camera("gate", burning, rules),
        camera("yard", burning, rules),
    )
    # The first start converts the data, and the second must find everything in the new format.
    for _ in range(2):
        daemon = site.daemon()
        daemon.wait_for_log("console is at")
        site.wait_for_frames("gate", 15)
        site.wait_for_frames("yard", 1)

        # Only the waiting events are sent. So the latch, the snooze and the mask all hold.
        subscriber.wait_for_event(id=waiting[-1]["id"])
        subscriber.catch_up()
        assert [json.loads(body) for body in subscriber.payloads("/event")] == waiting
        assert site.camera_status("dock")["fire"]
        subscriber.wait_for_state("dock", fire=True, faults=[])
        published_end = subscriber.wait_for_state("gate", fire=False, faults=[])["snoozed_until"]
        assert datetime.fromisoformat(published_end).timestamp() == pytest.approx(snooze_end, abs=1)
        assert site.api("zones", camera="yard")["drawn"] == [
            {"name": "bin", "points": AROUND_THE_BIN, "ignore": ["fire"]}
        ]

        assert [each["alarm"]["camera"] for each in site.api("incidents")] == ["dock", "gate"]
        details = site.api(f"incidents/{incident}")
        assert details["alarm"] == alarm and len(details["trace"]) > 10
        assert details["evidence"] == {"snapshot": True, "clip": True}
        for part, suffix in [("snapshot.jpg", "jpg"), ("clip.mp4", "mp4")]:
            served = HTTP.open(f"{site.url}/evidence/{incident}/{part}").read()
            assert served == (folder / f"evidence/{incident}.{suffix}").read_bytes()
        daemon.stop()

    # With the latch, the snooze and the mask removed, each camera sends what was held back.
    site.daemon().wait_for_log("console is at")
    site.api("command", {"action": "reset"}, camera="dock")
    site.api("command", {"action": "resume"}, camera="gate")
    site.draw_zones("yard")
    subscriber.wait_for_event(camera="dock", type="cleared", incident=incident)
    subscriber.wait_for_event(camera="gate", type="alarm")
    subscriber.wait_for_event(camera="yard", type="alarm")


def test_a_released_journal_with_a_fault_and_an_ended_snooze_opens_whole(
    site, broker, subscriber, quiet
):
    create_journal(site, (RELEASED / "journal-with-a-fault.sql").read_text())
    stored = site.query_journal("SELECT id FROM events ORDER BY seq")
    daemon = site.daemon(broker.table, *(camera(n, quiet, "loop = true") for n in ("dock", "gate")))
    daemon.wait_for_log("console is at")
    subscriber.wait_for_event(camera="gate", type="restored", reason="no_video")
    subscriber.wait_for_state("gate", faults=[], snoozed_until=None)
    subscriber.wait_for_state("dock", fire=True)
    subscriber.command("dock", action="reset")
    incident = subscriber.wait_for_event(type="cleared")["incident"]
    assert [event["id"] for event in subscriber.events()[: len(stored)]] == stored
    assert incident == subscriber.wait_for_event(type="alarm")["incident"]
    assert len(site.api(f"incidents/{incident}")["trace"]) > 10
