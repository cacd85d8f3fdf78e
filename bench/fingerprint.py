"""Digests of all in a suite that bears on its results, by which a resume knows it again."""

import hashlib
import os
from pathlib import Path

import msgspec
from ctxstats.bench.suite import Suite
from ctxstats.core.errors import UserError
from msgspec.structs import replace

_NOT_THE_PLUGINS = {".git", "node_modules", "__pycache__", ".DS_Store"}
_MOST_FILES = 100_000
_KEYS = ("commit", "snapshot", "agent", "model", "measure", "allowed_tools")


def fingerprint(suite: Suite, out: Path) -> dict[str, str]:
    """By what a message calls each part. Files count by content, so a suite may be moved.

    The names and the digests are stored, so they are part of the results' format.
    """
    parts: dict[str, object] = {f"`{key}`": getattr(suite, key) for key in _KEYS}
    for task in suite.tasks:
        parts[f"task '{task.id}'"] = replace(task, gold_patch=_content(task.gold_patch, out))
    for arm in suite.arms:
        parts[part_of(arm.name)] = replace(
            arm,
            plugin_dir=_content(arm.plugin_dir, out),
            mcp_config=_content(arm.mcp_config, out),
            settings=_content(arm.settings, out),
        )
    return {name: _digest(part) for name, part in parts.items()}


def part_of(arm: str) -> str:
    return f"arm '{arm}'"


def _content(path: str | None, out: Path) -> str | None:
    if path is None or os.path.isfile(path):
        return path and _digest_of_file(Path(path))
    found = {}
    for folder, folders, files in os.walk(path):
        skipped = [name for name in folders if Path(folder, name).resolve() == out.resolve()]
        folders[:] = set(folders) - _NOT_THE_PLUGINS - set(skipped)
        for file in (Path(folder, name) for name in set(files) - _NOT_THE_PLUGINS):
            if file.is_file():
                found[ascii(str(file.relative_to(path)))] = _digest_of_file(file)
        if len(found) > _MOST_FILES:
            raise UserError(
                f"{path} has more than the limit of {_MOST_FILES:,} files. "
                "Name the plugin's own folder."
            )
    return _digest(found)


def _digest_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]
