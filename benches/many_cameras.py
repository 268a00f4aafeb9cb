"""Many cameras on one computer: their cost, the time to alarm, and the console's response times."""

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
from rig.process import Process
from rig.scripted_camera import FRAME_RATE, CameraServer, ScriptedCamera, load_frames
from rig.site import HTTP, Site

ONSETS_S = (0.2, 1.0, 1.8)
"""How long after a keyframe each fire starts."""
LOOK_ALIKES = 12
INCIDENTS = 10_000


def print_cost(daemon: Process, cameras: int, seconds: float) -> None:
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


def time_alarms(
    footage: Footage, cameras: list[ScriptedCamera], subscriber: Subscriber, look_alikes: int
) -> None:
    """Each fire is on another camera, and is put out before the next."""
    quiet, poster, delays = cameras[0].frames, load_frames(footage.look_alike()), []
    for onset_s in ONSETS_S:
        index, fire = (
            len(subscriber.events(type="alarm", **{"class": "fire"})),
            load_frames(footage.fire(onset_s)),
        )
        others = cameras[len(cameras) - look_alikes :]
        for each, scene in [(cameras[index], fire), *((other, poster) for other in others)]:
            each.next_frames = scene
        alarm = subscriber.wait_for_event(type="alarm", camera=f"c{index}", **{"class": "fire"})
        delays.append(alarm["received_at"] - (cameras[index].switched_at or 0) - onset_s)
        for each in [cameras[index], *others]:
            each.next_frames = quiet
        time.sleep(footage.keyframes_s + 1)
        subscriber.command(f"c{index}", action="reset")
        # Lets the fire's camera doze again, and the daemon forget the look-alikes.
        time.sleep(8)
    print(f"with {look_alikes} look-alikes, alarms after", *(f"{s:.1f}" for s in delays), "s")


def time_console(site: Site, alarm: dict[str, object]) -> None:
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
    Footage.add_options(parser)
    parser.add_argument("--cameras", type=int, nargs="+", default=[4, 12, 24, 48])
    parser.add_argument(
        "--seconds", type=int, default=600, help="with the most cameras; other runs take 20"
    )
    parser.add_argument("--fires", action="store_true", help="also time alarms and the console")
    args = parser.parse_args()
    footage = Footage.from_options(args)
    quiet = load_frames(footage.quiet())
    for count in args.cameras:
        with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
            broker, group = Broker(site), FRAME_RATE * footage.keyframes_s
            # Real cameras do not send their keyframes at the same moment.
            cameras = [
                ScriptedCamera(quiet, first_frame=-(n * group // count % (2 * FRAME_RATE)))
                for n in range(count)
            ]
            subscriber, server = Subscriber(broker), CameraServer(cameras)
            daemon = site.daemon(broker.table, *server.tables())
            daemon.wait_for_log("decoding with", times=count)
            time.sleep(12)
            is_last = count == args.cameras[-1]
            print_cost(daemon, count, args.seconds if is_last else 20)
            print("events so far:", len(subscriber.events()), flush=True)
            if is_last and args.fires:
                time_alarms(footage, cameras, subscriber, 0)
                if count > 2 * LOOK_ALIKES:
                    time_alarms(footage, cameras, subscriber, LOOK_ALIKES)
                time_console(site, subscriber.wait_for_event(type="alarm"))
                alarmed = sorted({event["camera"] for event in subscriber.events(type="alarm")})
                faults = [event["reason"] for event in subscriber.events(type="fault")]
                print(
                    f"alarmed: {alarmed}; faults: {faults}; {daemon.memory_info().rss / 1e6:.0f} MB"
                )


if __name__ == "__main__":
    main()
