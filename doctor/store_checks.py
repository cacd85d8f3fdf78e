"""`doctor`'s checks of the store and of what it holds."""

from collections.abc import Iterator
from contextlib import closing
from sqlite3 import Connection, DatabaseError

from ..core.errors import UserError
from ..core.formatting import compact, counted, date_and_time
from ..core.paths import Paths
from ..daemon.client import migrate_store
from ..queries import spending
from ..queries.prices import how_to_price, source_warnings
from ..queries.storage import Storage
from ..store import bookkeeping
from ..store.database import explain_error, open_for_reading
from .result import Check, failure

_MAX_MODELS_NAMED = 10


def check_store(paths: Paths) -> Iterator[Check]:
    """Migrate the store if need be, and check its integrity. The last result says if it works."""
    try:
        if warning := migrate_store(paths):
            yield Check("store", "warning", warning)
        with closing(open_for_reading(paths.database)) as db:
            if problem := bookkeeping.integrity_problem(db):
                raise DatabaseError(problem)
    except DatabaseError as error:
        yield failure("store", explain_error(paths.database, error))
    except UserError as error:
        yield failure("store", error)
    else:
        detail = "There is none yet."
        if paths.database.exists():
            megabytes = paths.database.stat().st_size / 1e6
            detail = f"{megabytes:,.1f} MB, and it passes SQLite's check."
        yield Check("store", "ok", detail)


def check_size(db: Connection, paths: Paths) -> Iterator[Check]:
    """Warn if the store is large, and say what was pruned from it."""
    storage = Storage.of(paths, db)
    for detail, command in storage.size_notices():
        yield Check("size", "warning", detail, command and f"`{command}` says what would go.")
    if history := storage.history():
        yield Check("pruned", "ok", "\n".join(history))


def check_skipped_lines(db: Connection) -> Check:
    if not (count := bookkeeping.count_skipped_lines(db)):
        return Check("set aside", "ok", "Every payload and line could be read.")
    lines = [f"{counted(count, 'payload or line', 'payloads or lines')} could not be read:"]
    for each in bookkeeping.latest_skipped_lines(db, 5):
        lines.append(f"{date_and_time(each.at)}  {each.place}: {each.reason}")
    fix = "All else was recorded. The store's `problems` table keeps the latest, redacted."
    return Check("set aside", "warning", "\n".join(lines), fix)


def check_prices(db: Connection, paths: Paths) -> Iterator[Check]:
    """Warn of price sources that can't be read, and of models that have no price."""
    for problem, fix in source_warnings(paths):
        yield Check("prices", "warning", problem, fix)
    if unpriced := [each for each in spending.unpriced(db) if each.model]:
        unpriced.sort(key=lambda each: -each.tokens)
        lines = ["Totals leave out these, whose model or service mode has no price:"]
        for each in unpriced[:_MAX_MODELS_NAMED]:
            size = f"{compact(each.tokens)} tokens in {counted(each.requests, 'request')}"
            lines.append(f"{each.model}: {size}")
        if rest := unpriced[_MAX_MODELS_NAMED:]:
            lines.append(f"and {counted(len(rest), 'other model')}: see `ctx-stats prices`")
        yield Check("prices", "warning", "\n".join(lines), how_to_price(paths))
