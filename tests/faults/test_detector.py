"""A detector that fails or hangs is a fault, and is never taken to mean "no fire"."""

import platform
from urllib.error import HTTPError

import pytest
from rig import until
from rig.runtime import failing_runtime
from rig.scripted_camera import CameraServer, ScriptedCamera, load_frames
from rig.site import HTTP, camera
from rig.systemd import NotifySocket


def assert_unhealthy(site):
    with pytest.raises(HTTPError, match="503"):
        HTTP.open(f"{site.url}/healthz")


def test_the_watchdog_is_pinged_despite_a_dead_camera_but_not_while_the_detector_hangs(
    site, broker, subscriber, quiet
):
    systemd = NotifySocket(site)
    cameras = [camera("a", quiet, "loop = true"), camera("dead", "missing.mp4", "loop = true")]
    systemd.daemon_with_watchdog(broker.table, *cameras, env=failing_runtime(site))
    assert [systemd.receive(30) for _ in range(3)] == ["READY=1", "WATCHDOG=1", "WATCHDOG=1"]

    (site.folder / "hang").touch()
    systemd.wait_for_silence()
    subscriber.wait_for_event(camera="a", type="fault", reason="detector")
    assert_unhealthy(site)
    (site.folder / "hang").unlink()
    assert systemd.receive(5) == "WATCHDOG=1"
    subscriber.wait_for_event(camera="a", type="restored", reason="detector")
    subscriber.wait_for_state("dead", faults=["no_video"])


def test_a_reload_never_hides_a_hung_worker_from_the_watchdog(
    site, broker, subscriber, quiet, burning
):
    """After the reload, either the camera must work again or systemd must restart the daemon."""
    systemd, dock = NotifySocket(site), ScriptedCamera(load_frames(quiet))
    table = camera("a", CameraServer([dock]).url(0), "rules.fire.persist = '1s'")
    daemon = systemd.daemon_with_watchdog(broker.table, table, env=failing_runtime(site))
    daemon.wait_for_log("console is at")
    site.wait_for_frames("a", 1)
    (site.folder / "hang-forever").touch()
    subscriber.wait_for_event(type="fault", reason="detector")
    # Discards the pings that were sent before the daemon noticed the hang.
    systemd.receive_for(2)

    dock.next_frames = load_frames(burning)
    site.reload(daemon)
    if "WATCHDOG=1" in systemd.receive_for(5):
        until(
            lambda: subscriber.events(type="alarm"),
            lambda: f"the watchdog is pinged, but the fire is missed: {site.camera_status('a')}",
            timeout_s=30,
        )
    else:
        assert_unhealthy(site)
        assert "detector" in site.camera_status("a")["faults"]


@pytest.mark.parametrize("output", ["nan", "zeros"])
def test_bad_output_is_a_fault_and_never_clears_an_alarm(site, broker, subscriber, burning, output):
    variables, trigger = failing_runtime(site), site.folder / output
    trigger.touch()
    rules = "loop = true\nrules.fire.clear_after = '2s'"
    site.daemon(broker.table, camera("a", burning, rules), env=variables).wait_for_exit(1)
    subscriber.wait_for_state("a", faults=["detector"])
    trigger.unlink()
    daemon = site.daemon(env=variables)
    subscriber.wait_for_state("a", fire=True, faults=[])
    trigger.touch()
    daemon.wait_for_log("the detector on cpu has failed")
    subscriber.wait_for_state("a", fire=True, faults=["detector"])
    trigger.unlink()
    subscriber.wait_for_state("a", fire=True, faults=[])
    assert not subscriber.events(type="cleared")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="OpenVINO needs x86-64")
def test_a_provider_that_fails_is_a_fault_and_the_next_provider_takes_over(
    site, broker, subscriber, burning
):
    rules = "loop = true\nrules.fire.persist = '8s'"
    daemon = site.daemon(
        broker.table, camera("a", burning, rules), env=failing_runtime(site, "openvino")
    )
    daemon.wait_for_log("decoding with")
    assert site.api("cameras")["provider"] == "openvino"
    (site.folder / "device-lost").touch()
    daemon.wait_for_log("the device is lost")
    until(lambda: site.api("cameras")["provider"] == "cpu", daemon.log)
    subscriber.wait_for_state("a", fire=True, faults=["detector"])
