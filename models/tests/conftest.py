import json
import os
import subprocess
from pathlib import Path

import cv2
import firewatch_kit  # noqa: F401  (turns telemetry off before the libraries load)
import pytest

MODELS = Path(__file__).parents[1]
ROOT = MODELS.parent


@pytest.fixture
def shared():
    """Labelled pictures and the reference model, which are not in the repository."""
    path = ROOT.parent / "shared"
    if not path.exists():
        assert "CI" not in os.environ, f"{path} must be there in CI"
        pytest.skip("needs ../shared")
    return path


@pytest.fixture
def fire_picture():
    return cv2.imread(str(MODELS / "self-test-fire.jpg"), cv2.IMREAD_COLOR_RGB)


@pytest.fixture
def firewatchd(tmp_path):
    """Runs the release binary on a model; gives its JSON lines, or its log if it is to fail."""
    binary = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/firewatchd"

    def run(model, *words, code=0, more=""):
        config = tmp_path / "config.toml"
        config.write_text(f"[model]\npath = '{model}'\n{more}")
        done = subprocess.run([binary, *words, "--config", config], capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stderr if code else [json.loads(line) for line in done.stdout.splitlines()]

    return run
