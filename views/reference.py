"""Generates docs/signals.md from the signals' declarations."""

from collections.abc import Iterator
from pathlib import Path

from ctxstats.signals.catalogue import SECTIONS
from ctxstats.signals.declare import Better, Signal

_INTRODUCTION = Path(__file__).with_name("templates") / "signals.md"


def signal_reference() -> str:
    lines = [_INTRODUCTION.read_text("utf-8").rstrip()]
    for section, signals in SECTIONS.items():
        lines += ["", f"## {section}"]
        for signal in signals:
            lines += ["", *_entry(signal)]
    return "\n".join(lines) + "\n"


def _entry(signal: Signal) -> Iterator[str]:
    traits = [str(signal.type)]
    if signal.better is not Better.NEITHER:
        traits.append(f"{signal.better} is better")
    if signal.gate:
        traits.append(f"null while `{signal.gate.id}` is false")
    if signal.streams:
        traits.append("updated on every event")
    if not signal.shared:
        traits.append("private")
    yield f"### `{signal.id}`{' ★' if signal.primary else ''}"
    yield ""
    yield f"{signal.meaning} *({', '.join(traits)})*"
    yield ""
    yield f"- **Formula:** {signal.formula}"
    yield f"- **Pitfall:** {signal.pitfall}"
