"""Alarms go out whatever state the disk is in."""

import fcntl
import os
import signal
import subprocess

import psutil
import pytest
from rig import until
from rig.site import camera

PRIVATE_MOUNTS = ["unshare", "--mount", "--map-root-user"]


@pytest.mark.parametrize("options", ["size=4k", "ro"])
def test_a_full_or_read_only_disk_is_a_fault(site, broker, subscriber, burning, options):
    if subprocess.run([*PRIVATE_MOUNTS, "true"]).returncode:
        pytest.skip("needs a mount namespace")
    site.state.mkdir()
    wrapper = [
        *PRIVATE_MOUNTS,
        "sh",
        "-c",
        f'mount -t tmpfs -o {options} none state && exec "$@"',
        "-",
    ]
    site.daemon(broker.table, camera("a", burning, "loop = true"), wrapper=wrapper)
    subscriber.wait_for_event(type="alarm")
    subscriber.wait_for_state("a", fire=True, faults=["storage"])
    until(lambda: subscriber.latest("a/snapshot"), lambda: "no snapshot")


def test_events_raised_while_the_disk_is_full_are_saved_once_there_is_room(
    site, broker, subscriber, quiet
):
    daemon = site.daemon(
        broker.table, "[evidence]\nmax_megabytes = 0", camera("a", quiet, "loop = true")
    )
    daemon.wait_for_log("console is at")
    subscriber.wait_for_state("a", faults=[])
    daemon.rlimit(psutil.RLIMIT_FSIZE, (4096, psutil.RLIM_INFINITY))
    site.api("command", {"action": "test"}, camera="a")
    subscriber.wait_for_event(type="fault", reason="storage")
    daemon.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
    subscriber.wait_for_event(type="restored", reason="storage")
    daemon.stop()
    kinds = site.query_journal(
        "SELECT type FROM events WHERE id NOT IN (SELECT event_id FROM outbox) ORDER BY seq"
    )
    assert kinds == ["alarm", "cleared", "fault", "restored"]


def test_a_journal_that_is_locked_at_the_start_restores_its_incident_once_unlocked(
    site, broker, subscriber, burning, quiet
):
    daemon = site.daemon(broker.table, camera("a", burning, "loop = true"))
    alarm = subscriber.wait_for_event(type="alarm")
    daemon.crash()
    fcntl.flock(lock := os.open(site.state, os.O_RDONLY), fcntl.LOCK_EX)
    site.daemon(broker.table, camera("a", quiet, "loop = true"))
    subscriber.wait_for_state("a", faults=["storage"])
    os.close(lock)
    subscriber.wait_for_state("a", fire=True, faults=[])
    subscriber.command("a", action="reset")
    assert subscriber.wait_for_event(type="cleared")["incident"] == alarm["incident"]


@pytest.mark.parametrize("intact_bytes", [0, 4096])
def test_a_damaged_journal_is_kept_under_another_name_and_a_new_one_is_started(
    site, broker, subscriber, burning, intact_bytes
):
    daemon = site.daemon(broker.table, camera("a", "missing.mp4", "loop = true"))
    daemon.wait_for_log("is watching")
    daemon.end(signal.SIGTERM)
    journal = site.state / "journal.db"
    damaged = journal.read_bytes()[:intact_bytes].ljust(journal.stat().st_size, b"\xa5")
    journal.write_bytes(damaged)
    site.daemon(broker.table, camera("a", burning, "loop = true"))
    alarm = subscriber.wait_for_event(type="alarm")
    subscriber.wait_for_event(type="restored", reason="storage")
    assert [file.read_bytes() for file in site.state.glob("journal.db.damaged-*")] == [damaged]
    assert alarm["id"] in site.query_journal("SELECT id FROM events")
