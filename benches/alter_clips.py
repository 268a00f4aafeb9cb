"""Makes flipped, rescaled, darkened, noisy and recompressed copies of labelled clips.

usage: alter_clips.py clips.json FOLDER    writes FOLDER/flipped/clips.json, and so on
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

ALTERATIONS = {
    "flipped": "-vf hflip -crf 20",
    "rescaled": "-vf scale=trunc(iw*0.3)*2:-2 -crf 20",
    "darkened": "-vf lutyuv=y=16+(val-16)*0.6:u=128+(val-128)*0.6:v=128+(val-128)*0.6 -crf 20",
    "noisy": "-vf noise=alls=12:allf=t -crf 23",
    "recompressed": "-crf 36",
}


def main(listing: Path, folder: Path) -> None:
    for clip in json.loads(listing.read_text()):
        outputs = []
        for name, words in ALTERATIONS.items():
            target = folder / name / clip["file"]
            target.parent.mkdir(parents=True, exist_ok=True)
            outputs += [*words.split(), "-preset", "superfast", "-g", "30", str(target)]
        source = listing.parent / clip["file"]
        subprocess.run(["ffmpeg", "-v", "error", "-y", "-i", source, *outputs], check=True)
    for name in ALTERATIONS:
        shutil.copyfile(listing, folder / name / "clips.json")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
