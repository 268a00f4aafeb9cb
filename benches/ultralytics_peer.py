"""Ultralytics for comparison, in its fastest setup on a CPU: OpenVINO, INT8, 640×384.

usage: ultralytics_peer.py export WEIGHTS DATA   quantises a stock two-class YOLOv8n, once
       ultralytics_peer.py watch URL             prints a line for each frame that it analyses
"""

import os
import sys
from pathlib import Path

# Setting CI turns off OpenVINO's telemetry.
os.environ.update(CI="true", YOLO_OFFLINE="1", OPENCV_FFMPEG_CAPTURE_OPTIONS="rtsp_transport;tcp")

import cv2  # noqa: E402
import torch  # noqa: E402
from safetensors.torch import load_file  # noqa: E402
from ultralytics import YOLO  # noqa: E402
from ultralytics.nn.tasks import DetectionModel  # noqa: E402

FOLDER = Path(__file__).parents[1] / "target/bench"
SHAPE = (384, 640)
ANALYSED_RATE = 5


def export(weights: Path, data: Path) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    network = DetectionModel("yolov8n.yaml", nc=2, verbose=False)
    network.load_state_dict(load_file(weights))
    network.names, network.args, network.task = (
        {0: "fire", 1: "smoke"},
        {"data": None, "imgsz": 640},
        "detect",
    )
    network.pt_path = FOLDER / "peer.pt"
    listing = FOLDER / "data.yaml"
    listing.write_text(
        f"path: {data.resolve()}\ntrain: images/val\nval: images/val\nnames: [fire, smoke]\n"
    )
    model = YOLO("yolov8n.yaml")
    model.model = network
    # Ultralytics and OpenVINO still use names that PyTorch has made private.
    vars(torch.jit).update(trace=torch.jit._trace.trace, trace_module=torch.jit._trace.trace_module)
    model.export(format="openvino", quantize=8, imgsz=SHAPE, data=listing, fraction=0.25)


def watch(url: str) -> None:
    # A live camera costs least CPU on one core, and a file is fastest on all cores.
    if "://" in url:
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    cores = len(os.sched_getaffinity(0))
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    model = YOLO(FOLDER / "peer_int8_openvino_model", task="detect")
    model.predict(
        cv2.imread(str(Path(__file__).parents[1] / "models/self-test-fire.jpg")),
        imgsz=SHAPE,
        verbose=False,
    )
    camera = cv2.VideoCapture(url, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, cores])
    stride, count = round(camera.get(cv2.CAP_PROP_FPS) / ANALYSED_RATE), 0
    # Every frame has to be decoded, but only those analysed are converted to RGB.
    while camera.grab():
        count += 1
        if count % stride == 0:
            (result,) = model.predict(camera.retrieve()[1], imgsz=SHAPE, verbose=False)
            print(f"analysed: {len(result.boxes)} boxes", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "export":
        export(*map(Path, sys.argv[2:]))
    else:
        watch(sys.argv[2])
