"""The console over HTTP: access control, commands, zones, metrics and the event schema."""

import base64
import http.client
import json
import signal
import socket
import subprocess
import uuid

import jsonschema
import pytest
from rig import DEMO, DOWNLOADS, ROOT, until
from rig.site import camera

AWKWARD_ID = 'dock "1" \\ <b>é'


def fetch(site, path, method="GET", body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", site.console_port)
    connection.request(method, path, body, headers)
    response = connection.getresponse()
    return response.status, response.read()


def login(password):
    return {"Authorization": "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()}


@pytest.fixture
def daemon(site, broker, quiet):
    daemon = site.daemon(
        broker.table, camera("a", quiet, "loop = true"), camera(AWKWARD_ID, quiet, "loop = true")
    )
    daemon.wait_for_log("decoding with", times=2)
    return daemon


def test_an_address_other_than_loopback_needs_a_password(site):
    site.config.write_text("console.listen = '0.0.0.0:8780'\n" + camera("a", "a.mp4"))
    site.run("check -c site.toml", code=78).assert_printed("console.listen", "password")


def test_a_password_guards_all_but_healthz_and_guessing_is_slowed(site, quiet):
    site.daemon("console.password = 'hunter2:é'", camera("a", quiet)).wait_for_log("console is at")
    paths = ["/", "/metrics", "/api/cameras", f"/evidence/{uuid.uuid4()}/clip.mp4", "/other"]
    assert {fetch(site, path)[0] for path in paths * 2} == {401}
    assert fetch(site, "/healthz") == (200, b"ok\n")
    assert fetch(site, "/metrics", **login("hunter2:é"))[0] == 200
    guesses = [fetch(site, "/", **login(guess))[0] for guess in [*"abcdef", "hunter2:é"]]
    assert guesses == [401] * 5 + [429] * 2


def test_foreign_hosts_and_origins_are_refused(site, daemon):
    def drill(**headers):
        return fetch(site, "/api/command?camera=a", "POST", '{"action": "test"}', **headers)[0]

    for host in (
        "evil.example",
        "127.0.0.1.evil.example",
        "192.0.2.1",
        "localhost@evil.example",
        "",
    ):
        assert drill(Host=host) == fetch(site, "/api/cameras", Host=host)[0] == 403
    for origin in ("http://evil.example", "null", "http://127.0.0.1:1", f"{site.url}.evil.example"):
        assert drill(Origin=origin) == 403
    assert site.query_journal("SELECT count(*) FROM commands") == [0]
    assert drill(Origin=site.url) == drill(Host=f"localhost:{site.console_port}") == 204

    site.configure("console.hosts = ['nvr.example']", camera("a", "missing.mp4", "loop = true"))
    daemon.send_signal(signal.SIGHUP)
    daemon.wait_for_log("console is at", times=2)
    assert drill(Host="nvr.example") == drill(Origin="https://nvr.example") == 204


def test_nothing_outside_the_evidence_folder_is_served(site, daemon):
    linked = uuid.uuid4()
    (site.state / "evidence").mkdir()
    (site.state / f"evidence/{linked}.jpg").symlink_to(site.config)
    for path in (
        "/evidence/../journal.db",
        "/evidence/..%2F..%2Fsite.toml/snapshot.jpg",
        f"/evidence/{linked}/..%2Fjournal.db",
        f"/evidence/{linked}/snapshot.jpg",
        "/site.toml",
    ):
        status, body = fetch(site, path)
        assert status in (400, 404) and b"cameras" not in body


def test_a_port_that_is_taken_never_stops_detection(site, burning):
    with socket.create_server(("127.0.0.1", site.console_port)):
        daemon = site.daemon(camera("a", burning, "loop = true"))
        daemon.wait_for_log("cannot listen")
        daemon.wait_for_log("fire alarm")
    daemon.wait_for_log("console is at")


def test_bad_commands_and_zones_change_nothing(site, subscriber, daemon):
    bad = [
        {"action": "arm"},
        {"action": "snooze", "seconds": 28801},
        {"action": "test", "x": "y" * 4096},
    ]
    for body in bad:
        subscriber.command("a", **body)
        assert fetch(site, "/api/command?camera=a", "POST", json.dumps(body))[0] == 400
    subscriber.command("nobody", action="test")
    daemon.wait_for_log("is ignored", times=7)
    crossing = [{"name": "x", "points": [[0, 0], [1, 1], [1, 0], [0, 1]]}]
    for zones, status, message in [
        (crossing, 400, b"crosses"),
        ([[0] * 200_000], 413, b"limit"),
        (None, 400, b""),
        ([], 409, b"changed elsewhere"),
    ]:
        kind = {"Content-Type": "application/json"}
        answer = fetch(
            site, "/api/zones?camera=a", "PUT", json.dumps({"was": "", "zones": zones}), **kind
        )
        assert answer[0] == status and message in answer[1]
    assert not subscriber.events() and not (site.state / "zones").exists()
    assert site.query_journal("SELECT count(*) FROM commands") == [0]

    for _ in range(700):
        subscriber.command("a", action="resume")
    daemon.wait_for_log("over the limit of 10 a second")


def test_zones_saved_during_a_reload_apply_and_leave_the_new_config_whole(site):
    model = f"model.path = '{ROOT}/models/firewatch.onnx'"
    daemon = site.daemon(model, camera("a", DEMO, "loop = true\nrules.fire.persist = '1h'"))
    daemon.wait_for_log("console is at")
    version = site.api("zones", camera="a")["version"]
    fixed = "loop = true\n[[cameras.zones]]\nname = 'fixed'\npoints = [[0, 0], [0.1, 0], [0, 0.1]]"
    site.configure(model, camera("a", DEMO, fixed))
    daemon.send_signal(signal.SIGHUP)
    whole = {"name": "drawn", "points": [[0, 0], [1, 0], [1, 1], [0, 1]]}
    site.api("zones", {"was": version, "zones": [whole]}, "PUT", camera="a")
    daemon.wait_for_log("fire alarm in zone drawn")
    zones = site.api("zones", camera="a")
    assert [zones["configured"][0]["name"], zones["drawn"]] == ["fixed", [whole]]


def test_a_drill_is_delivered_and_a_snooze_expires_and_both_are_journalled(
    site, subscriber, daemon
):
    daemon.wait_for_log("connected to the broker")
    subscriber.wait_for_state("a", fire=False)
    subscriber.command("a", action="test")
    subscriber.wait_for_event(
        type="cleared",
        test=True,
        incident=subscriber.wait_for_event(type="alarm", test=True)["incident"],
    )
    assert until(lambda: subscriber.latest("a/snapshot"), daemon.log).startswith(b"\xff\xd8")
    subscriber.command("a", action="snooze", seconds=1)
    until(lambda: b"snoozed_until" in subscriber.latest("a/state"), daemon.log)
    subscriber.wait_for_state("a", snoozed_until=None)
    assert not any(b'"fire":true' in message.payload for message in subscriber.messages)
    assert [
        json.loads(body)["action"] for body in site.query_journal("SELECT body FROM commands")
    ] == [
        "test",
        "snooze",
    ]


def test_published_events_fit_the_schema(site, broker, subscriber, burning):
    zone = "[[cameras.zones]]\nname = 'all'\npoints = [[0, 0], [1, 0], [1, 1], [0, 1]]"
    site.daemon(
        broker.table,
        camera("a", burning, f"loop = true\nrules.fire.high_after = '4s'\n{zone}"),
        camera("b", "lost.mp4"),
    )
    subscriber.wait_for_event(type="escalated", zone="all")
    for action in ("test", "reset"):
        subscriber.command("a", action=action)
    subscriber.wait_for_event(type="cleared", test=False)
    schema = jsonschema.Draft202012Validator(
        json.loads((ROOT / "docs/event.schema.json").read_text())
    )
    assert {event["type"] for event in subscriber.events()} == {
        "alarm",
        "escalated",
        "cleared",
        "fault",
    }
    for event in subscriber.events():
        schema.validate(event)
        assert not schema.is_valid(
            {key: event[key] for key in ("id", "type", "node", "camera", "time")}
        )


def test_promtool_accepts_the_metrics_and_the_rules(site, daemon):
    promtool, rules = (
        DOWNLOADS / "prometheus/usr/bin/promtool",
        ROOT / "deploy/prometheus/rules.yml",
    )
    text = fetch(site, "/metrics")[1]
    subprocess.run([promtool, "check", "metrics"], input=text, check=True)
    subprocess.run([promtool, "check", "rules", rules], check=True)
    escaped = json.dumps(AWKWARD_ID, ensure_ascii=False)
    assert f'firewatchd_alarm{{camera={escaped},class="fire"}} 0'.encode() in text
    for name in (
        word
        for word in rules.read_text().replace("(", " ").replace("[", " ").split()
        if "firewatchd_" in word
    ):
        assert f"# TYPE {name} ".encode() in text
