"""A mosquitto broker, and a subscriber that records everything published on it."""

import json
import signal
import time
import uuid
from dataclasses import dataclass
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from . import until
from .site import Site


def mqtt_table(port: int) -> str:
    return f"[mqtt]\nurl = 'mqtt://127.0.0.1:{port}'\n"


class Broker:
    """Anyone may connect at `port`. `settings` are more lines for mosquitto.conf.

    A test of TLS or passwords adds a second `listener` in `settings` for the daemon to use.
    """

    def __init__(self, site: Site, *settings: str) -> None:
        self.site, self.port = site, site.reserve_port()
        self.table = mqtt_table(self.port)
        has_second_listener = any(line.startswith("listener") for line in settings)
        lines = [
            f"per_listener_settings {str(has_second_listener).lower()}",
            # Otherwise a mosquitto started by root becomes a user who can't read the site's folder.
            "user root",
            "persistence true",
            "max_queued_messages 0",
            f"listener {self.port} 127.0.0.1",
            "allow_anonymous true",
            *settings,
        ]
        (site.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        self.start()

    def start(self) -> None:
        self.process = self.site.start("/usr/sbin/mosquitto", "-c", "mosquitto.conf")
        self.process.wait_for_log("running")

    def stop(self) -> None:
        self.process.end(signal.SIGTERM)

    def erase_saved_data(self) -> None:
        """Makes a stopped broker forget its retained messages and its sessions."""
        (self.site.folder / "mosquitto.db").unlink()

    def retained(self) -> dict[str, bytes]:
        """The payload of each retained topic."""
        with Subscriber(self) as subscriber:
            return {each.topic: each.payload for each in subscriber.messages if each.retained}


class AccessList:
    """An ACL file that denies one topic. Pass `setting` to the `Broker`."""

    setting = "acl_file acl"

    def __init__(self, site: Site, denied_topic: str) -> None:
        self.file = site.folder / "acl"
        self.file.write_text(f"topic #\ntopic deny {denied_topic}\n")

    def allow_all(self, broker: Broker) -> None:
        self.file.write_text("topic #\n")
        broker.process.send_signal(signal.SIGHUP)
        broker.process.wait_for_log("Reloading config")


@dataclass(frozen=True)
class Message:
    received_at: float
    """By `time.monotonic`."""
    topic: str
    payload: bytes
    qos: int
    retained: bool


class Subscriber:
    """Has a persistent session, and so misses no message while the broker restarts."""

    def __init__(self, broker: Broker) -> None:
        self.messages: list[Message] = []
        self.client = Client(CallbackAPIVersion.VERSION2, uuid.uuid4().hex, clean_session=False)
        self.client.on_message = self.record
        self.client.reconnect_delay_set(1, 1)
        self.client.connect("127.0.0.1", broker.port)
        self.client.subscribe([("firewatchd/#", 1), ("homeassistant/#", 1), ("sync", 1)])
        self.client.loop_start()
        broker.site.callback(self.__exit__)
        self.catch_up()

    def __enter__(self) -> "Subscriber":
        return self

    def __exit__(self, *_: object) -> None:
        self.client.disconnect()
        self.client.loop_stop()

    def record(self, _client: Client, _data: None, message: MQTTMessage) -> None:
        payload = bytes(message.payload)
        self.messages.append(
            Message(time.monotonic(), message.topic, payload, message.qos, message.retain)
        )

    def catch_up(self) -> None:
        """Waits until every message that the broker has accepted so far has arrived."""
        marker = uuid.uuid4().bytes
        self.client.publish("sync", marker, 1)
        until(lambda: marker in self.payloads("sync"), lambda: "the broker does not answer")

    def publish(self, topic: str, payload: str, retain: bool = False) -> None:
        """`topic` is below firewatchd/nvr/."""
        self.client.publish(f"firewatchd/nvr/{topic}", payload, 1, retain)

    def command(self, camera: str, **body: object) -> None:
        self.publish(f"{camera}/command", json.dumps(body))

    def payloads(self, topic_ending: str) -> list[bytes]:
        return [each.payload for each in self.messages if each.topic.endswith(topic_ending)]

    def latest(self, topic_ending: str) -> bytes:
        """The last payload on the topic, or no bytes if there has been none."""
        return (self.payloads(topic_ending) or [b""])[-1]

    def events(self, **wanted: object) -> list[dict[str, Any]]:
        """The events so far that have the `wanted` fields. Each gains the key `received_at`."""
        events = []
        for message in self.messages:
            if message.topic.endswith("/event"):
                event = json.loads(message.payload)
                assert message.topic == f"firewatchd/{event['node']}/{event['camera']}/event"
                assert message.qos == 1 and not message.retained, message
                events.append(event | {"received_at": message.received_at})
        return [event for event in events if wanted.items() <= event.items()]

    def event_types(self, camera: str) -> list[str]:
        """The type of each event that the broker has accepted from the camera, in order."""
        self.catch_up()
        return [event["type"] for event in self.events(camera=camera)]

    def wait_for_event(self, **wanted: object) -> dict[str, Any]:
        """Returns the first event that has the `wanted` fields."""
        return until(lambda: self.events(**wanted), lambda: f"no {wanted} in {self.events()}")[0]

    def wait_for_state(self, camera: str, **wanted: object) -> dict[str, Any]:
        """Waits until the camera's state has the `wanted` values. A missing key counts as None."""
        topic = f"/{camera}/state"

        def probe() -> dict[str, Any] | None:
            state = json.loads(self.latest(topic) or "{}")
            return state if all(state.get(key) == wanted[key] for key in wanted) else None

        return until(probe, lambda: f"the state is {self.latest(topic)!r}, and not {wanted}")

    def wait_for_status(self, status: str, topic_ending: str = "/status") -> None:
        until(
            lambda: self.latest(topic_ending) == status.encode(),
            lambda: f"the status is {self.latest(topic_ending)!r}, and not {status}",
        )

    def snooze(self, camera: str, seconds: float) -> str:
        """Snoozes the camera, and returns `snoozed_until` once the daemon has published it."""
        self.command(camera, action="snooze", seconds=seconds)
        return until(
            lambda: json.loads(self.latest(f"/{camera}/state") or "{}").get("snoozed_until"),
            lambda: f"camera {camera} was not snoozed",
        )
