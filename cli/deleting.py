"""What each command that deletes does first: say what will go, and ask in a terminal."""

import argparse
import sys
from collections.abc import Iterable

from ..errors import UserError
from ..views.inert import inert


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="say what would go, and stop")
    parser.add_argument("--yes", "-y", action="store_true", help="don't ask first")


def has_terminal() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty()


def confirm(args: argparse.Namespace, plan: Iterable[str], question: str) -> bool:
    """Print the plan, and return whether to carry it out. A script is not asked."""
    print(inert("\n".join(plan)), flush=True)
    if args.dry_run:
        print("Nothing was changed, since this is a dry run.")
        return False
    if not args.yes and has_terminal():
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise UserError("Nothing was changed.")
    return True
