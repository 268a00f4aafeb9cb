"""Runs firewatchd, brokers and cameras as real processes on loopback, for tests and benchmarks."""

import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
BINARY = Path(os.environ.get("BINARY_UNDER_TEST", TARGET / "release/firewatchd")).absolute()
DOWNLOADS = TARGET / "tmp"
"""Holds promtool and builds of ONNX Runtime from one run of the tests to the next."""
DEMO = ROOT / "demo/demo.mp4"
"""A video in which a bin catches fire at 3 s, and burns until the end at 12 s."""
FIRE_JPEG = ROOT / "models/self-test-fire.jpg"
"""A picture of the same bin on fire."""
PASSWORD = "hunter2"
"""Every password in the tests contains this word, and firewatchd must never print the word."""

T = TypeVar("T")


def until(probe: Callable[[], T | None], failure: Callable[[], str], timeout_s: float = 90) -> T:
    """Polls `probe` and returns its first true value. `failure` gives the timeout's message."""
    deadline = time.monotonic() + timeout_s
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(failure())
        time.sleep(0.05)
    return value


def ffmpeg(output: Path, *arguments: str | Path) -> Path:
    """Runs ffmpeg and returns `output`. Each string is split at spaces, and paths are not."""
    words = [w for each in arguments for w in (each.split() if isinstance(each, str) else [each])]
    subprocess.run(["ffmpeg", "-v", "error", "-y", *words, output], check=True)
    return output
