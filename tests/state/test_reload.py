"""Changes to a running system: a reload by SIGHUP, and a different number of shards."""

import signal

from rig.broker import Broker, Subscriber
from rig.scripted_camera import CameraServer, ScriptedCamera, load_frames
from rig.site import camera


def test_a_reload_changes_only_what_the_file_changes(site, broker, subscriber, burning, quiet):
    kept = ScriptedCamera(load_frames(burning))
    url, removed = CameraServer([kept]).url(0), camera("removed", burning, "loop = true")
    daemon = site.daemon(broker.table, camera("kept", url), removed)
    alarm = subscriber.wait_for_event(camera="kept", type="alarm")
    subscriber.wait_for_event(camera="removed", type="alarm")

    mistakes = [
        "[mqqt]",
        "[model]\npath = 'site.toml'",
        "".join(camera(f"{n}", "a") for n in range(512)),
    ]
    for count, mistake in enumerate(mistakes, 1):
        site.configure(broker.table, camera("kept", url), mistake)
        daemon.send_signal(signal.SIGHUP)
        daemon.wait_for_log("the old config stays", times=count)
    assert "more than 512" in daemon.log() and len(site.api("cameras")["cameras"]) == 2

    tables = [
        camera("kept", url, "rules.fire.persist = '1m'"),
        camera("new", burning, "loop = true"),
    ]
    site.configure("model.provider = 'cpu'", broker.table, *tables)
    daemon.send_signal(signal.SIGHUP)
    subscriber.wait_for_event(camera="removed", type="cleared")
    subscriber.wait_for_event(camera="new", type="alarm")
    assert not [topic for topic in broker.retained() if "removed" in topic]

    other = Broker(site.subsite("other"))
    other_subscriber = Subscriber(other)
    site.configure("model.provider = 'cpu'", other.table, *tables)
    daemon.send_signal(signal.SIGHUP)
    other_subscriber.wait_for_state("kept", fire=True)
    subscriber.wait_for_status("offline")
    other_subscriber.command("kept", action="reset")
    assert (
        other_subscriber.wait_for_event(camera="kept", type="cleared")["incident"]
        == alarm["incident"]
    )
    assert kept.connection_count == 1


def test_shards_watch_each_camera_once_and_erase_no_retained_state(site, broker, subscriber):
    names = {f"camera-{number}" for number in range(30)}
    site.configure(broker.table, *(camera(name, "missing.mp4", "loop = true") for name in names))

    def run_shards(count):
        """Starts and stops each shard in turn, and returns the shard that each camera is on."""
        owners, subscriber.messages = [], []
        for index in range(count):
            daemon = site.daemon(arguments=["--shard", f"{index}/{count}"])
            daemon.wait_for_log("console is at")
            owners += [(each["id"], index) for each in site.api("cameras")["cameras"]]
            subscriber.wait_for_status("online", f"/status/{index}")
            subscriber.catch_up()
            daemon.stop()
        assert sorted(name for name, _ in owners) == sorted(names)
        assert all(message.payload for message in subscriber.messages)
        assert {t.split("/")[2] for t in broker.retained() if t.endswith("/state")} == names
        return dict(owners)

    three, four = run_shards(3), run_shards(4)
    moved = [name for name in names if three[name] != four[name]]
    print(f"{len(moved)} of 30 moved")
    assert 4 <= len(moved) <= 11 and {four[name] for name in moved} == {3}
