"""The CPU and memory that one camera costs under firewatchd and under Ultralytics.

Both programs read the same RTSP stream at the same time.
"""

import argparse
import tempfile
import time
from pathlib import Path

from footage import ULTRALYTICS, Footage
from rig.rtsp_server import RtspServer, file_stream
from rig.site import Site, camera

SETTLE_S = 8
LOG_FILTER = "info,ort=off,firewatchd=debug"
FRAME_LINE = "analysed"
"""Each program logs a line with this word for every frame that it analyses."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Footage.add_options(parser)
    parser.add_argument("--awake", action="store_true", help="add a daemon that never dozes")
    parser.add_argument("--seconds", type=int, default=60)
    args = parser.parse_args()
    footage = Footage.from_options(args)
    stream = footage.quiet_for(args.seconds + 90)
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        url = RtspServer(site, road=file_stream(stream, footage.codec)).url("road")
        programs = {"ultralytics": site.start(*ULTRALYTICS, "watch", url)}
        programs["ultralytics"].wait_for_log(FRAME_LINE)
        for name, setting in [("firewatchd", ""), ("awake", "doze = false")][: 1 + args.awake]:
            programs[name] = site.subsite(name).daemon(
                setting, camera("a", url), env={"RUST_LOG": LOG_FILTER}
            )
            programs[name].wait_for_log(FRAME_LINE)
        time.sleep(SETTLE_S)
        before = {
            name: (each.cpu_s(), each.log().count(FRAME_LINE)) for name, each in programs.items()
        }
        time.sleep(args.seconds)
        used = {name: each.cpu_s() - before[name][0] for name, each in programs.items()}
        for name, each in programs.items():
            frames = each.log().count(FRAME_LINE) - before[name][1]
            print(
                f"{name:12}{used[name] / args.seconds:6.1%} of a core, 1/"
                f"{used['ultralytics'] / used[name]:.1f} of Ultralytics'; "
                f"{frames / args.seconds:.2f} frames a second; "
                f"{each.memory_info().rss / 1e6:.0f} MB"
            )


if __name__ == "__main__":
    main()
