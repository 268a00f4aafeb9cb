"""No event is lost, whatever happens to the daemon, the broker or the network between them."""

import itertools
import json
import random
import re
import threading
import time
from contextlib import suppress

from rig import DEMO, ffmpeg, until
from rig.broker import AccessList, Broker, Subscriber
from rig.proxy import Proxy
from rig.site import camera

QUICK_INCIDENTS = """
loop = true
rules.fire = { persist = '0.4s', min_change = 0 }
"""


def test_every_journalled_event_arrives_in_order_through_crashes(site, broker, subscriber, long):
    clip = ffmpeg(site.folder / "on-off.mp4", "-ss 6 -i", DEMO, "-t 3.4 -g 5")
    proxy, rng, stop = Proxy(broker), random.Random(1), threading.Event()

    def restart(name):
        """Each run has a camera of its own, so that the camera of the run before is removed."""
        cameras = [camera("on-off", clip, QUICK_INCIDENTS), camera(name, DEMO)]
        return site.daemon(proxy.table, *cameras)

    def send_drills():
        """A reset among the drills ends the real incident every two seconds, and another starts."""
        actions = itertools.cycle(["test"] * 19 + ["reset"])
        while not stop.wait(0.1):
            with suppress(OSError):
                site.api("command", {"action": next(actions)}, camera="on-off")

    daemon, drills = restart("first"), threading.Thread(target=send_drills, daemon=True)
    drills.start()
    daemon.wait_for_log("fire alarm")
    for number in range(200 if long else 9):
        time.sleep(rng.uniform(0, 1.5))
        proxy.drops_replies = rng.random() < 0.5
        time.sleep(rng.uniform(0, 0.3))
        if long or number % 3 == 0:
            daemon.crash()
            daemon = restart(f"extra-{number}")
        if (rng.random() < 0.3) if long else number % 3 == 1:
            broker.stop()
            time.sleep(rng.uniform(0, 0.3))
            broker.start()
        time.sleep(rng.uniform(0, 1) * long)
        proxy.cut_connections()
    stop.set()
    drills.join()
    daemon.crash()
    daemon = restart("last")
    daemon.wait_for_log("connected to the broker")
    subscriber.wait_for_state("last", fire=True)
    daemon.stop()
    subscriber.catch_up()

    received = [m.payload.decode() for m in subscriber.messages if m.topic.endswith("/event")]
    journalled = site.query_journal("SELECT body FROM events ORDER BY seq")
    print(f"{len(journalled)} events, {len(received) - len(journalled)} repeats")
    assert list(dict.fromkeys(received)) == journalled
    assert site.query_journal("SELECT count(*) FROM outbox") == [0]
    real = [
        e for e in map(json.loads, journalled) if e["camera"] == "on-off" and e.get("test") is False
    ]
    # By initials, each incident is an alarm, any escalations, and cleared. The last may be open.
    assert re.fullmatch("(ae*c)+(ae*)?", "".join(event["type"][0] for event in real))
    retained = broker.retained()
    states = {t.split("/")[2]: json.loads(p) for t, p in retained.items() if t.endswith("/state")}
    assert states.keys() == {"on-off", "last"}
    assert states["on-off"]["fire"] == (real[-1]["type"] != "cleared")
    assert sum(topic.startswith("homeassistant/") for topic in retained) == 2


def test_an_alarm_waits_for_a_broker_that_is_down(site, broker, subscriber, brief_fire):
    broker.stop()
    daemon = site.daemon(broker.table, camera("a", brief_fire, "rules.fire.persist = '0.5s'"))
    daemon.wait_for_log("file has ended")
    broker.start()
    daemon.wait_for_exit(0)
    assert subscriber.event_types("a") == ["alarm"]


def test_a_broker_that_lost_its_data_gets_the_retained_state_again(site, broker, burning):
    site.daemon(broker.table, camera("a", burning, "loop = true", "rules.fire.persist = '0.5s'"))
    with Subscriber(broker) as subscriber:
        subscriber.wait_for_state("a", fire=True)
    broker.stop()
    broker.erase_saved_data()
    broker.start()
    subscriber = Subscriber(broker)
    subscriber.wait_for_state("a", fire=True)
    subscriber.wait_for_status("online")


def test_a_denied_alarm_delays_no_other_and_is_sent_once_the_acl_allows_it(site, brief_fire):
    acl = AccessList(site, "firewatchd/nvr/a/event")
    broker = Broker(site, acl.setting)
    subscriber = Subscriber(broker)
    daemon = site.daemon(
        broker.table,
        camera("a", brief_fire, "rules.fire.persist = '0.5s'"),
        camera("b", brief_fire, "rules.fire.persist = '1.2s'"),
    )
    daemon.wait_for_log("refused firewatchd/nvr/a/event", "ACL")
    subscriber.wait_for_event(camera="b", type="alarm")
    acl.allow_all(broker)
    subscriber.wait_for_event(camera="a", type="alarm")
    daemon.wait_for_exit(0)


def test_a_denied_event_is_a_fault_and_is_kept_through_a_crash(site, burning):
    acl = AccessList(site, "firewatchd/nvr/a/event")
    broker = Broker(site, acl.setting)
    subscriber = Subscriber(broker)
    daemon = site.daemon(broker.table, camera("a", burning, "loop = true"))
    subscriber.wait_for_state("a", fire=True, faults=["delivery"])
    daemon.crash()
    acl.allow_all(broker)
    site.daemon()
    subscriber.wait_for_event(type="restored", reason="delivery")
    kinds = [event["type"] for event in subscriber.events() if event["type"] != "escalated"]
    assert kinds == ["alarm", "fault", "restored"]


def test_a_snapshot_over_the_brokers_limit_delays_no_alarm(site, burning):
    broker = Broker(site, "max_packet_size 4000")
    subscriber = Subscriber(broker)
    later = camera("b", burning, "loop = true\nrules.fire.persist = '4s'")
    daemon = site.daemon(broker.table, camera("a", burning, "loop = true"), later)
    daemon.wait_for_log("hangs up on firewatchd/nvr/b/snapshot")
    subscriber.command("b", action="resume")
    subscriber.wait_for_event(camera="b", type="alarm")
    assert subscriber.wait_for_state("a", fire=True, faults=[])


def test_a_removed_cameras_retained_topics_are_cleared_even_with_a_new_journal(
    site, broker, subscriber, quiet
):
    for topic in ("nvr/gone/state", "nvr/gone/snapshot", "nvr/a/state", "other/gone/state"):
        subscriber.client.publish(f"firewatchd/{topic}", '{"fire": true}', 1, retain=True)
    subscriber.catch_up()
    site.daemon(broker.table, camera("a", quiet, "loop = true"))
    until(lambda: not subscriber.latest("gone/snapshot"), lambda: "the snapshot is still retained")
    subscriber.wait_for_state("a", fire=False)
    assert [topic for topic in broker.retained() if "gone" in topic] == [
        "firewatchd/other/gone/state"
    ]
