"""What a subscriber receives during an incident, from `alarm` to `cleared`."""

import json
from datetime import datetime

from rig import DEMO, ffmpeg
from rig.broker import Subscriber
from rig.rtsp_server import RtspServer, file_stream
from rig.site import camera

ALARM_FIELDS = {
    *("id", "type", "node", "camera", "time", "incident", "class", "severity"),
    *("confidence", "area_ratio", "duration_s", "box", "zone", "test", "verifier_score"),
}


def test_an_incident_runs_from_alarm_to_cleared_with_every_field(site, broker, subscriber):
    # The place takes a few seconds to count as calm, so the yard stays in view after the fire.
    dying = "-vf reverse,tpad=stop_mode=clone:stop_duration=6 -preset ultrafast"
    dying_fire = ffmpeg(site.folder / "out.mp4", "-i", DEMO, dying)
    name, rules = "大门 1", "rules.fire.clear_after = '1s'\nrules.fire.high_after = '5s'"
    site.daemon(broker.table, camera(name, dying_fire, rules)).wait_for_exit(0)

    assert subscriber.event_types(name) == ["alarm", "escalated", "cleared"]
    alarm, escalated, cleared = subscriber.events()
    assert alarm.keys() - {"received_at"} == ALARM_FIELDS
    assert (alarm["node"], alarm["camera"]) == ("nvr", name)
    assert (alarm["severity"], escalated["severity"]) == ("medium", "high")
    assert alarm["verifier_score"] == cleared["verifier_score"] > 0.9
    assert datetime.fromisoformat(alarm["time"]).tzinfo
    assert alarm["incident"] == cleared["incident"] and alarm["id"] != cleared["id"]
    assert any(json.loads(state)["fire"] for state in subscriber.payloads("/state"))

    # A new subscriber gets what is retained, and no event.
    newcomer = Subscriber(broker)
    assert newcomer.latest("/status") == b"offline"
    assert newcomer.latest("/state") == b'{"fire":false,"smoke":false,"faults":[]}'
    assert newcomer.events() == []
    assert {message.qos for message in subscriber.messages + newcomer.messages} == {1}


def test_in_real_footage_a_fire_alarms_and_traffic_does_not(site, broker, subscriber, shared):
    server = RtspServer(
        site,
        fire=file_stream(shared / "clips/roadside_car_fire.mp4"),
        traffic=file_stream(shared / "clips/avenue_traffic_1.mp4"),
    )
    daemon = site.daemon(broker.table, *(camera(n, server.url(n)) for n in ("fire", "traffic")))
    assert subscriber.wait_for_event(camera="fire", **{"class": "fire"})["type"] == "alarm"
    daemon.wait_for_log("id=traffic", "video from")
    daemon.wait_for_log("id=traffic", "ended the stream")
    daemon.stop()
    assert subscriber.event_types("traffic") == []


def test_a_latched_alarm_ends_on_a_reset_but_not_on_a_retained_or_malformed_one(
    site, broker, subscriber
):
    then_a_quiet_minute = "-vf reverse,tpad=stop_mode=clone:stop_duration=60 -ss 6"
    video = ffmpeg(site.folder / "out.mp4", "-i", DEMO, then_a_quiet_minute, "-preset ultrafast")
    subscriber.publish("latched/command", '{"action": "reset"}', retain=True)
    # An oversized retained command must not break the connection each time the daemon subscribes.
    subscriber.publish("unlatched/command", "x" * 20_000, retain=True)
    subscriber.catch_up()
    rules = "rules.fire.persist = '1s'\nrules.fire.clear_after = '1s'"
    daemon = site.daemon(
        broker.table,
        camera("latched", video, rules, "rules.fire.latch = true"),
        camera("unlatched", video, rules),
    )
    daemon.wait_for_log("/latched/command", "retained")
    subscriber.wait_for_event(camera="unlatched", type="cleared")
    subscriber.publish("latched/command", "reset")
    daemon.wait_for_log("/latched/command", "ignored: send")
    assert json.loads(broker.retained()["firewatchd/nvr/latched/state"])["fire"]

    subscriber.command("latched", action="reset")
    cleared = subscriber.wait_for_event(camera="latched", type="cleared")
    assert cleared["incident"] == subscriber.events(camera="latched", type="alarm")[0]["incident"]
    assert daemon.stop().count("connected to the broker") == 1
