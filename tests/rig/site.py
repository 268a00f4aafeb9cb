"""A scratch folder, with a daemon and whatever else runs in it."""

import json
import os
import signal
import sqlite3
import subprocess
import urllib.parse
import urllib.request
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import psutil

from . import BINARY, ROOT, free_port, until

HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def camera(name: str, url: str | Path, more: str = "") -> str:
    return f"[[cameras]]\nid = {json.dumps(name)}\nurl = {json.dumps(str(url))}\n{more}\n"


class Process(psutil.Popen):
    log_file: Path

    def log(self) -> str:
        return self.log_file.read_text()

    def cpu_s(self) -> float:
        return sum(self.cpu_times()[:2])

    def says(self, words: str, times: int = 1) -> None:
        until(lambda: self.log().count(words) >= times, lambda: f"no {words!r} in:\n{self.log()}")

    def end(self, how: signal.Signals = signal.SIGKILL) -> int:
        if self.poll() is None:
            self.send_signal(how)
        return self.wait(30)


class Site(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder, self.port, self.started = folder, free_port(), 0
        self.state, self.config = folder / "state", folder / "site.toml"
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self, *command: str | Path, env: Mapping[str, str | Path] | None = None) -> Process:
        self.started += 1
        log_file = self.folder / f"{self.started}.log"
        with log_file.open("w") as log:
            variables = {**os.environ, **(env or {})}
            process = Process(command, cwd=self.folder, stdout=log, stderr=log, env=variables)
        process.log_file = log_file
        self.callback(process.end)
        return process

    def configure(self, *tables: str) -> None:
        head = f"node = 'nvr'\nstate_dir = 'state'\nconsole.listen = '127.0.0.1:{self.port}'\n"
        self.config.write_text(head + "\n".join(tables))

    def daemon(
        self,
        *tables: str,
        under: Sequence[str] = (),
        words: Sequence[str] = (),
        env: Mapping[str, str | Path] | None = None,
    ) -> Process:
        """With no tables, it keeps the config as it is."""
        if tables:
            self.configure(*tables)
        # Any misuse of GStreamer then ends the daemon.
        variables = {"G_DEBUG": "fatal-criticals", **(env or {})}
        return self.start(*under, BINARY, "--config", self.config, *words, env=variables)

    def rtsp_server(self, **files: Path) -> str:
        """gst-rtsp-server, playing each H.264 or H.265 file once. Gives the URL up to the name."""
        streams = [
            f'{name}=filesrc location="{file}" ! qtdemux ! {codec}parse ! rtp{codec}pay name=pay0'
            for name, file in files.items()
            for codec in ["h265" if "h265" in file.name else "h264"]
        ]
        server = self.start("/usr/bin/python3", ROOT / "tests/rtsp_camera.py", *streams)
        server.says("\n")
        return f"rtsp://127.0.0.1:{int(server.log().split()[0])}/"

    def api(self, path: str, body: object = None, method: str | None = None, **query: str) -> Any:
        url = f"{self.url}/api/{path}?{urllib.parse.urlencode(query)}"
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        with HTTP.open(urllib.request.Request(url, data, headers, method=method)) as response:
            return json.loads(response.read() or "null")

    def journal(self, query: str) -> list[Any]:
        """The first column."""
        with closing(sqlite3.connect(self.state / "journal.db")) as connection:
            return [row[0] for row in connection.execute(query)]


def scan(*words: str | Path) -> list[dict[str, Any]]:
    lines = subprocess.check_output([BINARY, "scan", "--json", *words]).splitlines()
    return [json.loads(line) for line in lines]
