"""Cameras that stall, hang up and reconnect."""

import itertools
import signal
import statistics
import time

from rig import DEMO, ffmpeg
from rig.rtsp_server import RtspServer, file_stream
from rig.scripted_camera import CameraServer, Connection, ScriptedCamera, load_frames
from rig.site import camera


def test_a_stalled_camera_is_a_fault_within_20_s_and_one_that_keeps_reconnecting_is_not(
    site, broker, subscriber, burning
):
    frames = load_frames(burning)
    stalling = ScriptedCamera(frames)
    reconnecting = ScriptedCamera(frames, script=itertools.repeat(Connection.CLOSED_AFTER_3_S))
    server = CameraServer([stalling, reconnecting])
    site.daemon(
        broker.table,
        camera("stalling", server.url(0)),
        # No one connection lasts this long, so the alarm needs evidence from several.
        camera("reconnecting", server.url(1), "rules.fire.persist = '7s'"),
    )
    subscriber.wait_for_event(camera="stalling", type="alarm")
    stalling.is_stalled, stalled_at = True, time.monotonic()
    fault = subscriber.wait_for_event(camera="stalling", type="fault", reason="no_video")
    # The manual gives 18 s. A much earlier fault would report every short network outage.
    assert 15 < fault["received_at"] - stalled_at <= 20
    subscriber.wait_for_state("stalling", fire=True, faults=["no_video"])
    subscriber.wait_for_event(camera="reconnecting", type="alarm")
    assert reconnecting.connection_count > 2
    assert not subscriber.events(camera="reconnecting", type="fault")


def test_a_camera_that_hangs_in_alarm_stays_in_alarm_and_may_return_with_another_codec(
    site, broker, subscriber
):
    x265 = "-ss 4 -s 480x270 -c:v libx265 -preset ultrafast -x265-params log-level=none"
    h265 = ffmpeg(site.folder / "h265.mp4", "-i", DEMO, x265)
    same_port = f"--port {site.reserve_port()}"
    server = RtspServer(site, same_port, demo=file_stream(DEMO))
    daemon = site.daemon(broker.table, camera("a", server.url("demo")))
    subscriber.wait_for_event(type="alarm")

    server.process.send_signal(signal.SIGSTOP)
    state = subscriber.wait_for_state("a", faults=["no_video"])
    assert state == {"fire": True, "smoke": False, "faults": ["no_video"]}

    server.process.crash()
    RtspServer(site, same_port, demo=file_stream(h265, "h265"))
    subscriber.wait_for_event(type="restored", reason="no_video")
    daemon.wait_for_log("decoding with", "h265")
    daemon.stop()
    types = [each for each in subscriber.event_types("a") if each != "escalated"]
    assert types == ["alarm", "fault", "restored"]


def test_reconnects_leak_no_descriptors_threads_or_memory(site, broker, quiet, long):
    brief = Connection.CLOSED_AFTER_3_S
    cycle = [brief, Connection.REFUSED] * 2
    if long:
        cycle += [brief, Connection.NO_VIDEO, brief, Connection.UNAUTHORIZED]
    is_measuring = False

    def script(first):
        for kind in itertools.islice(itertools.cycle(cycle), first, None):
            yield brief if is_measuring else kind

    frames = load_frames(quiet)
    cameras = [ScriptedCamera(frames, script=script(n)) for n in range(16 if long else 6)]
    down = camera("down", f"rtsp://127.0.0.1:{site.reserve_port()}/")
    daemon = site.daemon(broker.table, *CameraServer(cameras).tables(), down)
    daemon.wait_for_log("is watching")

    def usage_after(seconds):
        """Descriptors, threads and bytes, measured while all cameras behave in the same way."""
        nonlocal is_measuring
        is_measuring = False
        time.sleep(seconds)
        is_measuring = True
        time.sleep(35 if long else 1)
        readings = []
        for _ in range(200 if long else 40):
            readings.append((daemon.num_fds(), daemon.num_threads(), daemon.memory_info().rss))
            time.sleep(0.1)
        descriptors, threads, memory = zip(*readings, strict=True)
        return max(descriptors), max(threads), statistics.median(memory)

    def connection_count():
        return sum(each.connection_count for each in cameras)

    # The first reading waits until the cameras' packet buffers have filled.
    before, earlier_connections = usage_after(120 if long else 15), connection_count()
    after = usage_after(1745 if long else 15)
    reconnects = connection_count() - earlier_connections
    print(f"{reconnects} reconnects; descriptors, threads and bytes {before} to {after}")
    assert reconnects >= (1000 if long else 30)
    # A reading may catch a camera with both its old and its new connection open.
    assert after[0] <= before[0] + 16 and after[1] <= before[1] + 8
    assert after[2] < before[2] * 1.05
