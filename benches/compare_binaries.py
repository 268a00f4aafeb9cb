"""CPU and memory of several firewatchd binaries, which watch the same RTSP streams at once."""

import argparse
import tempfile
import time
from pathlib import Path

from footage import Footage
from rig.scripted_camera import CameraServer, ScriptedCamera, load_frames
from rig.site import Site

WARM_UP_S = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Footage.add_options(parser)
    parser.add_argument("--cameras", type=int, default=4)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("binaries", type=Path, nargs="+")
    args = parser.parse_args()
    frames = load_frames(Footage.from_options(args).quiet())
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as top:
        daemons = []
        for number, binary in enumerate(args.binaries):
            site = top.subsite(str(number))
            cameras = [ScriptedCamera(frames, first_frame=13 * n) for n in range(args.cameras)]
            site.configure(*CameraServer(cameras).tables())
            daemons.append(site.start(binary.resolve(), "--config", site.config))
        time.sleep(WARM_UP_S)
        before = [sum(daemon.cpu_times()[:2]) for daemon in daemons]
        time.sleep(args.seconds)
        for binary, daemon, earlier in zip(args.binaries, daemons, before, strict=True):
            share = (sum(daemon.cpu_times()[:2]) - earlier) / args.seconds / args.cameras
            memory = daemon.memory_info().rss / 1e6
            print(f"{binary}: {share:.2%} of a core for each camera, {memory:.0f} MB in all")


if __name__ == "__main__":
    main()
