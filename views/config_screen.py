"""The screen of `config`."""

import msgspec
from rich.text import Text

from ..core.paths import from_home
from ..core.sanitize import one_line
from ..queries.configuration import PathInUse, Setting
from .terminal import Screen

_MAX_VALUE_WIDTH = 36


def show_configuration(screen: Screen, settings: list[Setting], places: list[PathInUse]) -> None:
    changed = sum(setting.source == "file" for setting in settings)
    if changed:
        screen.line(f"config.toml sets {changed} of {len(settings)} settings.", "bold")
    else:
        screen.line("Every setting has its default.", "bold")
    screen.line()
    _show_settings(screen, settings)
    screen.line()
    screen.line("Paths", "bold")
    width = max(len(place.name) for place in places) + 2
    for place in places:
        remarks = [place.variable and f"from {place.variable}", not place.exists and "not there"]
        remark = ", ".join(each for each in remarks if each)
        path = Text.assemble(one_line(from_home(place.path)), (remark and f"  ({remark})", "dim"))
        screen.block(place.name, [path], width, "")


def _show_settings(screen: Screen, settings: list[Setting]) -> None:
    """Print a block for each setting, since a table would cut a long value."""
    keys = [one_line(setting.key) for setting in settings]
    values = [_format_value(setting.value) for setting in settings]
    width, label_width = min(max(map(len, values)), _MAX_VALUE_WIDTH), max(map(len, keys)) + 2
    width = min(width, max(screen.width - label_width - len("  config.toml:99"), 0))
    for setting, key, value in zip(settings, keys, values, strict=True):
        style = "bold" if setting.line else ""
        source = f"config.toml:{setting.line}" if setting.line else "default"
        above, beside = ([Text(value, style)], "") if len(value) > width else ([], value)
        line = Text.assemble((beside.ljust(width), style), "  ", (source, "dim"))
        screen.block(key, [*above, line], label_width, style)


def _format_value(value: object) -> str:
    if value is None:
        return "not set"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return one_line(msgspec.json.encode(value).decode())
