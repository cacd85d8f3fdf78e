"""`ctx-stats team retire`: stop sending tombstones to a server that is gone for good."""

import argparse

from ...core.config import load_config
from ...core.formatting import counted
from ...core.paths import Paths
from ...team.clickhouse.address import parse_address
from ...team.sender import check_retirable
from ...team.sent_ledger import open_ledger
from ...team.targets import push_lock
from ...views.terminal import Screen
from .. import deleting

_LOCK_TIMEOUT_SECONDS = 120
EPILOG = """\
It connects to nothing and removes nothing there. `store forget`, the daemon and
`doctor` leave that server alone until you push to it again."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clickhouse", required=True, metavar="URL", help="as `doctor` names it")
    deleting.add_options(parser)


def run(args: argparse.Namespace) -> None:
    paths, name = Paths.from_environment(), parse_address(args.clickhouse).url
    settings = load_config(paths).team
    with open_ledger(paths) as ledger:
        check_retirable(paths, settings, ledger, name)
        plan = [f"To retire: {name}", "It will no longer be told of the sessions that you forget."]
        if pending := len(ledger.tombstones(name)):
            sessions = counted(pending, "forgotten session")
            plan.append(f"If its data still exists, it may hold {sessions}.")
        if not deleting.confirm(args, plan, "Retire it?"):
            return
        with push_lock(paths, "clickhouse", _LOCK_TIMEOUT_SECONDS):
            ledger.retire(name)
    Screen().line(f"Retired {name}.")
