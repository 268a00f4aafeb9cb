"""How fast `scan` and Ultralytics get through a quiet recording, and how soon we are ready."""

import argparse
import tempfile
import time
from pathlib import Path

from footage import PEER, Footage
from rig import BINARY, DEMO
from rig.site import Site, camera

PEER_FRAMES = 600
"""Two minutes of the video. It goes at one speed throughout."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Footage.options(parser)
    parser.add_argument("--minutes", type=int, default=60)
    args = parser.parse_args()
    video = Footage.chosen(args).quiet_for(60 * args.minutes)
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        peer = site.start(*PEER, "watch", video)
        peer.says("analysed", 10)
        began = time.monotonic()
        peer.says("analysed", 10 + PEER_FRAMES)
        theirs = PEER_FRAMES / 5 / (time.monotonic() - began)
        peer.end()

        began, scan, memory = time.monotonic(), site.start(BINARY, "scan", video), []
        while scan.poll() is None:
            memory.append(scan.memory_info().rss / 1e6)
            time.sleep(0.2)
        ours = 60 * args.minutes / (time.monotonic() - began)
        print(f"scan {ours:.1f} and peer {theirs:.1f} times real time: {ours / theirs:.1f} to 1")
        print(f"{memory[len(memory) // 10]:.0f} MB after a tenth, and {max(memory):.0f} at most")

        began = time.monotonic()
        site.daemon(camera("a", DEMO)).says("is watching")
        print(f"the daemon is ready after {time.monotonic() - began:.2f} s")
    video.unlink()


if __name__ == "__main__":
    main()
