"""The arguments that the `runtime` actions share: parts and a project."""

import argparse
import os
from pathlib import Path

from ...core.config import Config
from ...core.errors import UserError
from ...core.paths import Paths
from ...runtime.parts import Part
from ...runtime.workspace import Workspace
from ..options import add_project_folder, check_folder


def add_part_arguments(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "parts", nargs="*", type=_parse_part, metavar="PART", help=f"{', '.join(Part)} ({default})"
    )
    add_project_folder(parser, "for this project alone")


def _parse_part(name: str) -> Part:
    try:
        return Part(name.strip().lower())
    except ValueError:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(Part)}") from None


def project_of(folder: str, paths: Paths) -> Path:
    """Return the main work tree of a folder that the user named."""
    whole = os.path.abspath(os.path.expanduser(folder))
    if not os.path.isdir(whole):
        hint = "Name parts before --project" if folder in tuple(Part) else "Give a project's folder"
        raise UserError(f"{whole} is not a folder. {hint}.")
    check_folder(folder, paths)
    return Workspace.at(whole, paths, Config()).project
