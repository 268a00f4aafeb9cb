"""A TCP proxy between the daemon and the broker, which breaks connections when a test asks."""

import itertools
import socket
import struct
import threading
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto

from .broker import Broker, mqtt_table

MQTT_5_CONNECT = b"MQTT\x05"
"""The protocol name and version in a CONNECT packet."""
UNSUPPORTED_VERSION_CONNACK = bytes([0x20, 2, 0, 1])


class Handshake(Enum):
    """What the proxy does with an MQTT 5 CONNECT. An MQTT 3.1.1 one is always forwarded."""

    FORWARD = auto()
    TCP_RESET = auto()
    CLOSE = auto()
    UNSUPPORTED_VERSION = auto()


class Proxy:
    def __init__(self, broker: Broker, handshakes: Iterable[Handshake] = ()) -> None:
        """Each MQTT 5 connection takes the next of `handshakes`. Any after those are forwarded."""
        self.broker_port = broker.port
        self.handshakes = itertools.chain(handshakes, itertools.repeat(Handshake.FORWARD))
        self.listener = broker.site.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.table = mqtt_table(self.listener.getsockname()[1])
        self.clients: list[socket.socket] = []
        self.drops_replies = False
        """While true, the daemon can't know which of its messages have reached the broker."""
        threading.Thread(target=self.accept, daemon=True).start()

    def cut_connections(self) -> None:
        """Also stops dropping replies, so that the next connection works."""
        while self.clients:
            with suppress(OSError):
                self.clients.pop().shutdown(socket.SHUT_RDWR)
        self.drops_replies = False

    def accept(self) -> None:
        while self.listener.fileno() >= 0:
            with suppress(OSError):
                client = self.listener.accept()[0]
                self.clients.append(client)
                threading.Thread(target=self.serve, args=[client], daemon=True).start()

    def serve(self, client: socket.socket) -> None:
        with client, suppress(OSError):
            connect = client.recv(1 << 16)
            match next(self.handshakes) if MQTT_5_CONNECT in connect else Handshake.FORWARD:
                case Handshake.FORWARD:
                    self.forward(client, connect)
                case Handshake.TCP_RESET:
                    # Closing a socket whose linger time is zero sends RST.
                    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                case Handshake.UNSUPPORTED_VERSION:
                    client.sendall(UNSUPPORTED_VERSION_CONNACK)

    def forward(self, client: socket.socket, connect: bytes) -> None:
        with socket.create_connection(("127.0.0.1", self.broker_port)) as broker:
            broker.sendall(connect)
            replies = threading.Thread(target=self.copy, args=[broker, client, True], daemon=True)
            replies.start()
            self.copy(client, broker, False)
            replies.join()

    def copy(self, source: socket.socket, target: socket.socket, is_reply: bool) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if not (is_reply and self.drops_replies):
                    target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
