"""Each provider beside Ultralytics on the same device: its time for a frame, and its boxes.

Set ORT_DYLIB_PATH to ONNX Runtime's GPU build. Without a GPU, it compares the CPU providers.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

os.environ.update(YOLO_OFFLINE="1")

import cv2  # noqa: E402
import torch  # noqa: E402
from rig import BINARY, ROOT  # noqa: E402
from ultralytics import YOLO  # noqa: E402
from ultralytics.utils.metrics import box_iou  # noqa: E402

FIRE = ROOT / "models/self-test-fire.jpg"


def peer_ms(model: str) -> float:
    """From a 640×360 picture to boxes, as `firewatchd bench` counts it."""
    peer, picture, times = YOLO(model, task="detect"), cv2.imread(str(FIRE)), []
    options = {"device": 0, "quantize": 16} if torch.cuda.is_available() else {}
    for _ in range(300 if options else 20):
        began = time.perf_counter()
        peer.predict(picture, imgsz=(384, 640), verbose=False, **options)
        times.append(time.perf_counter() - began)
    return 1e3 * statistics.median(times)


def boxes(provider: str, pictures: list[Path]) -> list[torch.Tensor]:
    """Rows of edges and confidence, from the FP32 graph on the CPU, or the usual one."""
    path = f"path = '{ROOT / 'models/firewatch.onnx'}'" if provider == "cpu" else ""
    with tempfile.NamedTemporaryFile("w") as config:
        print(f"[model]\nprovider = '{provider}'\n{path}", file=config, flush=True)
        command: list[str | Path] = [BINARY, "detect", "--min-confidence", "0.2", "-c", config.name]
        lines = subprocess.check_output([*command, *pictures]).splitlines()
    found = (json.loads(line)["detections"] for line in lines)
    return [
        torch.tensor([[*d["box"], d["confidence"]] for d in each]).reshape(-1, 5) for each in found
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", default="yolov8n.yaml", help="a .pt or .engine for Ultralytics")
    parser.add_argument("pictures", type=Path, nargs="*", default=[FIRE])
    args = parser.parse_args()
    theirs, expected = peer_ms(args.peer), boxes("cpu", args.pictures)
    table = subprocess.check_output([BINARY, "bench"], text=True)
    print(f"Ultralytics: {theirs:.2f} ms")
    for provider, ours in re.findall(r"(\w+) +([\d.]+) ms a frame", table):
        same = []
        for a, b in zip(expected, boxes(provider, args.pictures), strict=True):
            alike = (box_iou(a[:, :4], b[:, :4]) > 0.9) & ((a[:, 4:] - b[:, 4]).abs() < 0.05)
            same += [*alike.any(1)[a[:, 4] >= 0.25], *alike.any(0)[b[:, 4] >= 0.25]]
        print(f"{provider}: {ours} ms, {float(ours) / theirs:.2f} of that;", end=" ")
        print(f"{sum(same)} of {len(same)} boxes as on the CPU")


if __name__ == "__main__":
    main()
