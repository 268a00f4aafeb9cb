"""A real Home Assistant finds the camera. HASS_PYTHON names a Python that has its package."""

import json
import os
import signal
from pathlib import Path

import pytest
from rig import ROOT, until
from rig.site import camera


@pytest.mark.skipif("HASS_PYTHON" not in os.environ, reason="needs HASS_PYTHON")
def test_the_entities_show_the_alarm_through_restarts(site, broker, burning):
    script, states = Path(__file__).with_name("home_assistant.py"), site.folder / "states.json"

    def start():
        states.write_text("{}")
        return site.start(
            os.environ["HASS_PYTHON"], script, str(broker.port), ROOT / "deploy/home-assistant.yaml"
        )

    def wait_for_states(**wanted):
        """A double underscore in a keyword stands for the dot in an entity id."""

        def probe():
            now = json.loads(states.read_text())
            return (
                now
                if all(now.get(key.replace("__", ".")) == wanted[key] for key in wanted)
                else None
            )

        return until(probe, lambda: states.read_text() + assistant.log(), 300)

    assistant = start()
    wait_for_states(running=True)
    daemon = site.daemon(broker.table, camera("dock", burning, "loop = true"))
    alarm = {
        "binary_sensor__dock_flame": "on",
        "binary_sensor__dock_smoke": "off",
        "binary_sensor__dock_problem": "off",
    }
    wait_for_states(
        **alarm, picture="ffd8", notified=["Fire at dock", "/api/image_proxy/image.dock_last_alarm"]
    )

    assistant.end(signal.SIGTERM)
    assistant = start()
    wait_for_states(**alarm, picture="ffd8")

    broker.stop()
    wait_for_states(binary_sensor__dock_flame="unavailable")
    broker.erase_saved_data()
    broker.start()
    wait_for_states(**alarm)

    (site.folder / "press").write_text("button.dock_snooze")
    wait_for_states(binary_sensor__dock_snoozed="on")
    daemon.crash()
    wait_for_states(binary_sensor__dock_flame="unavailable")
