"""Real processes on loopback, for the Python tests and the benchmarks."""

import os
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).parents[2]
BINARY = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/firewatchd"
DEMO = ROOT / "demo/demo.mp4"
"""A bin catches fire at 3 s, and burns until the end at 12 s."""

T = TypeVar("T")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(probe: Callable[[], T | None], what: Callable[[], str], patience_s: float = 90) -> T:
    """The first true answer. Only a failure waits long."""
    deadline = time.monotonic() + patience_s
    while not (answer := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(what())
        time.sleep(0.05)
    return answer


def ffmpeg(target: Path, *words: str | Path) -> Path:
    """Text is split at spaces, and paths are not."""
    split = [part for w in words for part in (w.split() if isinstance(w, str) else [str(w)])]
    subprocess.run(["ffmpeg", "-v", "error", "-y", *split, target], check=True)
    return target
