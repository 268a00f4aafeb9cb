"""More cameras than the computer can analyse."""

import os
import re
import subprocess
import time

import pytest
from rig import BINARY, until
from rig.scripted_camera import CameraServer, ScriptedCamera, load_frames


@pytest.mark.alone
def test_four_times_too_many_cameras_are_a_fault_and_a_fire_still_alarms(
    site, broker, subscriber, quiet, burning, long
):
    one_core = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    table = subprocess.check_output([*one_core, BINARY, "bench"], text=True)
    capacity = int(re.findall(r"^  640×360 .* (\d+)$", table, re.MULTILINE)[0])
    frames = load_frames(quiet)
    cameras = [ScriptedCamera(frames, first_frame=7 * index) for index in range(4 * capacity)]
    daemon = site.daemon(broker.table, *CameraServer(cameras).tables(), wrapper=one_core)
    daemon.wait_for_log("is watching")
    subscriber.wait_for_event(type="fault", reason="overloaded")
    memory = daemon.memory_info().rss
    cameras[-1].next_frames = load_frames(burning)
    alarm = subscriber.wait_for_event(camera=f"c{len(cameras) - 1}", type="alarm")
    time.sleep(90 * long)
    growth = daemon.memory_info().rss / memory
    delay = alarm["received_at"] - cameras[-1].switched_at
    print(
        f"{len(cameras)} cameras: alarm after {delay:.0f} s; {memory / 1e6:.0f} MB × {growth:.2f}"
    )
    assert growth < 1.3 and not subscriber.events(reason="no_video")
    until(lambda: all(each["frames"] > 1 for each in site.api("cameras")["cameras"]), daemon.log)
