"""Runs firewatchd on a GPU: its boxes beside the CPU's, its time for a frame beside Ultralytics',
and reloads of the model while it watches cameras.

Set ORT_DYLIB_PATH to ONNX Runtime's GPU build. An .onnx peer needs Python's onnxruntime-gpu.
"""

import argparse
import functools
import itertools
import json
import os
import re
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", ORT_DISABLE_TELEMETRY="1")

import cv2  # noqa: E402
import onnx  # noqa: E402
import onnx.parser  # noqa: E402
import torch  # noqa: E402
from rig import BINARY, DEMO, ROOT, until  # noqa: E402
from rig.site import HTTP, Process, Site, camera  # noqa: E402
from safetensors.torch import load_file  # noqa: E402
from ultralytics import YOLO  # noqa: E402
from ultralytics.nn.tasks import DetectionModel  # noqa: E402
from ultralytics.utils.metrics import box_iou  # noqa: E402

MODELS = {"FP16": ROOT / "models/firewatch-fp16.onnx", "FP32": ROOT / "models/firewatch.onnx"}
FIRE, QUIET = (ROOT / f"models/self-test-{name}.jpg" for name in ("fire", "quiet"))
SHAPES = ((256, 448), (384, 640))
"""Height and width of the input for a 16:9 picture: the bundled model's, and Ultralytics'."""
STEPS = ("boxes", "times", "peer", "reloads")
PEER_TUNINGS: dict[str, dict[str, Any]] = {
    "plain": {},
    "compiled": {"compile": "reduce-overhead"},
    "compiled, channels last": {"compile": "reduce-overhead", "channels_last": True},
}
"""PyTorch's "reduce-overhead" mode fuses kernels, and launches them as a CUDA graph."""
PEER_TIMING_S = 1
LOAD_S = 2
ENGINE_BUILD_S = 900
UNUSED_BRANCH = """
branch (bool condition = {1}) => (float[1] unused) {
    unused = If (condition) <
        then_branch = yes () => (float[1] one) { one = Constant <value = float[1] {1}> () },
        else_branch = no () => (float[1] zero) { zero = Constant <value = float[1] {0}> () }
    >
}
"""
"""ONNX Runtime refuses to capture a model with a branch as a CUDA graph."""


def model_table(provider: str, model: Path) -> str:
    return f"[model]\nprovider = '{provider}'\npath = '{model}'"


def variant(folder: Path, precision: str, side: int, with_graphs: bool) -> Path:
    """A copy of the bundled model that asks for an input with this long side."""
    model = onnx.load(MODELS[precision])
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, metadata | {"imgsz": str([side, side])})
    if not with_graphs:
        branch = onnx.parser.parse_graph(UNUSED_BRANCH)
        for part in ("node", "input", "initializer", "output"):
            getattr(model.graph, part).extend(getattr(branch, part))
    path = folder / f"{precision}-{side}-{'graphs' if with_graphs else 'plain'}.onnx"
    onnx.save(model, path)
    return path


def detect(site: Site, provider: str, model: Path, pictures: list[Path]) -> list[torch.Tensor]:
    """For each picture, rows of edges, confidence and class."""
    site.configure(model_table(provider, model))
    command: list[str | Path] = [BINARY, "detect", "--min-confidence", "0.2", "-c", site.config]
    lines = subprocess.check_output([*command, *pictures]).splitlines()
    found = (json.loads(line)["detections"] for line in lines)
    rows = ([[*d["box"], d["confidence"], d["class"] == "fire"] for d in each] for each in found)
    return [torch.tensor(each).reshape(-1, 6) for each in rows]


def agreement(expected: list[torch.Tensor], found: list[torch.Tensor]) -> str:
    """Each box of 0.25 or more, on either side, is paired with its best overlap on the other."""
    gaps, count = [torch.zeros(0, 6)], 0
    for a, b in [*zip(expected, found, strict=True), *zip(found, expected, strict=True)]:
        a = a[a[:, 4] >= 0.25]
        count += len(a)
        if len(b):
            overlap, best = (box_iou(a[:, :4], b[:, :4]) * (a[:, 5:] == b[:, 5])).max(1)
            gaps.append((a - b[best])[overlap > 0.5].abs())
    paired = torch.cat(gaps)
    if not len(paired):
        return f"none of {count} boxes is paired"
    return (
        f"{len(paired)} of {count} boxes are paired, confidence within {paired[:, 4].max():.4f}, "
        f"edges within {paired[:, :4].max():.2%} of the picture"
    )


def compare_boxes(site: Site, providers: list[str], pictures: list[Path]) -> None:
    expected = detect(site, "cpu", MODELS["FP32"], pictures)
    for provider, (precision, model) in itertools.product(providers, MODELS.items()):
        starts = []
        # TensorRT builds its engine at the first start, and reads it from the cache at the second.
        for _ in range(2):
            began = time.perf_counter()
            detect(site, provider, model, [FIRE])
            starts.append(f"{time.perf_counter() - began:.1f} s")
        print(f"{provider}, {precision}: the first two starts take {' and '.join(starts)}")
        found = detect(site, provider, model, pictures)
        print(f"{provider}, {precision}, against FP32 on the CPU: {agreement(expected, found)}")


def time_ours(site: Site, provider: str, precision: str, side: int, with_graphs: bool) -> None:
    """`firewatchd bench` gives the median time from a 640×360 picture to its boxes."""
    site.configure(model_table(provider, variant(site.folder, precision, side, with_graphs)))
    bench = site.start(BINARY, "bench", "-c", site.config)
    survives(bench, f"  {provider} ")
    bench.end(signal.SIGKILL)
    timed = re.search(rf"{provider} +([\d.]+ ms) a frame", bench.log())
    name = provider
    if provider == "cuda":
        lost_graphs = re.search("without (graphs|them)", bench.log())
        name += " without graphs" if lost_graphs else " with graphs"
    print(f"{name}, {precision}, {side} pixels wide: {timed[1] if timed else bench.log()}")


def load_peer(model: str) -> YOLO:
    if not model.endswith(".safetensors"):
        return YOLO(model, task="detect")
    peer, network = YOLO("yolov8n.yaml"), DetectionModel("yolov8n.yaml", nc=2, verbose=False)
    network.load_state_dict(load_file(model))
    network.task, peer.model = "detect", network
    return peer


def warm_peer(model: str, shape: tuple[int, int], tuning: str) -> Callable[[], Any]:
    """One call of `predict`, on a 640×360 picture with nothing to find, as `bench` uses."""
    options: dict[str, Any] = PEER_TUNINGS[tuning] | {"imgsz": shape, "verbose": False}
    if torch.cuda.is_available():
        options |= {"device": 0, "quantize": 16}
    # Otherwise a second shape makes PyTorch compile slower code that takes any shape.
    torch.compiler.reset()
    predict = functools.partial(load_peer(model).predict, cv2.imread(str(QUIET)), **options)
    for _ in range(10):
        predict()
    return predict


def time_peer(predict: Callable[[], Any]) -> str:
    calls, stages, deadline = [], [], time.perf_counter() + PEER_TIMING_S
    while (began := time.perf_counter()) < deadline:
        [result] = predict()
        calls.append(1e3 * (time.perf_counter() - began))
        stages.append(list(result.speed.values()))
    parts = " + ".join(f"{statistics.median(stage):.2f}" for stage in zip(*stages, strict=True))
    return f"{statistics.median(calls):.2f} ms a call; letterbox + inference + NMS = {parts} ms"


def total(site: Site, counter: str) -> float:
    metrics = HTTP.open(f"{site.url}/metrics", timeout=10).read().decode()
    return sum(map(float, re.findall(rf"^\w+_{counter}_total\S* (\S+)", metrics, re.MULTILINE)))


def throughput(site: Site) -> str:
    before = total(site, "frames"), total(site, "analysis_seconds")
    time.sleep(LOAD_S)
    frames, busy_s = total(site, "frames") - before[0], total(site, "analysis_seconds") - before[1]
    return f"{frames / LOAD_S:.0f} frames a second, {1e3 * busy_s / max(frames, 1):.1f} ms each"


def survives(process: Process, words: str, times: int = 1) -> bool:
    """Waits until the process has logged `words` so many times, or has ended."""
    until(
        lambda: process.poll() is not None or process.log().count(words) >= times,
        process.log,
        ENGINE_BUILD_S,
    )
    return process.poll() is None


def reload_under_load(site: Site, provider: str, model: Path, cameras: int, reloads: int) -> None:
    """A reload keeps the bundled model's sessions, so the config names the model's file."""
    daemon = site.daemon(
        f"doze = false\n{model_table(provider, model)}",
        *(camera(f"c{n}", DEMO, "loop = true") for n in range(cameras)),
    )
    try:
        is_running = survives(daemon, "decoding with", cameras)
        for done in range(reloads + 1):
            if not is_running:
                break
            print(f"{provider}, {cameras} cameras, {done} reloads: {throughput(site)}")
            if done < reloads:
                daemon.send_signal(signal.SIGHUP)
                is_running = survives(daemon, "reload", done + 1)
    except OSError as error:
        print(f"the daemon does not answer: {error}")
    finally:
        print(daemon.log())
        print("exit status:", daemon.end(signal.SIGTERM))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", action="append", choices=STEPS, help="default: all")
    parser.add_argument(
        "--provider", action="append", choices=("cuda", "tensorrt", "cpu"), help="default: cuda"
    )
    parser.add_argument(
        "--peer",
        action="append",
        help="a two-class YOLOv8n's .safetensors, or a .pt, .onnx or .engine that takes both "
        "shapes; default: an untrained YOLOv8n",
    )
    parser.add_argument("--cameras", type=int, default=16)
    parser.add_argument("--reloads", type=int, default=5)
    parser.add_argument("pictures", type=Path, nargs="*", default=[FIRE])
    parser.epilog = "--step, --provider and --peer may be repeated."
    args = parser.parse_args()
    steps, providers = args.step or STEPS, args.provider or ["cuda"]
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        if "boxes" in steps:
            compare_boxes(site, providers, args.pictures)
        if "times" in steps:
            for provider, (_, side), precision in itertools.product(providers, SHAPES, MODELS):
                for with_graphs in (True, False) if provider == "cuda" else (True,):
                    time_ours(site, provider, precision, side, with_graphs)
        if "peer" in steps:
            for peer, shape in itertools.product(args.peer or ["yolov8n.yaml"], SHAPES):
                is_exported = peer.endswith((".onnx", ".engine"))
                for tuning in ["plain"] if is_exported else PEER_TUNINGS:
                    timed = time_peer(warm_peer(peer, shape, tuning))
                    print(f"Ultralytics, {peer}, {tuning}, {shape[1]}×{shape[0]}: {timed}")
        if "reloads" in steps:
            for provider in providers:
                model = MODELS["FP16" if provider == "cuda" else "FP32"]
                reload_under_load(site, provider, model, args.cameras, args.reloads)


if __name__ == "__main__":
    main()
