import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import pytest
from firewatch_kit.__main__ import main
from rig import BINARY

MODELS = Path(__file__).parents[1]
ROOT = MODELS.parent
CHECKPOINT = MODELS / "firewatch.safetensors"
FLAME = "0.625 0.5 0.14 0.32"


@pytest.fixture
def fire_picture():
    return cv2.imread(str(MODELS / "self-test-fire.jpg"), cv2.IMREAD_COLOR_RGB)


@pytest.fixture
def firewatchd(tmp_path):
    """Runs the release binary on a model; gives its JSON lines, or its log if it is to fail."""

    def run(model, *words, code=0, more=""):
        config = tmp_path / "config.toml"
        config.write_text(f"[model]\npath = '{model}'\n{more}")
        done = subprocess.run([BINARY, *words, "--config", config], capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stderr if code else [json.loads(line) for line in done.stdout.splitlines()]

    return run


@pytest.fixture
def data(tmp_path):
    """A data set of the two self-test pictures, named fire and quiet, in each split."""
    root = tmp_path / "data"
    for split in ("train", "val"):
        pictures, labels = (root / kind / split for kind in ("images", "labels"))
        for folder in (pictures, labels):
            folder.mkdir(parents=True)
        for name, text in (("fire", f"0 {FLAME}\n"), ("quiet", "")):
            shutil.copy(MODELS / f"self-test-{name}.jpg", pictures / f"{name}.jpg")
            (labels / f"{name}.txt").write_text(text)
    return root


@pytest.fixture
def kit(data, monkeypatch, capsys):
    """Runs a command of the kit on `data`, and gives the JSON that it prints."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["kit", *map(str, words), "--data", str(data)])
        main()
        return json.loads(capsys.readouterr().out.strip().rpartition("\n")[2] or "null")

    return run
