"""Fixed builds of ONNX Runtime, whichever one is installed, and a wrapper that fails on demand."""

import subprocess
from pathlib import Path

from . import DOWNLOADS, ROOT
from .site import Environment, Site


def pinned_runtime(build: str) -> Path:
    """The library of the `cpu` or `openvino` build, which is downloaded on first use."""
    DOWNLOADS.mkdir(parents=True, exist_ok=True)
    folder = DOWNLOADS / build
    # The lock keeps tests that run in parallel from writing the same folder.
    subprocess.run(
        ["flock", f"{folder}.lock", ROOT / "deploy/fetch-runtime", build, folder], check=True
    )
    return folder / "libonnxruntime.so"


def compile_library(source: Path, library: Path) -> Path:
    subprocess.run(["cc", "-std=gnu17", "-shared", "-fPIC", source, "-o", library], check=True)
    return library


def failing_runtime(site: Site, build: str = "cpu") -> Environment:
    """The variables that make firewatchd load failing_runtime.c, which lists the failures."""
    source = Path(__file__).with_name("failing_runtime.c")
    wrapper = compile_library(source, site.folder / "failing_runtime.so")
    return {"ORT_DYLIB_PATH": wrapper, "REAL_RUNTIME": pinned_runtime(build)}
