"""The MCP server's part in `install` and `uninstall`."""

import argparse
import json
from pathlib import Path

from ctxstats.core import server_names
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.hooks.install import mcp_entry, registration


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--mcp", action="store_true", help="also register the MCP server, for the agent to ask"
    )


def install(project: Path | None, *, wanted: bool, dry_run: bool) -> None:
    """Register it for a project or the user. An entry that is there is repaired in any case."""
    file = mcp_entry.client_file()
    place = mcp_entry.key_path(project)
    if not (wanted or mcp_entry.is_registered(file, place)):
        return
    where = str(file) if project is None else f"{file}, for {place[1]}"
    if not mcp_entry.would_change(file, place):
        print(f"The MCP server in {where} is up to date.")
    elif dry_run:
        print(f"Would register the MCP server in {where}:")
        print(f'+"{server_names.RECORDER}": {json.dumps(mcp_entry.entry())}')
    elif mcp_entry.register(file, place):
        print(f"Registered the MCP server in {where}. New sessions will have it.")


def leave_project(project: Path) -> None:
    _remove(mcp_entry.client_file(), mcp_entry.key_path(project))


def registered_in(paths: Paths) -> list[Path]:
    return list(filter(mcp_entry.our_key_paths, _known_files(paths)))


def leave_everywhere(paths: Paths) -> list[str]:
    """Returns the problems. It reads the ledger of hooks, so it goes before they do."""
    problems = []
    for file in _known_files(paths):
        try:
            _remove(file, None)
        except UserError as error:
            problems.append(str(error))
    return problems


def _known_files(paths: Paths) -> list[Path]:
    return mcp_entry.known_files(registration.known_files(paths))


def _remove(file: Path, only: mcp_entry.KeyPath | None) -> None:
    if mcp_entry.unregister(file, only):
        print(f"Removed the MCP server from {file}")
