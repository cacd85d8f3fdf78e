"""What each command that deletes does first: say what will go, and ask in a terminal."""

import argparse
import sys
from collections.abc import Iterable, Sequence

from ..core.errors import UserError
from ..core.sanitize import sanitize
from .console import ask, say

_MAX_LISTED = 10


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="say what would go, and stop")
    parser.add_argument("--yes", "-y", action="store_true", help="don't ask first")


def has_terminal() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty()


def confirm(args: argparse.Namespace, plan: Iterable[str], question: str) -> bool:
    """Print the plan, and return whether to carry it out. A script is not asked."""
    shown = sanitize("\n".join(plan))
    out = sys.stderr if getattr(args, "json", False) else sys.stdout
    print(shown, file=out, flush=True)
    if args.dry_run:
        print("Nothing was changed, since this is a dry run.", file=out)
        return False
    if not args.yes and has_terminal():
        if sys.stderr.isatty() and not out.isatty():
            say(shown)  # Or the user would answer for what they can't see.
        if not ask(question):
            raise UserError("Nothing was changed.")
    return True


def listed(args: argparse.Namespace, names: Sequence[str]) -> list[str]:
    """Return a plan's lines for these names: all in a dry run, or else only the first few."""
    shown = names if args.dry_run else names[:_MAX_LISTED]
    lines = [f"  {name}" for name in shown]
    if rest := len(names) - len(shown):
        lines.append(f"  and {rest:,} more, which --dry-run lists")
    return lines
