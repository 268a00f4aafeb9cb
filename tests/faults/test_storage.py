"""Alarms go out whatever state the disk is in."""

import signal
import subprocess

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
