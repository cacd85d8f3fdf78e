"""What `plugins measure` has found so far."""

from sqlite3 import Connection

import msgspec

from ..signals.plugin_measurement import PluginMeasurement


def measurements(db: Connection) -> dict[tuple[str, str], PluginMeasurement]:
    """Return each kept measurement, by its plugin's name and revision."""
    rows = db.execute("SELECT name, revision, facts FROM measurements")
    return {
        (name, revision): msgspec.json.decode(facts, type=PluginMeasurement)
        for name, revision, facts in rows
    }
