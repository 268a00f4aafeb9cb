"""A detector that fails never passes for "no fire"."""

import platform
import socket
import subprocess
from pathlib import Path
from urllib.error import HTTPError

import pytest
from rig import BINARY, ROOT, until
from rig.site import HTTP, camera


@pytest.fixture
def failing(site):
    """The variables that put `failing_runtime.c` before a build of the real runtime."""

    def variables(build="cpu"):
        folder, shim = BINARY.parents[1] / "tmp" / build, site.folder / "shim.so"
        subprocess.run([ROOT / "deploy/fetch-runtime", build, folder], check=True)
        source = Path(__file__).with_name("failing_runtime.c")
        subprocess.run(["cc", "-std=gnu17", "-shared", "-fPIC", source, "-o", shim], check=True)
        return {"ORT_DYLIB_PATH": shim, "REAL_RUNTIME": folder / "libonnxruntime.so"}

    return variables


def test_the_watchdog_is_fed_through_a_dead_camera_but_not_a_hung_detector(
    site, broker, subscriber, quiet, failing
):
    systemd = site.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(str(site.folder / "notify"))
    systemd.settimeout(30)
    variables = failing() | {"NOTIFY_SOCKET": site.folder / "notify", "WATCHDOG_USEC": "3000000"}
    cameras = [camera("a", quiet, "loop = true"), camera("dead", "missing.mp4", "loop = true")]
    under = ["sh", "-c", 'WATCHDOG_PID=$$ exec "$@"', "-"]
    site.daemon(broker.table, *cameras, env=variables, under=under)
    assert [systemd.recv(99).strip() for _ in range(3)] == [b"READY=1", *[b"WATCHDOG=1"] * 2]

    (site.folder / "hang").touch()
    systemd.settimeout(5)
    with pytest.raises(TimeoutError):
        for _ in range(40):
            systemd.recv(99)
    subscriber.event(camera="a", type="fault", reason="detector")
    with pytest.raises(HTTPError, match="503"):
        HTTP.open(f"{site.url}/healthz")
    (site.folder / "hang").unlink()
    assert systemd.recv(99).strip() == b"WATCHDOG=1"
    subscriber.event(camera="a", type="restored", reason="detector")
    assert subscriber.state("dead", faults=["no_video"])


@pytest.mark.parametrize("output", ["nan", "zeros"])
def test_bad_output_is_a_fault_and_never_clears_an_alarm(
    site, broker, subscriber, burning, failing, output
):
    variables, cue = failing(), site.folder / output
    cue.touch()
    rules = "loop = true\nrules.fire.clear_after = '2s'"
    assert site.daemon(broker.table, camera("a", burning, rules), env=variables).wait(60) == 1
    subscriber.state("a", faults=["detector"])
    cue.unlink()
    daemon = site.daemon(env=variables)
    subscriber.state("a", fire=True, faults=[])
    cue.touch()
    daemon.says("the detector on cpu has failed")
    subscriber.state("a", fire=True, faults=["detector"])
    cue.unlink()
    subscriber.state("a", fire=True, faults=[])
    assert not subscriber.events(type="cleared")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="OpenVINO is the second provider")
def test_a_provider_that_dies_gives_way_to_the_next_with_a_fault(
    site, broker, subscriber, burning, failing
):
    rules = "loop = true\nrules.fire.persist = '8s'"
    daemon = site.daemon(broker.table, camera("a", burning, rules), env=failing("openvino"))
    daemon.says("decoding with")
    assert site.api("cameras")["provider"] == "openvino"
    (site.folder / "dead").touch()
    daemon.says("the device is lost")
    until(lambda: site.api("cameras")["provider"] == "cpu", daemon.log)
    subscriber.state("a", fire=True, faults=["detector"])
