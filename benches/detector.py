"""Compares detectors picture by picture, as the daemon runs them.

Each model gets its mAP50 on the data set's val split. Then each gets the confidence at which it
finds as many burning pictures as the reference does at 0.25, and its false alarms there are
counted: on the empty val pictures, and on one frame a second of the clips labelled `none`.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch
from firewatch_kit import CLASSES, evaluate
from firewatch_kit.dataset import read_labels
from rig import BINARY, ffmpeg
from torch import Tensor

REFERENCE_CONFIDENCE = 0.25


def detect(model: Path | None, pictures: list[Path], floor: float, scratch: Path) -> list[Tensor]:
    config = scratch / "config.toml"
    config.write_text(f"model.path = {json.dumps(str(model.absolute()))}" if model else "")
    words = [BINARY, "detect", "--config", config, "--min-confidence", str(floor), *pictures]
    lines = subprocess.run(list(map(str, words)), stdout=subprocess.PIPE, check=True).stdout
    boxes = (json.loads(line)["detections"] for line in lines.splitlines())
    rows = ([[*b["box"], b["confidence"], CLASSES.index(b["class"])] for b in one] for one in boxes)
    return [torch.tensor(one).reshape(-1, 6) for one in rows]


def quiet_frames(listing: Path, folder: Path) -> list[Path]:
    for number, clip in enumerate(json.loads(listing.read_text())):
        if clip["label"] == "none":
            ffmpeg(folder / f"{number}-%03d.bmp", "-i", listing.parent / clip["file"], "-vf fps=1")
    return sorted(folder.glob("*.bmp"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--clips", type=Path, required=True, help="a clips.json")
    parser.add_argument("--reference", type=Path, required=True, help="an ONNX graph")
    parser.add_argument("--plot", type=Path, help="draw precision against recall into this file")
    parser.add_argument("others", type=Path, nargs="*", help="graphs besides the bundled one")
    args = parser.parse_args()
    models = {"reference": args.reference, "bundled": None} | {p.name: p for p in args.others}
    samples, scores = read_labels(args.data, "val", 640), {}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        frames = quiet_frames(args.clips, scratch)
        for name, model in models.items():
            found = detect(model, [sample.path for sample in samples], 0.001, scratch)
            own = scores[name] = evaluate.Scores(found, samples)
            wanted = (scores["reference"].burning >= REFERENCE_CONFIDENCE).sum()
            floor = REFERENCE_CONFIDENCE if name == "reference" else np.sort(own.burning)[-wanted]
            flagged = sum(len(boxes) > 0 for boxes in detect(model, frames, floor, scratch))
            row = {"model": name, "confidence": round(float(floor), 3), **own.summary(floor)}
            print(
                json.dumps(row | {"quiet_frames_flagged": f"{flagged} of {len(frames)}"}),
                flush=True,
            )
    if args.plot:
        evaluate.plot({name: scores[name] for name in ("reference", "bundled")}, args.plot)


if __name__ == "__main__":
    main()
