"""Keeping what `plugins measure` found: one measurement for each revision of a plugin."""

from contextlib import suppress
from sqlite3 import Connection, DatabaseError
from typing import TYPE_CHECKING

import msgspec

from ..signals.plugin_measurement import PluginMeasurement

if TYPE_CHECKING:
    from .connection import Db

_KEEP = """
INSERT INTO measurements VALUES (?, ?, ?, ?)
ON CONFLICT DO UPDATE SET soundness = excluded.soundness, facts = excluded.facts
WHERE excluded.soundness >= soundness
"""


async def keep(db: "Db", measurements: list[str]) -> None:
    """Store measurements, given as JSON. Each replaces an earlier one, unless that went better."""
    for facts in measurements:
        await db.run(_KEEP, *_row(facts))


def copy_measurements(damaged: Connection, new: Connection) -> None:
    """Copy the measurements into a recovered store, as far as they can still be read."""
    with suppress(DatabaseError, ValueError, TypeError):
        for (facts,) in damaged.execute("SELECT facts FROM measurements"):
            new.execute(_KEEP, _row(facts))


def _row(facts: str) -> tuple[str, str, int, str]:
    measured = msgspec.json.decode(facts, type=PluginMeasurement)
    return measured.name, measured.revision, measured.soundness, facts
