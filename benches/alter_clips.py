"""Makes altered copies of labelled clips, as FOLDER/flipped/clips.json and so on.

A threshold that holds on the copies too is less likely to fit the clips by chance.
"""

import argparse
import json
import shutil
import subprocess
from pathlib import Path

ALTERATIONS = {
    "flipped": "-vf hflip -crf 20",
    "rescaled": "-vf scale=trunc(iw*0.3)*2:-2 -crf 20",
    "darkened": "-vf lutyuv=y=16+(val-16)*0.6:u=128+(val-128)*0.6:v=128+(val-128)*0.6 -crf 20",
    "monochrome": "-vf hue=s=0 -crf 20",
    "noisy": "-vf noise=alls=12:allf=t -crf 23",
    "recompressed": "-crf 36",
}


def alter(listing: Path, folder: Path, names: list[str]) -> None:
    for clip in json.loads(listing.read_text()):
        outputs = []
        for name in names:
            target = folder / name / clip["file"]
            target.parent.mkdir(parents=True, exist_ok=True)
            outputs += [*ALTERATIONS[name].split(), "-preset", "superfast", "-g", "30", str(target)]
        source = listing.parent / clip["file"]
        subprocess.run(["ffmpeg", "-v", "error", "-y", "-i", source, *outputs], check=True)
    for name in names:
        shutil.copyfile(listing, folder / name / "clips.json")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("listing", type=Path, help="a clips.json")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=ALTERATIONS, default=list(ALTERATIONS))
    args = parser.parse_args()
    alter(args.listing, args.folder, args.only)


if __name__ == "__main__":
    main()
