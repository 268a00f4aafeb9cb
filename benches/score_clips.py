"""Scores `firewatchd scan`, at default settings, on labelled clips.

usage: score_clips.py clips.json

Each entry has `file`, `label` (fire, smoke, both or none) and `onset_s`. A clip is repeated until
it lasts 30 s. An alarm more than 1 s before the onset is both a false alarm and a miss.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BINARY = Path(__file__).parents[1] / "target/release/firewatchd"


def alarms(clip: Path) -> dict[str, float]:
    """The second of each class's first alarm."""
    with tempfile.NamedTemporaryFile(suffix=".mp4") as looped:
        repeat = ["-stream_loop", "-1", "-i", str(clip), "-t", "30", "-c", "copy", looped.name]
        subprocess.run(["ffmpeg", "-v", "error", "-y", *repeat], check=True)
        scan = subprocess.run(
            [BINARY, "scan", "--json", looped.name], capture_output=True, check=True
        )
    events = [json.loads(line) for line in scan.stdout.splitlines()]
    return {e["class"]: e["offset_s"] for e in reversed(events) if e["type"] == "alarm"}


def main(listing: Path) -> None:
    clips = json.loads(listing.read_text())
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(alarms, (listing.parent / clip["file"] for clip in clips)))
    delays, missed, false = [], [], []
    for clip, raised in zip(clips, results, strict=True):
        first, burning = min(raised.values(), default=None), clip["label"] != "none"
        if burning and first is not None and first >= clip["onset_s"] - 1:
            delays.append(first - clip["onset_s"])
            continue
        missed += [clip["file"]] if burning else []
        false += [clip["file"]] if raised else []
    print(f"caught {len(delays)}, missed {len(missed)}: {missed}")
    print(f"false alarms {len(false)}: {false}")
    print(f"F1 {2 * len(delays) / (2 * len(delays) + len(missed) + len(false)):.3f}")
    print(f"median delay {statistics.median(delays):.1f} s")
    for name in ("fire", "smoke"):
        pairs = zip(clips, results, strict=True)
        hits = [name in raised for clip, raised in pairs if clip["label"] in (name, "both")]
        print(f"{name} alarms on {sum(hits)} of {len(hits)} clips with {name}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
