"""Generate docs/signals.md from the signals' declarations."""

from pathlib import Path

from ..signals.catalogue import SECTIONS
from ..signals.declare import Better, Signal


def signal_reference() -> str:
    parts = [(Path(__file__).parent / "templates/signals.md").read_text("utf-8").rstrip()]
    for section, signals in SECTIONS.items():
        parts += [f"## {section}", *map(_entry, signals)]
    return "\n\n".join(parts) + "\n"


def _entry(signal: Signal) -> str:
    traits = [str(signal.type)]
    if signal.better is not Better.NEITHER:
        traits.append(f"{signal.better} is better")
    if signal.gate:
        traits.append(f"null while `{signal.gate.id}` is false")
    if signal.streams:
        traits.append("updated on every event")
    if not signal.shared:
        traits.append("private")
    return (
        f"### `{signal.id}`{' ★' if signal.primary else ''}\n\n"
        f"{signal.meaning} *({', '.join(traits)})*\n\n"
        f"- **Formula:** {signal.formula}\n- **Pitfall:** {signal.pitfall}"
    )
