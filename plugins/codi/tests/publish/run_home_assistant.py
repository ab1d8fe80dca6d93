"""Runs Home Assistant with only its MQTT integration, until standard input ends.

Usage: run_home_assistant.py FOLDER PORT

It prints `started`, then `NAME|STATE CLASS|STATE` for each change of a sensor, and `LOG|TEXT` for each
warning or error.
"""

import asyncio
import logging
import sys
from pathlib import Path

from homeassistant import bootstrap, config_entries, core, loader


class Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(f"LOG|{self.format(record)!r}", flush=True)


@core.callback
def print_change(event: core.Event) -> None:
    new = event.data["new_state"]
    state = new or event.data["old_state"]
    print(f"{state.name}|{state.attributes.get('state_class')}|{new.state if new else 'removed'}", flush=True)


async def main(folder: Path, port: int) -> None:
    (folder / "configuration.yaml").touch()
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    # MQTT depends on these for its settings page, and they would open ports.
    hass.config.components.update({"http", "file_upload", "websocket_api"})
    hass.bus.async_listen("state_changed", print_change)
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        title="mqtt",
        version=2,
        minor_version=1,
        source="user",
        unique_id=None,
        options={},
        data={"broker": "127.0.0.1", "port": port, "protocol": "5"},
        discovery_keys={},
        subentries_data=[],
    )
    await hass.config_entries.async_add(entry)
    await hass.async_start()
    logging.getLogger().addHandler(Printer(logging.WARNING))
    print("started", flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await hass.async_stop()


asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2])))
