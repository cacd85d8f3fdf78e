"""`ctx-stats guard enable`: set caps, for the user or for one project."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from ...core.formatting import compact
from ...core.paths import Paths
from ...doctor.guard_checks import check_guard
from ...guard import caps, installation
from ...guard.limit_readings import latest_limits
from ...guard.screens import show_enabled
from .. import options
from ..runtime.arguments import project_of

_OFF = "off"
_MAX_COUNT = 999_999_999


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    cost = "stop a session once it has cost this much, subagents included (`off` drops a cap)"
    add("--max-cost", type=_or_off(options.dollars), metavar="USD", help=cost)
    limit = "stop a session once the 5 h or the 7 day usage limit is this full"
    add("--max-limit", type=_or_off(_share), metavar="PERCENT", help=limit)
    subagents = "let a session start only this many"
    add("--max-subagents", type=_or_off(_count), metavar="N", help=subagents)
    warn = (
        f"warn of a cold cache this large (default: {compact(caps.DEFAULT_WARN_TOKENS)}; 0: never)"
    )
    add("--warn-tokens", type=_count, metavar="N", help=warn)
    options.add_project_folder(parser, "for this project alone")


def run(args: argparse.Namespace) -> None:
    paths = Paths.from_environment()
    project = None if args.project is None else project_of(args.project, paths)
    key = str(project or caps.EVERYWHERE)
    given = {
        "max_cost_usd": args.max_cost,
        "max_limit_share": args.max_limit,
        "max_subagents": args.max_subagents,
        "warn_tokens": args.warn_tokens,
    }
    changes = {
        k: None if value == _OFF else value for k, value in given.items() if value is not None
    }
    known = caps.load(paths)
    # A project may drop a cap that it would otherwise copy from the user's.
    drops_a_cap = changes and caps.EVERYWHERE in known
    if set(changes.values()) <= {None} and key not in known and not drops_a_cap:
        args.refuse("give a cap: --max-cost, --max-limit or --max-subagents")
    chosen = installation.enable(paths, project, changes)
    checks = check_guard(paths, project or Path.cwd())
    notes = [f"{each.detail} {each.fix or ''}" for each in checks if each.status != "ok"]
    if not project and (own := [each for each in known if each != key]):
        notes.append(f"these projects keep caps of their own: {', '.join(own)}")
    show_enabled(key, chosen, latest_limits(paths) if chosen.max_limit_share else [], notes)


def _or_off(parse: Callable[[str], float]) -> Callable[[str], float | str]:
    return lambda text: _OFF if text == _OFF else parse(text)


def _share(text: str) -> float:
    # Below 1, the user probably meant a fraction.
    number = re.fullmatch(r"([0-9]{1,3}(\.[0-9]{1,3})?)%?", text)
    if not (number and 1 <= float(number[1]) <= 100):
        raise argparse.ArgumentTypeError(f"{text!r} is not a percentage from 1 to 100, such as 80")
    return round(float(number[1]) / 100, 6)


def _count(text: str) -> int:
    if number := re.fullmatch(r"([0-9]{1,9})([kK]?)", text):
        count = int(number[1]) * (1000 if number[2] else 1)
        if count <= _MAX_COUNT:
            return count
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of up to nine digits")
