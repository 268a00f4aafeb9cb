"""Alarms go out whatever state the disk is in."""

import fcntl
import os
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from rig import until
from rig.site import camera

OWN_MOUNTS = ["unshare", "--mount", "--map-root-user"]


@pytest.mark.parametrize("options", ["size=4k", "ro"])
def test_a_full_or_read_only_disk_is_a_fault(site, broker, subscriber, burning, options):
    if subprocess.run([*OWN_MOUNTS, "true"]).returncode:
        pytest.skip("needs a mount namespace")
    site.state.mkdir()
    under = [*OWN_MOUNTS, "sh", "-c", f'mount -t tmpfs -o {options} none state && exec "$@"', "-"]
    site.daemon(broker.table, camera("a", burning, "loop = true"), under=under)
    subscriber.event(type="alarm")
    subscriber.state("a", fire=True, faults=["storage"])
    until(lambda: subscriber.latest("a/snapshot"), lambda: "no snapshot")


def test_what_a_full_disk_refused_is_saved_once_it_has_room(site, broker, subscriber, quiet):
    daemon = site.daemon(
        broker.table, "[evidence]\nmax_megabytes = 0", camera("a", quiet, "loop = true")
    )
    daemon.says("console is at")
    subscriber.state("a", faults=[])
    daemon.rlimit(psutil.RLIMIT_FSIZE, (4096, psutil.RLIM_INFINITY))
    site.api("command", {"action": "test"}, camera="a")
    subscriber.event(type="fault", reason="storage")
    daemon.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
    subscriber.event(type="restored", reason="storage")
    assert daemon.end(signal.SIGTERM) == 0
    kinds = site.journal("SELECT type FROM events WHERE NOT waiting ORDER BY seq")
    assert kinds == ["alarm", "cleared", "fault", "restored"]


def test_a_journal_that_opens_late_still_brings_its_incident_back(
    site, broker, subscriber, burning, quiet
):
    daemon = site.daemon(broker.table, camera("a", burning, "loop = true"))
    alarm = subscriber.event(type="alarm")
    daemon.end()
    fcntl.flock(lock := os.open(site.state, os.O_RDONLY), fcntl.LOCK_EX)
    site.daemon(broker.table, camera("a", quiet, "loop = true"))
    subscriber.state("a", faults=["storage"])
    os.close(lock)
    subscriber.state("a", fire=True, faults=[])
    subscriber.command("a", action="reset")
    assert subscriber.event(type="cleared")["incident"] == alarm["incident"]


@pytest.mark.parametrize("start", [0, 4096])
def test_a_damaged_journal_is_set_aside(site, broker, subscriber, burning, start):
    daemon = site.daemon(broker.table, camera("a", "missing.mp4", "loop = true"))
    daemon.says("is watching")
    daemon.end(signal.SIGTERM)
    journal = site.state / "journal.db"
    damaged = journal.read_bytes()[:start].ljust(journal.stat().st_size, b"\xa5")
    journal.write_bytes(damaged)
    site.daemon(broker.table, camera("a", burning, "loop = true"))
    alarm = subscriber.event(type="alarm")
    subscriber.event(type="restored", reason="storage")
    assert [file.read_bytes() for file in site.state.glob("journal.db.damaged-*")] == [damaged]
    assert alarm["id"] in site.journal("SELECT id FROM events")


@pytest.mark.parametrize("dump", sorted(Path(__file__).parent.glob("journal-*.sql")))
def test_each_released_journal_opens_whole(site, broker, subscriber, quiet, dump):
    site.state.mkdir()
    with closing(sqlite3.connect(site.state / "journal.db")) as journal:
        journal.executescript(dump.read_text())
    stored = site.journal("SELECT id FROM events ORDER BY seq")
    daemon = site.daemon(broker.table, *(camera(n, quiet, "loop = true") for n in ("dock", "gate")))
    daemon.says("console is at")
    subscriber.event(camera="gate", type="restored", reason="no_video")
    subscriber.state("dock", fire=True)
    subscriber.command("dock", action="reset")
    incident = subscriber.event(type="cleared")["incident"]
    assert [event["id"] for event in subscriber.events()[: len(stored)]] == stored
    assert incident == subscriber.event(type="alarm")["incident"]
    assert len(site.api(f"incidents/{incident}")["trace"]) > 10
