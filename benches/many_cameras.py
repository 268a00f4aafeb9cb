"""Many cameras on one box: their cost, the time to alarm, and how the console keeps up."""

import argparse
import json
import sqlite3
import tempfile
import time
import uuid
from contextlib import closing
from pathlib import Path

import psutil
from footage import Footage
from rig.broker import Broker, Subscriber
from rig.fleet import RATE, Camera, Fleet, load
from rig.site import HTTP, Process, Site, camera

LIT_S = (0.2, 1.0, 1.8)
"""After a keyframe."""
LOOK_ALIKES = 12
INCIDENTS = 10_000


def cost(daemon: Process, cameras: int, seconds: float) -> None:
    server = psutil.Process()
    before = daemon.cpu_s(), sum(server.cpu_times()[:2])
    time.sleep(seconds)
    used, served = daemon.cpu_s() - before[0], sum(server.cpu_times()[:2]) - before[1]
    megabytes = daemon.memory_info().rss / 1e6
    print(
        f"{cameras} cameras: {used / seconds / cameras:.2%} of a core and "
        f"{megabytes / cameras:.0f} MB each ({megabytes:.0f} in all); "
        f"serving them took {served / seconds:.0%} of a core"
    )


def ignite(
    footage: Footage, cameras: list[Camera], subscriber: Subscriber, look_alikes: int
) -> None:
    """Each fire is on another camera, and is put out before the next."""
    quiet, poster, delays = cameras[0].scene, load(footage.look_alike()), []
    for lit_s in LIT_S:
        index, fire = (
            len(subscriber.events(type="alarm", **{"class": "fire"})),
            load(footage.fire(lit_s)),
        )
        others = cameras[len(cameras) - look_alikes :]
        for each, scene in [(cameras[index], fire), *((other, poster) for other in others)]:
            each.cued = scene
        alarm = subscriber.event(type="alarm", camera=f"c{index}", **{"class": "fire"})
        delays.append(alarm["heard_at"] - (cameras[index].cued_at or 0) - lit_s)
        for each in [cameras[index], *others]:
            each.cued = quiet
        time.sleep(footage.keyframes_s + 1)
        subscriber.command(f"c{index}", action="reset")
        # Until the fire's camera dozes, and the look-alikes are new again.
        time.sleep(8)
    print(f"with {look_alikes} look-alikes, alarms after", *(f"{s:.1f}" for s in delays), "s")


def browse(site: Site, alarm: dict[str, object]) -> None:
    rows = []
    for _ in range(INCIDENTS):
        event = json.dumps(alarm | {"incident": (name := str(uuid.uuid4()))})
        rows.append((name, "c1", event, event))
    with closing(sqlite3.connect(site.state / "journal.db")) as journal, journal:
        journal.executemany(
            "INSERT INTO incidents (id, camera, alarm, latest) VALUES (?,?,?,?)", rows
        )
    incident = alarm["incident"]
    for path in (
        *(
            "",
            "metrics",
            "api/cameras",
            "api/picture?camera=c0",
            "api/picture?camera=c0&large=true",
        ),
        *(
            "api/zones?camera=c0",
            "api/incidents",
            "api/incidents?camera=c0",
            "api/incidents?before=99",
        ),
        *(f"api/incidents/{incident}", f"evidence/{incident}/clip.mp4"),
    ):
        times = []
        for _ in range(10):
            began = time.monotonic()
            HTTP.open(f"{site.url}/{path}").read()
            times.append(time.monotonic() - began)
        print(f"/{path:52} slowest of 10: {1e3 * max(times):.0f} ms")
    print("awake:", sum(each["awake"] for each in site.api("cameras")["cameras"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Footage.options(parser)
    parser.add_argument("--cameras", type=int, nargs="+", default=[4, 12, 24, 48])
    parser.add_argument(
        "--seconds", type=int, default=600, help="for the last count; others get 20"
    )
    parser.add_argument("--fires", action="store_true", help="light fires, and browse, at the end")
    args = parser.parse_args()
    footage = Footage.chosen(args)
    quiet = load(footage.quiet())
    for count in args.cameras:
        with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
            broker, group = Broker(site), RATE * footage.keyframes_s
            # Real cameras' keyframes don't come in step.
            cameras = [
                Camera(quiet, start=-(n * group // count % (2 * RATE))) for n in range(count)
            ]
            subscriber, fleet = Subscriber(broker), Fleet(cameras)
            daemon = site.daemon(
                broker.table, *(camera(f"c{n}", fleet.url(n)) for n in range(count))
            )
            daemon.says("decoding with", count)
            time.sleep(12)
            is_last = count == args.cameras[-1]
            cost(daemon, count, args.seconds if is_last else 20)
            print("events so far:", len(subscriber.events()), flush=True)
            if is_last and args.fires:
                ignite(footage, cameras, subscriber, 0)
                if count > 2 * LOOK_ALIKES:
                    ignite(footage, cameras, subscriber, LOOK_ALIKES)
                browse(site, subscriber.event(type="alarm"))
                alarmed = sorted({event["camera"] for event in subscriber.events(type="alarm")})
                faults = [event["reason"] for event in subscriber.events(type="fault")]
                print(
                    f"alarmed: {alarmed}; faults: {faults}; {daemon.memory_info().rss / 1e6:.0f} MB"
                )


if __name__ == "__main__":
    main()
