"""A verifier that does not work is a `detector` fault, and never hides a fire."""

import pytest
from rig import DEMO
from rig.runtime import failing_runtime
from rig.scripted_camera import CameraServer, ScriptedCamera, load_frames
from rig.site import camera
from rig.verifier import installed_encoder


def assert_alarms_with_a_fault_until(repair, subscriber):
    """The fire alarms without a score. After `repair` and a reset, it alarms with one."""
    assert subscriber.wait_for_event(type="alarm")["verifier_score"] is None
    subscriber.wait_for_state("a", fire=True, faults=["detector"])
    repair()
    subscriber.wait_for_event(type="restored", reason="detector")
    assert subscriber.event_types("a").count("cleared") == 0
    subscriber.command("a", action="reset")
    subscriber.wait_for_event(type="cleared")
    subscriber.wait_for_state("a", fire=True, faults=[])
    assert subscriber.events(type="alarm")[1]["verifier_score"] > 0.9


@pytest.mark.parametrize("damage", ["missing", "truncated"])
def test_a_fire_alarms_without_an_encoder_that_loads(site, broker, subscriber, burning, damage):
    encoder = site.folder / "encoder.onnx"
    if damage == "truncated":
        encoder.write_bytes(installed_encoder().read_bytes()[:1_000_000])
    setting = "verifier.encoder = 'encoder.onnx'"
    daemon = site.daemon(setting, broker.table, camera("a", burning, "loop = true"))
    daemon.wait_for_log("the verifier does not work", f"cannot load {encoder}")

    def repair():
        encoder.unlink(missing_ok=True)
        encoder.symlink_to(installed_encoder())

    assert_alarms_with_a_fault_until(repair, subscriber)


def test_a_fire_alarms_when_the_encoder_fails_on_it(site, broker, subscriber, quiet, burning):
    dock, trigger = ScriptedCamera(load_frames(quiet)), site.folder / "encoder-fails"
    table = camera("a", CameraServer([dock]).url(0))
    daemon = site.daemon(broker.table, table, env=failing_runtime(site))
    daemon.wait_for_log("decoding with")
    assert site.camera_status("a")["faults"] == []
    trigger.touch()
    dock.next_frames = load_frames(burning)
    daemon.wait_for_log("the verifier does not work", "the encoder has failed")
    assert_alarms_with_a_fault_until(trigger.unlink, subscriber)


def test_scan_finds_the_fire_without_an_encoder_and_says_so(site):
    site.configure("verifier.encoder = 'lost.onnx'")
    result = site.run("scan --json --config site.toml", DEMO)
    result.assert_printed("the verifier does not work", "lost.onnx")
    (alarm,) = [event for event in result.json_lines() if event["type"] == "alarm"]
    assert alarm["verifier_score"] is None and 6 <= alarm["offset_s"] < 6.7
