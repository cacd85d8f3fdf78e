"""After `store forget`: telling the servers that have those sessions."""

from contextlib import closing

from ctxstats.cli.console import warn
from ctxstats.core.config import load_config
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.core.sanitize import sanitize
from ctxstats.store.database import open_for_reading
from ctxstats.team.identity import session_key
from ctxstats.team.sender import Sender
from ctxstats.team.sent_ledger import open_ledger

_PATIENCE_SECONDS = 15
_LATER = "The daemon keeps trying, and `ctx-stats team push` tries too."


def may_have_sent(paths: Paths, sessions: list[str]) -> bool:
    """Return whether a server may have any of these. If the ledger can't be read, it may."""
    try:
        with open_ledger(paths) as ledger:
            return any(ledger.last_version(session_key(each)) for each in sessions)
    except UserError:
        return True


def send_tombstones(paths: Paths) -> None:
    """The sessions are gone from this machine whatever happens here, so a failure only warns."""
    try:
        settings = load_config(paths).team
        with closing(open_for_reading(paths.database)) as db, open_ledger(paths) as ledger:
            results = Sender(paths, settings, db, ledger).pay_debts(patience=_PATIENCE_SECONDS)
    except UserError as error:
        warn(f"The team's server was not told. {error}\n{_LATER}")
        return
    for sent in results:
        if sent.failure:
            warn(f"The team's server still has the numbers. {sent.failure}\n{_LATER}")
        else:
            print(sanitize(f"Told {sent.destination} to forget too."))
