import json
import shutil
import sys

from conftest import MODELS
from firewatch_kit import network
from firewatch_kit.__main__ import main


def test_train_resume_export_and_eval(tmp_path, monkeypatch, capsys, firewatchd):
    for split in ("train", "val"):
        pictures, labels = (tmp_path / kind / split for kind in ("images", "labels"))
        shutil.copytree(MODELS, pictures, ignore=lambda _, n: [x for x in n if ".jpg" not in x])
        labels.mkdir(parents=True)
        (labels / "self-test-fire.txt").write_text("0 0.625 0.5 0.14 0.32\r\n")

    def kit(*words):
        monkeypatch.setattr(sys, "argv", ["kit", *map(str, words), "--data", str(tmp_path)])
        main()
        return capsys.readouterr().out.strip().rpartition("\n")[2]

    start, run = MODELS / "firewatch.safetensors", tmp_path / "run"
    train = ("train", "--start", start, "--out", run, "--batch", 2, "--minutes")
    first = json.loads(kit(*train, 1e-6))
    second = json.loads(kit(*train, first["seconds"] / 60 + 1e-6))
    assert (first["steps"], second["steps"]) == (1, 2)
    weights = run / "weights.safetensors"
    stems = [network.load(path).model[0].conv.weight for path in (start, weights)]
    assert not stems[0].equal(stems[1])

    kit("export", weights, run / "new.onnx")
    scores = json.loads(kit("eval", run / "new-int8.onnx"))
    assert (scores["burning_found"], scores["empty_flagged"]) == ("1 of 1", "0 of 1")
    (line,) = firewatchd(run / "new-int8-gated.onnx", "detect", MODELS / "self-test-fire.jpg")
    assert line["detections"][0]["class"] == "fire"
