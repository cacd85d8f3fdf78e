"""The screen of `config`."""

import os
from typing import Literal

import msgspec
from ctxstats.core.sanitize import one_line
from ctxstats.views.terminal import Screen
from msgspec import Struct
from rich.text import Text

_WIDEST_VALUE = 36


class Setting(Struct):
    key: str
    value: object
    source: Literal["default", "file"]
    file: str | None
    line: int | None


class Place(Struct):
    name: str
    path: str
    exists: bool
    variable: str | None
    """The one that put it there."""


def show_configuration(screen: Screen, settings: list[Setting], places: list[Place]) -> None:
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
        path = Text.assemble(_from_home(place.path), (remark and f"  ({remark})", "dim"))
        screen.block(place.name, [path], width, "")


def _show_settings(screen: Screen, settings: list[Setting]) -> None:
    """Not a table, which would cut a long value."""
    keys = [one_line(setting.key) for setting in settings]
    values = [_written(setting.value) for setting in settings]
    width, label_width = min(max(map(len, values)), _WIDEST_VALUE), max(map(len, keys)) + 2
    for setting, key, value in zip(settings, keys, values, strict=True):
        style = "bold" if setting.line else ""
        source = f"config.toml:{setting.line}" if setting.line else "default"
        line = Text.assemble((value.ljust(width), style), "  ", (source, "dim"))
        screen.block(key, [line], label_width, style)


def _written(value: object) -> str:
    if value is None:
        return "not set"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return one_line(msgspec.json.encode(value).decode())


def _from_home(path: str) -> str:
    home = os.path.expanduser("~")
    return one_line("~" + path.removeprefix(home) if path.startswith(home + "/") else path)
