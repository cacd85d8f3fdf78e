"""`ctx-stats team retire`: stop owing tombstones to a server that is gone for good."""

import argparse

from ...config import load_config
from ...errors import UserError
from ...paths import Paths
from ...team.clickhouse.address import parse_address
from ...team.ledger import open_ledger
from ...team.turns import turn
from ...views.numbers import counted
from ...views.terminal import Screen

_PATIENCE_SECONDS = 120
_EPILOG = """\
It connects to nothing and removes nothing there. `store forget`, the daemon and
`doctor` leave that server alone until you push to it again."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument("--clickhouse", required=True, metavar="URL", help="as `doctor` names it")


def run(args: argparse.Namespace) -> int:
    paths, name = Paths.from_environment(), parse_address(args.clickhouse).url
    if (current := load_config(paths).team.clickhouse) and parse_address(current).url == name:
        raise UserError(f"{name} is still `clickhouse` under [team] in {paths.config}. Remove it.")
    with open_ledger(paths) as ledger, turn(paths, "clickhouse", _PATIENCE_SECONDS):
        known = [each for each, target in ledger.targets().items() if target.kind == "clickhouse"]
        if name not in known:
            raise UserError(f"{name} is not a server in use. In use: {', '.join(known) or 'none'}.")
        ledger.retire(name)
        owed = len(ledger.tombstones(name))
    screen = Screen()
    screen.line(f"Retired {name}.")
    if owed:
        screen.line(f"If its data still exists, it may hold {counted(owed, 'forgotten session')}.")
    return 0
