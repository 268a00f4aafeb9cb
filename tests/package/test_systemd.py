"""What the daemon tells systemd, and how it writes to the system journal."""

from rig import DEMO
from rig.site import camera
from rig.systemd import NotifySocket


def test_the_daemon_reports_ready_survives_sighup_and_reports_stopping(site):
    systemd = NotifySocket(site)
    daemon = site.daemon(camera("a", DEMO, "loop = true"), env={"NOTIFY_SOCKET": systemd.path})
    assert systemd.receive() == "READY=1"
    site.reload(daemon)
    daemon.stop()
    assert systemd.receive() == "STOPPING=1"


def test_lines_for_the_system_journal_have_a_priority_and_no_time(site):
    site.configure(camera("a", "missing.mp4"))
    # systemd names the daemon's stderr by its device and inode.
    as_systemd = ["sh", "-c", 'JOURNAL_STREAM=$(stat -Lc %d:%i /proc/$$/fd/2) exec "$@"', "-"]
    log = site.daemon(wrapper=as_systemd).wait_for_exit(1)
    assert f"\n<3>camera{{id=a}}: {site.folder}/missing.mp4: No such file" in log
    assert "\n<4>camera{id=a}: fault: no_video" in log
