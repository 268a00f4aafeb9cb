"""The connection to the broker: status, TLS, logins, IPv6 and the protocol version."""

import itertools
import signal
import subprocess

import pytest
from rig import until
from rig.broker import AccessList, Broker, Subscriber
from rig.proxy import Handshake, Proxy
from rig.site import camera

TLS = "certfile site.pem\nkeyfile site.key"


@pytest.fixture
def fire_camera(brief_fire):
    """The table of a camera `a`, which alarms within a second and ends after two."""
    return camera("a", brief_fire, "rules.fire.persist = '0.5s'")


def test_the_status_is_online_until_the_daemon_dies(site, broker, subscriber):
    daemon = site.daemon(broker.table, camera("a", "missing.mp4", "loop = true"))
    subscriber.wait_for_status("online")
    # The broker may publish the last will of an earlier run late, which the daemon must correct.
    subscriber.publish("status", "offline", retain=True)
    until(lambda: subscriber.payloads("/status")[-2:] == [b"offline", b"online"], daemon.log)
    daemon.crash()
    subscriber.wait_for_status("offline")
    assert broker.retained()["firewatchd/nvr/status"] == b"offline"
    assert {message.qos for message in subscriber.messages} == {1}


def test_tls_and_passwords_are_enforced(site, fire_camera):
    site.certificate("site")
    site.certificate("other")
    users, port = site.folder / "users", site.reserve_port()
    subprocess.run(["mosquitto_passwd", "-b", "-c", users, "nvr", "hunter2"], check=True)
    subscriber = Subscriber(Broker(site, f"listener {port} 127.0.0.1", "password_file users", TLS))

    def mqtt(password, authority):
        url = f"mqtts://nvr:{password}@localhost:{port}"
        return f"[mqtt]\nurl = '{url}'\nca_file = '{authority}.pem'"

    for table, code, message in [
        (mqtt("hunter2", "site"), 0, "went through and back"),
        (mqtt("hunter2x", "site"), 1, "refused the login"),
        (mqtt("hunter2", "other"), 1, "mqtt.ca_file"),
    ]:
        site.configure(table, fire_camera)
        site.run("check --config site.toml --connect", code=code).assert_printed(message)
    site.daemon(mqtt("hunter2", "site"), fire_camera).wait_for_exit(0)
    assert subscriber.event_types("a") == ["alarm"]


def ipv6_broker(site, *settings):
    """Returns the broker, and the host and port of its IPv6 listener."""
    try:
        port = site.reserve_port("::1")
    except OSError:
        pytest.skip("needs IPv6 on the loopback interface")
    return Broker(site, f"listener {port} ::1", "allow_anonymous true", *settings), f"[::1]:{port}"


@pytest.mark.parametrize("scheme", ["mqtt", "mqtts"])
def test_a_broker_at_an_ipv6_address_gets_the_alarm(site, fire_camera, scheme):
    site.certificate("site", "IP:::1")
    server_tls, trust = (TLS, "ca_file = 'site.pem'") if scheme == "mqtts" else ("", "")
    broker, address = ipv6_broker(site, server_tls)
    subscriber = Subscriber(broker)
    site.configure(f"[mqtt]\nurl = '{scheme}://{address}'", trust, fire_camera)
    site.run("check --config site.toml --connect").assert_printed("went through and back")
    site.daemon().wait_for_exit(0)
    assert subscriber.event_types("a") == ["alarm"]


def test_a_certificate_for_another_address_is_refused_over_ipv6(site, fire_camera):
    site.certificate("site", "IP:127.0.0.1")
    _, address = ipv6_broker(site, TLS)
    site.configure(f"[mqtt]\nurl = 'mqtts://{address}'\nca_file = 'site.pem'", fire_camera)
    site.run("check --config site.toml --connect", code=1).assert_printed("FAILED  broker", "TLS")


@pytest.mark.parametrize(
    "refusal", [Handshake.UNSUPPORTED_VERSION, Handshake.CLOSE], ids=lambda each: each.name
)
def test_a_broker_without_mqtt_5_gets_the_alarm_over_3_1_1(
    site, broker, subscriber, fire_camera, refusal
):
    proxy = Proxy(broker, itertools.repeat(refusal))
    assert "MQTT 3.1.1" in site.daemon(proxy.table, fire_camera).wait_for_exit(0)
    assert subscriber.event_types("a") == ["alarm"]


@pytest.mark.parametrize(
    "failure", [Handshake.TCP_RESET, Handshake.CLOSE], ids=lambda each: each.name
)
def test_after_one_broken_handshake_a_denied_alarm_is_still_a_fault_and_is_kept(
    site, burning, failure
):
    """Under MQTT 3.1.1 a broker acknowledges what its ACL drops, so the daemon must stay on 5."""
    acl = AccessList(site, "firewatchd/nvr/a/event")
    broker = Broker(site, acl.setting)
    subscriber = Subscriber(broker)
    daemon = site.daemon(Proxy(broker, [failure]).table, camera("a", burning, "loop = true"))
    subscriber.wait_for_state("a", fire=True)
    until(lambda: b"delivery" in subscriber.latest("a/state"), daemon.log, timeout_s=30)
    acl.allow_all(broker)
    # A restart sends the waiting alarm at once. Otherwise the next try is 15 s away.
    daemon.end(signal.SIGTERM)
    site.daemon()
    subscriber.wait_for_event(camera="a", type="alarm")
