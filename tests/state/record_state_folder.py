"""Runs a released firewatchd, and saves its state folder for test_upgrade.py.

usage: record_state_folder.py FOLDER
"""

import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from rig import DEMO, ffmpeg, until
from rig.broker import Broker, Subscriber
from rig.scripted_camera import ENCODING, CameraServer, ScriptedCamera, load_frames
from rig.site import AROUND_THE_BIN, Site, camera


def record(site: Site) -> None:
    small = f"-s 320x180 {ENCODING} -preset slow -crf 30"
    quiet = load_frames(ffmpeg(site.folder / "quiet.mp4", "-t 2 -i", DEMO, small))
    burning = load_frames(ffmpeg(site.folder / "burning.mp4", "-ss 6 -i", DEMO, small))
    dock, broker = ScriptedCamera(quiet), Broker(site)
    subscriber, server = Subscriber(broker), CameraServer([dock, ScriptedCamera(quiet)])
    daemon = site.daemon(
        broker.table,
        camera("dock", server.url(0), "rules.fire.latch = true"),
        camera("gate", server.url(1)),
        camera("yard", server.url(1)),
    )
    daemon.wait_for_log("console is at")
    site.draw_zones("yard", {"name": "bin", "points": AROUND_THE_BIN, "ignore": ["fire"]})
    site.api("command", {"action": "test"}, camera="gate")
    subscriber.wait_for_event(camera="gate", type="cleared")
    subscriber.snooze("gate", 3600)
    broker.stop()
    dock.next_frames = burning
    until(lambda: list(site.state.glob("evidence/*.mp4")), daemon.log)
    daemon.stop()


def save(site: Site, folder: Path) -> None:
    shutil.copytree(site.state, folder, ignore=shutil.ignore_patterns("journal.db*"))
    with closing(sqlite3.connect(site.state / "journal.db")) as journal:
        pragmas = [
            f"PRAGMA {name} = {journal.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("journal_mode", "user_version")
        ]
        (folder / "journal.sql").write_text("\n".join([*pragmas, *journal.iterdump(), ""]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Site(Path(scratch)) as site:
        record(site)
        save(site, Path(sys.argv[1]))
