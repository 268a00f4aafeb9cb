"""How much later a dozing camera alarms than one that is always awake.

Each fire starts after two quiet minutes, at a random point between keyframes. The recording is
scanned once with dozing and once without. The second scan starts only 12 s before the fire, since
earlier frames make no difference to a camera that is awake.
"""

import argparse
import random
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rig import ffmpeg
from rig.site import Site

BACKGROUND_OF_FIRE = {
    "roadside_car_fire": "car_park_1",
    "model_fire_yard": "slip_road",
    "log_fire_close": "lab_red_bag_1",
}
PIECE_S, QUIET_PIECES, BURN_S = 12, 10, 24
KINDS = {
    "steady": ("0", "1"),
    "intermittent": ("0", "lt(mod(t-{lit},1.7),1.1)"),
    "on a lamp": ("1", "1"),
}
"""Two ffmpeg conditions: when a still picture of the fire shows, and when the real fire shows.

The still picture stands in for a lamp that the detector mistakes for a fire.
"""


def delays(
    clips: Path, fire: str, kind: str, keyframes_s: int, onset_s: float
) -> list[float | None]:
    """The seconds from onset to alarm, with dozing and without. None means no alarm."""
    lamp, burns = KINDS[kind]
    with tempfile.TemporaryDirectory() as name, Site(Path(name)) as site:
        folder = site.folder
        for piece, seconds, lit in (("quiet", PIECE_S, 99.0), ("fire", BURN_S, onset_s)):
            graph = (
                "[1]scale=240:-2,split[moving][first];[first]trim=end_frame=1[still];"
                f"[0]scale=640:360,setsar=1,fps=15[view];[view][still]overlay=320:90:enable={lamp}[lit];"
                f"[lit][moving]overlay=320:90:enable='gte(t,{lit})*{burns.format(lit=lit)}',noise=alls=3:allf=t"
            )
            ffmpeg(
                folder / f"{piece}.mp4",
                *("-stream_loop -1 -i", clips / f"{BACKGROUND_OF_FIRE[fire]}.mp4"),
                *("-stream_loop -1 -i", clips / f"{fire}.mp4"),
                f"-filter_complex {graph} -t {seconds} -preset ultrafast -g {15 * keyframes_s}",
            )
        found = []
        for pieces, doze in ((QUIET_PIECES, "true"), (1, "false")):
            (folder / "list").write_text("file quiet.mp4\n" * pieces + "file fire.mp4\n")
            (folder / "config").write_text(f"doze = {doze}")
            video = ffmpeg(folder / "all.mp4", "-f concat -i", folder / "list", "-c copy")
            alarms = [
                e["offset_s"]
                for e in site.scan("--config", folder / "config", video)
                if e["type"] == "alarm"
            ]
            found.append(alarms[0] - pieces * PIECE_S - onset_s if alarms else None)
        return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=Path, required=True, help="the labelled clips' folder")
    clips, rng = parser.parse_args().clips, random.Random(1)
    with ThreadPoolExecutor(2) as pool:
        for keyframes_s in (1, 2, 4):
            cases = [
                (fire, kind, keyframes_s, round(rng.uniform(0, 4), 2))
                for fire in BACKGROUND_OF_FIRE
                for kind in KINDS
            ]
            results = list(pool.map(lambda case: delays(clips, *case), cases))
            for (fire, kind, _, onset_s), pair in zip(cases, results, strict=True):
                print(
                    f"  {fire}, {kind}, lit at {onset_s}: dozing, awake:",
                    *(s and round(s, 1) for s in pair),
                )
            both = [(a, b) for a, b in results if a is not None and b is not None]
            lost = sum(a is None and b is not None for a, b in results)
            dozing, awake = zip(*both, strict=True)
            print(
                f"keyframes every {keyframes_s} s: {lost} missed only when dozing;",
                f"median {statistics.median(dozing):.1f} s against {statistics.median(awake):.1f};",
                f"worst {max(dozing):.1f} against {max(awake):.1f};",
                f"at most {max(a - b for a, b in both):.1f} s later",
                flush=True,
            )


if __name__ == "__main__":
    main()
