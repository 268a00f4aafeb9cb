"""Cameras that come and go, and too many of them."""

import itertools
import os
import re
import statistics
import subprocess
import time

from rig import BINARY, free_port, until
from rig.fleet import Camera, Fleet, load
from rig.site import camera


def watch(site, broker, cameras, *more, **options):
    fleet = Fleet(cameras)
    tables = [camera(f"c{index}", fleet.url(index)) for index in range(len(cameras))]
    daemon = site.daemon(broker.table, *tables, *more, **options)
    daemon.says("is watching")
    return daemon


def test_a_camera_that_stalls_in_alarm_is_a_fault_and_one_that_only_hangs_up_is_not(
    site, broker, subscriber, burning
):
    scene = load(burning)
    stalling, brief = Camera(scene), Camera(scene, moods=itertools.repeat("brief"))
    slow = "rules.fire.persist = '7s'"
    fleet = Fleet([stalling, brief])
    site.daemon(broker.table, camera("a", fleet.url(0)), camera("brief", fleet.url(1), slow))
    subscriber.event(camera="a", type="alarm")
    stalling.is_stalled, stalled_at = True, time.monotonic()
    print(f"no_video after {subscriber.event(reason='no_video')['heard_at'] - stalled_at:.0f} s")
    subscriber.state("a", fire=True, faults=["no_video"])
    subscriber.event(camera="brief", type="alarm")
    assert brief.connections > 2 and not subscriber.events(camera="brief", type="fault")


def test_reconnects_leak_nothing(site, broker, quiet, long):
    scene = load(quiet)
    cameras = [Camera(scene) for _ in range(16 if long else 6)]
    moods = ["brief", "refused"] * 2 + ["brief", "stalled", "brief", "unauthorised"] * long
    churning = True

    def script(first):
        for mood in itertools.islice(itertools.cycle(moods), first, None):
            yield mood if churning else "brief"

    for index, each in enumerate(cameras):
        each.moods = script(index)
    down = camera("down", f"rtsp://127.0.0.1:{free_port()}/")
    daemon = watch(site, broker, cameras, down)

    def level(churn_s):
        """Descriptors, threads and memory, while every camera is in the same routine."""
        nonlocal churning
        churning = True
        time.sleep(churn_s)
        churning = False
        time.sleep(35 if long else 1)
        readings = []
        for _ in range(200 if long else 40):
            readings.append((daemon.num_fds(), daemon.num_threads(), daemon.memory_info().rss))
            time.sleep(0.1)
        fds, threads, memory = zip(*readings, strict=True)
        return max(fds), max(threads), statistics.median(memory)

    before, earlier = level(120 if long else 4), sum(each.connections for each in cameras)
    after = level(1745 if long else 15)
    reconnects = sum(each.connections for each in cameras) - earlier
    print(f"{reconnects} reconnects; descriptors, threads and bytes {before} to {after}")
    assert reconnects >= (1000 if long else 30)
    # A connection may be caught both ending and beginning.
    assert after[0] <= before[0] + 16 and after[1] <= before[1] + 8
    assert after[2] < before[2] * 1.05 or not long


def test_four_times_too_many_cameras_are_a_fault_and_a_fire_still_alarms(
    site, broker, subscriber, quiet, burning, long
):
    one_core = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    table = subprocess.check_output([*one_core, BINARY, "bench"], text=True)
    carried = int(re.findall(r"^  640×360 .* (\d+)$", table, re.MULTILINE)[0])
    scene = load(quiet)
    cameras = [Camera(scene, start=7 * index) for index in range(4 * carried)]
    daemon = watch(site, broker, cameras, under=one_core)
    subscriber.event(type="fault", reason="overloaded")
    memory = daemon.memory_info().rss
    cameras[-1].cued = load(burning)
    alarm = subscriber.event(camera=f"c{len(cameras) - 1}", type="alarm")
    time.sleep(90 * long)
    growth = daemon.memory_info().rss / memory
    delay = alarm["heard_at"] - cameras[-1].cued_at
    print(
        f"{len(cameras)} cameras: alarm after {delay:.0f} s; {memory / 1e6:.0f} MB × {growth:.2f}"
    )
    assert growth < 1.3 and not subscriber.events(reason="no_video")
    until(lambda: all(each["frames"] > 1 for each in site.api("cameras")["cameras"]), daemon.log)
