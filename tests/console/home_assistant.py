"""Runs Home Assistant with only MQTT and one automation, and keeps its states in states.json.

usage: home_assistant.py BROKER_PORT AUTOMATION.yaml
"""

import asyncio
import json
import sys
from pathlib import Path

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.auth import auth_manager_from_config
from homeassistant.components import image
from homeassistant.setup import async_setup_component
from homeassistant.util.yaml import load_yaml


async def main(port, automation):
    folder = Path("hass").absolute()
    folder.mkdir(exist_ok=True)
    (folder / "configuration.yaml").touch()
    hass, notes = core.HomeAssistant(str(folder)), {}
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await loader.async_get_custom_components(hass)
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth_manager_from_config(hass, [], [])
    config = {
        "http": {"server_host": "127.0.0.1", "server_port": port % 60000 + 1},
        "automation": [load_yaml(automation)],
    }
    for name in ("homeassistant", "http", "mqtt"):
        assert await async_setup_component(hass, name, config)
    if not hass.config_entries.async_entries("mqtt"):
        flow = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
        await hass.config_entries.flow.async_configure(
            flow["flow_id"], {"broker": "127.0.0.1", "port": port}
        )

    def phone(call):
        notes["notified"] = [call.data["title"], call.data["data"]["image"]]

    hass.services.async_register("notify", "mobile_app_my_phone", phone)
    assert await async_setup_component(hass, "automation", config)
    await hass.async_start()
    await asyncio.sleep(2)
    while True:
        states = {state.entity_id: state.state for state in hass.states.async_all()}
        if states.get("image.dock_last_alarm", "unknown") not in ("unknown", "unavailable"):
            notes["picture"] = (
                (await image.async_get_image(hass, "image.dock_last_alarm")).content[:2].hex()
            )
        if (press := Path("press")).exists():
            await hass.services.async_call("button", "press", {"entity_id": press.read_text()})
            press.unlink()
        Path("partial").write_text(json.dumps(states | notes | {"running": True}))
        Path("partial").replace("states.json")
        await asyncio.sleep(0.2)


asyncio.run(main(int(sys.argv[1]), sys.argv[2]))
