"""mosquitto, a subscriber that misses nothing, and a link between broker and daemon to cut."""

import json
import signal
import socket
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from . import free_port, until
from .site import Site


def table(port: int) -> str:
    return f"[mqtt]\nurl = 'mqtt://127.0.0.1:{port}'\n"


class Broker:
    def __init__(self, site: Site, settings: str = "") -> None:
        self.site, self.port = site, free_port()
        self.table = table(self.port)
        # As root it would become a user who can't read the scratch folder.
        (site.folder / "mosquitto.conf").write_text(
            f"user root\nlistener {self.port} 127.0.0.1\nallow_anonymous true\n"
            f"persistence true\nmax_queued_messages 0\n{settings}\n"
        )
        self.start()

    def start(self) -> None:
        self.process = self.site.start("/usr/sbin/mosquitto", "-c", "mosquitto.conf")
        self.process.says("running")

    def stop(self) -> None:
        self.process.end(signal.SIGTERM)

    def retained(self) -> dict[str, bytes]:
        with Subscriber(self) as latecomer:
            return {message.topic: message.payload for message in latecomer.all if message.retained}


@dataclass(frozen=True)
class Message:
    at: float
    topic: str
    payload: bytes
    retained: bool


class Subscriber:
    def __init__(self, broker: Broker) -> None:
        self.all: list[Message] = []
        self.client = Client(CallbackAPIVersion.VERSION2, uuid.uuid4().hex, clean_session=False)
        self.client.on_message = self.take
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

    def take(self, _client: Client, _data: None, message: MQTTMessage) -> None:
        self.all.append(
            Message(time.monotonic(), message.topic, bytes(message.payload), message.retain)
        )

    def catch_up(self) -> None:
        """Returns once it has all that the broker held for it."""
        mark = uuid.uuid4().bytes
        self.client.publish("sync", mark, 1)
        until(lambda: any(message.payload == mark for message in self.all), lambda: "no echo")

    def command(self, camera: str, **body: object) -> None:
        self.client.publish(f"firewatchd/nvr/{camera}/command", json.dumps(body), 1)

    def events(self, **wanted: object) -> list[dict[str, Any]]:
        """Each with `heard_at`, by the monotonic clock."""
        heard = (message for message in self.all if message.topic.endswith("/event"))
        events = (json.loads(message.payload) | {"heard_at": message.at} for message in heard)
        return [event for event in events if wanted.items() <= event.items()]

    def event(self, **wanted: object) -> dict[str, Any]:
        found = until(lambda: self.events(**wanted), lambda: f"no {wanted} in {self.events()}")
        return found[0]

    def latest(self, topic: str) -> bytes:
        payloads = [message.payload for message in self.all if message.topic.endswith(topic)]
        return payloads[-1] if payloads else b""

    def state(self, camera: str, **wanted: object) -> dict[str, Any]:
        """Waits until the camera's state has these values. A missing key counts as None."""

        def probe() -> dict[str, Any] | None:
            state = json.loads(self.latest(f"/{camera}/state") or "{}")
            return state if all(state.get(key) == wanted[key] for key in wanted) else None

        return until(probe, lambda: f"not {wanted}: {self.latest(f'/{camera}/state')!r}")


class Relay:
    """Passes connections on to the broker."""

    def __init__(self, broker: Broker) -> None:
        self.listener = broker.site.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.table = table(self.listener.getsockname()[1])
        self.sockets: list[socket.socket] = []
        self.is_deaf = False
        """The broker's answers are lost, so the daemon can't know what has arrived."""
        threading.Thread(target=self.accept, args=[broker.port], daemon=True).start()

    def accept(self, port: int) -> None:
        while self.listener.fileno() >= 0:
            with suppress(OSError):
                near = self.listener.accept()[0]
                self.sockets.append(near)
                try:
                    far = socket.create_connection(("127.0.0.1", port))
                except OSError:
                    near.close()
                    continue
                for pair in ((near, far, False), (far, near, True)):
                    threading.Thread(target=self.pump, args=pair, daemon=True).start()

    def pump(self, source: socket.socket, target: socket.socket, is_answer: bool) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if not (is_answer and self.is_deaf):
                    target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
        source.close()

    def cut(self) -> None:
        while self.sockets:
            with suppress(OSError):
                self.sockets.pop().shutdown(socket.SHUT_RDWR)
        self.is_deaf = False
