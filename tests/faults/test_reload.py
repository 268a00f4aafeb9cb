"""SIGHUP, and shards that share a broker."""

import signal

from rig import until
from rig.broker import Broker, Subscriber
from rig.fleet import Camera, Fleet, load
from rig.site import Site, camera


def test_a_reload_changes_only_what_the_file_changes(site, broker, subscriber, burning, quiet):
    kept = Camera(load(burning))
    url, leaving = Fleet([kept]).url(0), camera("leaving", burning, "loop = true")
    daemon = site.daemon(broker.table, camera("kept", url), leaving)
    alarm = subscriber.event(camera="kept", type="alarm")
    subscriber.event(camera="leaving", type="alarm")

    mistakes = [
        "[mqqt]",
        "[model]\npath = 'site.toml'",
        "".join(camera(f"{n}", "a") for n in range(512)),
    ]
    for count, mistake in enumerate(mistakes, 1):
        site.configure(broker.table, camera("kept", url), mistake)
        daemon.send_signal(signal.SIGHUP)
        daemon.says("the old config stays", count)
    assert "more than 512" in daemon.log() and len(site.api("cameras")["cameras"]) == 2

    tables = [
        camera("kept", url, "rules.fire.persist = '1m'"),
        camera("new", burning, "loop = true"),
    ]
    site.configure("model.provider = 'cpu'", broker.table, *tables)
    daemon.send_signal(signal.SIGHUP)
    subscriber.event(camera="leaving", type="cleared")
    subscriber.event(camera="new", type="alarm")
    assert not [topic for topic in broker.retained() if "leaving" in topic]

    (site.folder / "other").mkdir()
    other = Broker(site.enter_context(Site(site.folder / "other")))
    elsewhere = Subscriber(other)
    site.configure("model.provider = 'cpu'", other.table, *tables)
    daemon.send_signal(signal.SIGHUP)
    elsewhere.state("kept", fire=True)
    until(lambda: subscriber.latest("/status") == b"offline", daemon.log)
    elsewhere.command("kept", action="reset")
    assert elsewhere.event(camera="kept", type="cleared")["incident"] == alarm["incident"]
    assert kept.connections == 1


def test_shards_watch_each_camera_once_and_wipe_no_state(site, broker, subscriber):
    names = {f"camera-{number}" for number in range(30)}
    site.configure(broker.table, *(camera(name, "missing.mp4", "loop = true") for name in names))

    def run(count):
        """Each camera's shard. They start and stop one by one, as in a rolling update."""
        owners, subscriber.all = [], []
        for index in range(count):
            daemon = site.daemon(words=["--shard", f"{index}/{count}"])
            daemon.says("console is at")
            owners += [(each["id"], index) for each in site.api("cameras")["cameras"]]
            until(lambda i=index: subscriber.latest(f"/status/{i}") == b"online", daemon.log)
            subscriber.catch_up()
            assert daemon.end(signal.SIGTERM) == 0
        assert sorted(name for name, _ in owners) == sorted(names)
        assert all(message.payload for message in subscriber.all)
        assert {t.split("/")[2] for t in broker.retained() if t.endswith("/state")} == names
        return dict(owners)

    three, four = run(3), run(4)
    moved = [name for name in names if three[name] != four[name]]
    print(f"{len(moved)} of 30 moved")
    assert 4 <= len(moved) <= 11 and {four[name] for name in moved} == {3}
