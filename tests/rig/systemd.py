"""Receives the notifications that the daemon sends to systemd."""

import socket
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue

from .process import Process
from .site import Environment, Site


class NotifySocket:
    def __init__(self, site: Site) -> None:
        self.site, self.path = site, site.folder / "notify"
        self.socket = site.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.socket.bind(str(self.path))
        self.notifications: SimpleQueue[str] = SimpleQueue()
        # The daemon blocks if the socket fills up, so a thread reads all the time, as systemd does.
        threading.Thread(target=self.read, daemon=True).start()
        site.callback(self.socket.shutdown, socket.SHUT_RD)

    def read(self) -> None:
        with suppress(OSError):
            while data := self.socket.recv(4096):
                self.notifications.put(data.decode().strip())

    def daemon_with_watchdog(self, *tables: str, env: Environment) -> Process:
        """Starts the daemon as `WatchdogSec=3` would. A healthy daemon then pings every second."""
        variables = {**env, "NOTIFY_SOCKET": self.path, "WATCHDOG_USEC": "3000000"}
        set_pid = ["sh", "-c", 'WATCHDOG_PID=$$ exec "$@"', "-"]
        return self.site.daemon(*tables, wrapper=set_pid, env=variables)

    def receive(self, timeout_s: float = 60) -> str:
        return self.notifications.get(timeout=timeout_s)

    def receive_for(self, seconds: float) -> list[str]:
        """The notifications that are waiting, and those that arrive in the next `seconds`."""
        deadline, received = time.monotonic() + seconds, []
        with suppress(Empty):
            while (left_s := deadline - time.monotonic()) > 0:
                received.append(self.receive(left_s))
        return received

    def wait_for_silence(self) -> None:
        """Waits until no ping has come for five seconds, by when systemd would have restarted."""
        with suppress(Empty):
            for _ in range(40):
                self.receive(5)
            raise AssertionError("the daemon still pings the watchdog")
