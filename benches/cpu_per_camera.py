"""The CPU and memory that one camera costs under firewatchd and under Ultralytics.

They all watch the same RTSP stream at the same time.
"""

import argparse
import tempfile
import time
from pathlib import Path

from footage import PEER, Footage
from rig.site import Site, camera

SETTLE_S = 8
LOG = "info,ort=off,firewatchd::watch=debug"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Footage.options(parser)
    parser.add_argument("--awake", action="store_true", help="add a daemon that never dozes")
    parser.add_argument("--seconds", type=int, default=60)
    args = parser.parse_args()
    stream = Footage.chosen(args).quiet_for(args.seconds + 90)
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        url = site.rtsp_server(s=stream) + "s"
        contenders = {"ultralytics": site.start(*PEER, "watch", url)}
        contenders["ultralytics"].says("analysed")
        for name, setting in [("firewatchd", ""), ("awake", "doze = false")][: 1 + args.awake]:
            (site.folder / name).mkdir()
            own = site.enter_context(Site(site.folder / name))
            contenders[name] = own.daemon(setting, camera("a", url), env={"RUST_LOG": LOG})
            contenders[name].says("analysed")
        time.sleep(SETTLE_S)
        before = {
            name: (each.cpu_s(), each.log().count("analysed")) for name, each in contenders.items()
        }
        time.sleep(args.seconds)
        used = {name: each.cpu_s() - before[name][0] for name, each in contenders.items()}
        for name, each in contenders.items():
            frames = each.log().count("analysed") - before[name][1]
            print(
                f"{name:12}{used[name] / args.seconds:6.1%} of a core, 1/"
                f"{used['ultralytics'] / used[name]:.1f} of the peer's; "
                f"{frames / args.seconds:.2f} a second; {each.memory_info().rss / 1e6:.0f} MB"
            )


if __name__ == "__main__":
    main()
