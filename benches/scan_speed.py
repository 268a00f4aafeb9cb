"""The speed of `scan` and of Ultralytics on a quiet recording, and the daemon's start-up time."""

import argparse
import tempfile
import time
from pathlib import Path

from footage import ULTRALYTICS, Footage
from rig import BINARY, DEMO
from rig.site import Site, camera

ULTRALYTICS_FRAMES = 600
"""Two minutes of the video, which is enough because the speed of Ultralytics is constant."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Footage.add_options(parser)
    parser.add_argument("--minutes", type=int, default=60)
    args = parser.parse_args()
    video = Footage.from_options(args).quiet_for(60 * args.minutes)
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        ultralytics = site.start(*ULTRALYTICS, "watch", video)
        ultralytics.wait_for_log("analysed", times=10)
        began = time.monotonic()
        ultralytics.wait_for_log("analysed", times=10 + ULTRALYTICS_FRAMES)
        ultralytics_speed = ULTRALYTICS_FRAMES / 5 / (time.monotonic() - began)
        ultralytics.crash()

        began, scan, memory = time.monotonic(), site.start(BINARY, "scan", video), []
        while scan.poll() is None:
            memory.append(scan.memory_info().rss / 1e6)
            time.sleep(0.2)
        scan_speed = 60 * args.minutes / (time.monotonic() - began)
        print(f"times real time: scan {scan_speed:.1f}, Ultralytics {ultralytics_speed:.1f}")
        print(f"scan is {scan_speed / ultralytics_speed:.1f} times as fast")
        print(f"{memory[len(memory) // 10]:.0f} MB after a tenth, and {max(memory):.0f} at most")

        began = time.monotonic()
        site.daemon(camera("a", DEMO)).wait_for_log("is watching")
        print(f"the daemon is ready after {time.monotonic() - began:.2f} s")
    video.unlink()


if __name__ == "__main__":
    main()
