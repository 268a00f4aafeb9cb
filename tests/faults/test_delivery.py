"""No event is lost, whatever happens to the daemon, the broker or the link between them."""

import json
import random
import re
import signal
import threading
import time
from contextlib import suppress

from rig import DEMO, ffmpeg, until
from rig.broker import Broker, Relay, Subscriber
from rig.site import camera

QUICK = "rules.fire.persist = '0.4s'\nrules.fire.clear_after = '0.4s'\nloop = true"


def test_every_journalled_event_arrives_in_order_through_crashes(site, broker, subscriber, long):
    fits = ffmpeg(site.folder / "fits.mp4", "-ss 1.8 -i", DEMO, "-t 3.4 -vf reverse -g 5")
    relay, chance, stop = Relay(broker), random.Random(1), threading.Event()

    def restart(name):
        cameras = [camera("fits", fits, QUICK + "\nrules.fire.min_change = 0"), camera(name, DEMO)]
        return site.daemon(relay.table, *cameras)

    def drill():
        while not stop.wait(0.1):
            with suppress(OSError):
                site.api("command", {"action": "test"}, camera="fits")

    daemon, driller = restart("first"), threading.Thread(target=drill, daemon=True)
    driller.start()
    daemon.says("fire alarm")
    for number in range(200 if long else 9):
        time.sleep(chance.uniform(0, 1.5))
        relay.is_deaf = chance.random() < 0.5
        time.sleep(chance.uniform(0, 0.3))
        if long or number % 3 == 0:
            daemon.end()
            daemon = restart(f"extra-{number}")
        if (chance.random() < 0.3) if long else number % 3 == 1:
            broker.stop()
            time.sleep(chance.uniform(0, 0.3))
            broker.start()
        time.sleep(chance.uniform(0, 1) * long)
        relay.cut()
    stop.set()
    driller.join()
    daemon.end()
    daemon = restart("last")
    daemon.says("connected to the broker")
    subscriber.state("last", fire=True)
    assert daemon.end(signal.SIGTERM) == 0
    subscriber.catch_up()

    heard = [m.payload.decode() for m in subscriber.all if m.topic.endswith("/event")]
    journalled = site.journal("SELECT body FROM events ORDER BY seq")
    print(f"{len(journalled)} events, {len(heard) - len(journalled)} repeats")
    assert list(dict.fromkeys(heard)) == journalled
    assert site.journal("SELECT count(*) FROM events WHERE waiting") == [0]
    real = [
        e for e in map(json.loads, journalled) if e["camera"] == "fits" and e.get("test") is False
    ]
    assert re.fullmatch("(ae*c)*(ae*)?", "".join(event["type"][0] for event in real))
    retained = broker.retained()
    states = {t.split("/")[2]: json.loads(p) for t, p in retained.items() if t.endswith("/state")}
    assert states.keys() == {"fits", "last"}
    assert states["fits"]["fire"] == (real[-1]["type"] != "cleared")
    assert sum(topic.startswith("homeassistant/") for topic in retained) == 2


def test_an_incident_a_latch_and_a_snooze_outlive_a_crash(site, broker, subscriber, burning, quiet):
    rules = "loop = true\nrules.fire.latch = true\nrules.fire.clear_after = '1s'"
    daemon = site.daemon(broker.table, camera("a", burning, rules), camera("b", quiet, rules))
    alarm = subscriber.event(camera="a", type="alarm")
    subscriber.command("b", action="snooze", seconds=3600)
    until(lambda: b"snoozed_until" in subscriber.latest("b/state"), daemon.log)
    daemon.end()

    site.daemon(broker.table, camera("a", quiet, rules), camera("b", burning, rules)).says(
        "console"
    )
    until(lambda: site.api("cameras")["cameras"][1]["frames"] > 25, lambda: "b is not analysed")
    assert subscriber.state("a", fire=True)
    assert "snoozed_until" in subscriber.state("b", fire=False)
    subscriber.command("a", action="reset")
    subscriber.command("b", action="resume")
    assert subscriber.event(camera="a", type="cleared")["incident"] == alarm["incident"]
    subscriber.event(camera="b", type="alarm")
    assert len({event["id"] for event in subscriber.events(camera="a", type="alarm")}) == 1


def test_a_refused_event_is_a_fault_and_is_kept_through_a_restart(site, burning):
    acl = site.folder / "acl"
    acl.write_text("topic #\ntopic deny firewatchd/nvr/a/event\n")
    broker = Broker(site, "acl_file acl")
    subscriber = Subscriber(broker)
    daemon = site.daemon(broker.table, camera("a", burning, "loop = true"))
    subscriber.state("a", fire=True, faults=["delivery"])
    daemon.end()
    acl.write_text("topic #\n")
    broker.process.send_signal(signal.SIGHUP)
    site.daemon()
    subscriber.event(type="restored", reason="delivery")
    kinds = [event["type"] for event in subscriber.events() if event["type"] != "escalated"]
    assert kinds == ["alarm", "fault", "restored"]


def test_a_snapshot_over_the_brokers_limit_holds_up_no_alarm(site, burning):
    broker = Broker(site, "max_packet_size 4000")
    subscriber = Subscriber(broker)
    later = camera("b", burning, "loop = true\nrules.fire.persist = '4s'")
    daemon = site.daemon(broker.table, camera("a", burning, "loop = true"), later)
    daemon.says("hangs up on firewatchd/nvr/b/snapshot")
    subscriber.command("b", action="resume")
    subscriber.event(camera="b", type="alarm")
    assert subscriber.state("a", fire=True, faults=[])


def test_stale_state_is_removed_even_with_no_journal_to_tell_of_it(site, broker, subscriber, quiet):
    for topic in ("nvr/gone/state", "nvr/gone/snapshot", "nvr/a/state", "other/gone/state"):
        subscriber.client.publish(f"firewatchd/{topic}", '{"fire": true}', 1, retain=True)
    subscriber.catch_up()
    site.daemon(broker.table, camera("a", quiet, "loop = true"))
    until(lambda: not subscriber.latest("gone/snapshot"), lambda: "it is still retained")
    subscriber.state("a", fire=False)
    assert [topic for topic in broker.retained() if "gone" in topic] == [
        "firewatchd/other/gone/state"
    ]
