"""One installation of firewatchd: a scratch folder, its config and its processes."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import urllib.parse
import urllib.request
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from . import BINARY, PASSWORD, until
from .process import Process, Result

HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))
"""An HTTP client that ignores any proxy in the environment."""
STRICT_GSTREAMER = {"G_DEBUG": "fatal-criticals"}
"""Makes any misuse of GStreamer abort firewatchd, and so fail the test."""

Environment = Mapping[str, str | Path]


def camera(name: str, url: str | Path, *settings: str) -> str:
    """A `[[cameras]]` table. Each of `settings` is more TOML: keys first, then any `zone`."""
    head = f"[[cameras]]\nid = {json.dumps(name)}\nurl = {json.dumps(str(url))}"
    return "\n".join([head, *settings, ""])


def rectangle(left: float, top: float, right: float, bottom: float) -> list[list[float]]:
    """The `points` of a rectangular zone."""
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def zone(name: str, points: list[list[float]], *settings: str) -> str:
    """A `[[cameras.zones]]` table, to pass to `camera`."""
    return "\n".join([f"[[cameras.zones]]\nname = '{name}'\npoints = {points}", *settings])


AROUND_THE_BIN = rectangle(0.4, 0.05, 0.85, 0.9)
"""Encloses the demo video's bin and all of its flames."""


class Site(ExitStack):
    """Leaving the `with` block kills every process that the site started."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder, self.process_count = folder, 0
        self.state, self.config = folder / "state", folder / "site.toml"
        self.console_port = self.reserve_port()
        self.url = f"http://127.0.0.1:{self.console_port}"

    def subsite(self, name: str) -> "Site":
        """A second installation in a subfolder, which closes with this one."""
        (self.folder / name).mkdir()
        return self.enter_context(Site(self.folder / name))

    def reserve_port(self, address: str = "127.0.0.1") -> int:
        """A TCP port that refuses connections until a server listens on it.

        The port stays bound, so the kernel gives it to no other test that runs in parallel.
        """
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        placeholder = self.enter_context(socket.socket(family))
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        placeholder.bind((address, 0))
        return placeholder.getsockname()[1]

    def certificate(self, name: str, hosts: str = "DNS:localhost,IP:127.0.0.1") -> None:
        """Writes a self-signed certificate to NAME.pem, and its key to NAME.key."""
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
            f" -subj /CN=localhost -addext subjectAltName={hosts}"
            f" -keyout {name}.key -out {name}.pem"
        )
        subprocess.run(command.split(), cwd=self.folder, check=True, capture_output=True)

    def start(self, *command: str | Path, env: Environment | None = None) -> Process:
        """Starts any program in the background."""
        self.process_count += 1
        log_file = self.folder / f"{self.process_count}.log"
        with log_file.open("w") as log:
            variables = {**os.environ, **(env or {})}
            process = Process(command, cwd=self.folder, stdout=log, stderr=log, env=variables)
        process.log_file = log_file
        self.callback(process.crash)
        return process

    def configure(self, *tables: str) -> None:
        """Writes site.toml, for the node `nvr`."""
        listen = f"console.listen = '127.0.0.1:{self.console_port}'"
        self.config.write_text("\n".join(["node = 'nvr'", "state_dir = 'state'", listen, *tables]))

    def daemon(
        self,
        *tables: str,
        wrapper: Sequence[str] = (),
        arguments: Sequence[str] = (),
        env: Environment | None = None,
    ) -> Process:
        """Starts the daemon, through the command `wrapper` if one is given.

        With no `tables`, the daemon uses site.toml as it stands.
        """
        if tables:
            self.configure(*tables)
        command: list[str | Path] = [*wrapper, BINARY, "--config", self.config, *arguments]
        return self.start(*command, env={**STRICT_GSTREAMER, **(env or {})})

    def reload(self, daemon: Process, *tables: str) -> None:
        """Writes `tables`, if there are any, sends SIGHUP, and waits for the reload to succeed."""
        if tables:
            self.configure(*tables)
        reloads = len(daemon.log_lines("reloaded the config"))
        daemon.send_signal(signal.SIGHUP)
        daemon.wait_for_log("reloaded the config", times=reloads + 1)

    def run(self, *arguments: str | Path, code: int = 0, env: Environment | None = None) -> Result:
        """Runs firewatchd to its end. Checks its exit code, and that it printed no password.

        Each string is split at spaces, and paths are not.
        """
        words = [w for a in arguments for w in (a.split() if isinstance(a, str) else [a])]
        variables: Environment = {"FIREWATCHD_STATE_DIR": self.state, **STRICT_GSTREAMER}
        done = subprocess.run(
            [BINARY, *words],
            cwd=self.folder,
            env={**os.environ, **variables, **(env or {})},
            capture_output=True,
            encoding="utf-8",
        )
        result = Result(done.stdout, done.stderr)
        assert done.returncode == code, f"exit code {done.returncode}:\n{result.output}"
        assert PASSWORD not in result.output, f"a password is in the output:\n{result.output}"
        return result

    def scan(self, *arguments: str | Path) -> list[dict[str, Any]]:
        """The events that `firewatchd scan --json` prints."""
        return self.run("scan --json", *arguments).json_lines()

    def api(self, path: str, body: object = None, method: str | None = None, **query: str) -> Any:
        """Calls the console's JSON API."""
        url = f"{self.url}/api/{path}?{urllib.parse.urlencode(query)}"
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        with HTTP.open(urllib.request.Request(url, data, headers, method=method)) as response:
            return json.loads(response.read() or "null")

    def draw_zones(self, camera_id: str, *zones: dict[str, Any]) -> None:
        """Replaces the camera's drawn zones, as the console's Save button does."""
        version = self.api("zones", camera=camera_id)["version"]
        self.api("zones", {"was": version, "zones": zones}, "PUT", camera=camera_id)

    def camera_status(self, camera_id: str) -> dict[str, Any]:
        return next(each for each in self.api("cameras")["cameras"] if each["id"] == camera_id)

    def wait_for_frames(self, camera_id: str, count: int) -> None:
        """Waits until the daemon has analysed `count` more of the camera's frames.

        An awake camera has five frames analysed a second, and a dozing one only its keyframes.
        Tests that expect no event wait this way, because a sleep proves nothing on a busy computer.
        """
        goal = self.camera_status(camera_id)["frames"] + count
        until(
            lambda: self.camera_status(camera_id)["frames"] >= goal,
            lambda: f"fewer than {goal} frames were analysed: {self.camera_status(camera_id)}",
        )

    def query_journal(self, sql: str) -> list[Any]:
        """The first column of each row."""
        with closing(sqlite3.connect(self.state / "journal.db")) as connection:
            return [row[0] for row in connection.execute(sql)]
