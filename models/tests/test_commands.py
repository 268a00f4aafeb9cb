import cv2
import pytest
import torch
from conftest import CHECKPOINT, MODELS, ROOT
from firewatch_kit import predict
from firewatch_kit.checkpoint import Checkpoint
from transformers import Dinov2Config, Dinov2Model

DEMO = ROOT / "demo/demo.mp4"
FIRE = MODELS / "self-test-fire.jpg"


def alarms(firewatchd, model):
    events = firewatchd(model, "scan", "--json", DEMO)
    return [event["offset_s"] for event in events if event.get("class") == "fire"]


def test_yolov8_trains_resumes_exports_and_alarms(tmp_path, kit, firewatchd):
    run = tmp_path / "run"
    train = ("train", "--start", CHECKPOINT, "--out", run, "--batch", 2, "--freeze", 1)
    assert kit(*train, "--minutes", 1e-6)["steps"] == 1
    assert kit(*train, "--epochs", 2)["steps"] == 2
    before, after = (Checkpoint.read(p).weights for p in (CHECKPOINT, run / "weights.safetensors"))
    for name in ("conv.weight", "bn.running_mean"):
        assert before[f"model.0.{name}"].equal(after[f"model.0.{name}"])
        assert not before[f"model.1.{name}"].equal(after[f"model.1.{name}"])
    with pytest.raises(SystemExit, match="repeat that run's options"):
        kit(*train, "--epochs", 3, "--freeze", 2)

    kit("export", run / "weights.safetensors", run / "new.onnx")
    scores = kit("eval", run / "new-int8.onnx", "--plot", run / "curves.svg")
    assert (scores["burning_found"], scores["empty_flagged"]) == ("1 of 1", "0 of 1")
    assert "AP50" in (run / "curves.svg").read_text()
    assert 6 <= alarms(firewatchd, run / "new-int8-gated.onnx")[0] < 8
    whole, half = (
        firewatchd(run / name, "detect", FIRE)[0]["detections"][0]
        for name in ("new.onnx", "new-fp16.onnx")
    )
    assert half["box"] == pytest.approx(whole["box"], abs=0.005)
    assert half["confidence"] == pytest.approx(whole["confidence"], abs=0.01)


def test_yolov5_learns_from_scratch_with_a_teacher_and_exports(
    tmp_path, kit, firewatchd, fire_picture
):
    torch.manual_seed(0)
    small = Dinov2Config(hidden_size=24, num_hidden_layers=1, num_attention_heads=2)
    Dinov2Model(small).save_pretrained(tmp_path / "teacher")
    run, options = tmp_path / "run", ("--size", 128, "--batch", 4, "--epochs", 24)
    kit("train", "--family", "yolov5", "--out", run, "--teacher", tmp_path / "teacher", *options)
    kit("export", run / "weights.safetensors", run / "new.onnx")
    weights = Checkpoint.read(run / "weights.safetensors").weights
    for zero_at_first in ("cbam.spatial", "convnextv2.shrink", "stage.m.0.cv2.pooled.norm"):
        assert weights[f"model.6.{zero_at_first}.weight"].abs().max() > 1e-3
    network = predict.from_network(Checkpoint.read(run / "weights.safetensors").model(), 128)
    # Already at the input's size, so that the kit and the daemon need not scale it alike.
    picture, path = cv2.resize(fire_picture, (128, 64)), tmp_path / "small.png"
    cv2.imwrite(path, picture[..., ::-1])
    expected = network.detect(picture)[0, 4].item()
    # A barely trained network scores near 0.01, where rounding moves a score by a large factor.
    for name, factor in (("new", 1.001), ("new-fp16", 1.5), ("new-int8-gated", 4)):
        (line,) = firewatchd(
            run / f"{name}.onnx", "detect", "--min-confidence", str(expected / 5), path
        )
        assert 1 / factor < line["detections"][0]["confidence"] / expected < factor


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--start", CHECKPOINT], "--epochs or --minutes"),
        (["--epochs", 1, "--start", CHECKPOINT, "--scale", "s"], "can't start AIFIRepBN-YOLOv8s"),
        (["--epochs", 1, "--start", DEMO], "not a .safetensors or .pt"),
        (["--epochs", 1, "--freeze", 3], "needs trained weights"),
    ],
)
def test_a_run_that_cannot_work_is_refused(tmp_path, kit, words, cause):
    with pytest.raises(SystemExit, match=cause):
        kit("train", "--out", tmp_path / "run", *words)
