"""`firewatchd check`, and how every command reports a bad config."""

import pytest
from rig import DEMO
from rig.broker import Broker
from rig.rtsp_server import RtspServer, file_stream
from rig.site import camera
from rig.verifier import scaled_head


@pytest.mark.parametrize("command", ["", "check", "scan a.mp4", "detect a.jpg", "eval a.json"])
def test_a_misspelt_key_exits_78_and_the_right_key_is_suggested(site, command):
    site.configure(camera("a", f"rtsp://127.0.0.1:{site.reserve_port()}", "pasword = 'hunter2'"))
    result = site.run(command, "--config site.toml", code=78)
    result.assert_printed("site.toml", "pasword", "`password`")


def test_a_missing_config_no_cameras_or_a_bad_model_exits_78(site):
    site.run("--config absent.toml", code=78).assert_printed("absent.toml")
    site.configure()
    site.run("--config site.toml", code=78).assert_printed("[[cameras]]")
    site.configure("model.path = 'site.toml'", camera("a", "a.mp4"))
    result = site.run("check --config site.toml", code=78)
    result.assert_printed("model.path", "not a working ONNX model")


def test_the_verifier_is_checked_unless_it_is_off(site):
    def check(setting, code):
        site.configure(setting, camera("a", DEMO))
        return site.run("check --config site.toml", code=code)

    check("", 0).assert_printed("ok      verifier: passed its self-test")
    assert "verifier" not in check("verifier.enabled = false", 0).stdout
    scaled_head(site.folder / "constant.onnx", 0)
    for setting, cause in [
        ("encoder = 'lost.onnx'", "lost.onnx (there is no such file)"),
        ("head = 'site.toml'", "remove verifier.head"),
        ("head = 'constant.onnx'", "the self-test failed"),
    ]:
        check(f"verifier.{setting}", 1).assert_printed("FAILED  verifier", cause)


def test_connect_tries_each_camera_and_the_broker_and_lists_the_failures(site, broker):
    server = RtspServer(site, demo=file_stream(DEMO))
    site.configure(broker.table, camera("up", server.url("demo")), camera("down", server.url("x")))
    site.run("check --config site.toml").assert_printed("passed its self-test")
    site.run("check --config site.toml --connect", code=1).assert_printed(
        "ok      camera up", "640×360", "FAILED  camera down", "ok      broker"
    )


def test_connect_fails_on_a_broker_that_cannot_retain_messages(site):
    site.configure(Broker(site, "retain_available false").table, camera("a", DEMO))
    site.run("check --config site.toml --connect", code=1).assert_printed("RetainNotSupported")
