"""When the loaded sessions of `whatif` are kept, and when they are loaded again."""

from ctxstats.queries import read_transaction
from ctxstats.queries.kept_replays import KeptReplays
from ctxstats.store.filters import NO_FILTERS, Filters
from recording import imported
from replaying import growing, short
from story import START, Story


def test_replays_are_kept_until_the_history_grows_shrinks_or_ages(quick):
    kept = KeptReplays()

    def sessions(now=START, filters=NO_FILTERS):
        with read_transaction(quick.paths) as db:
            return kept.of(db, filters, "all", now).every_lever().sessions

    imported(quick, growing(18, session="long"), growing(18, session="longer"))
    assert sessions() == 2
    imported(quick, Story("tiny", live=False).prompt().reply())
    assert (sessions(), sessions(START + 86_401)) == (2, 3)
    imported(quick, short(START, session="more"))
    assert sessions(START + 86_401) == 4
    quick.run("store", "forget", "tiny")
    assert sessions(START + 86_401) == 3
    assert sessions(START + 86_401, Filters(since=1)) == 3
    imported(quick, Story("later", live=False).prompt().reply())
    moved = Filters(since=2)
    assert (sessions(START + 86_900, moved), sessions(START + 87_002, moved)) == (3, 4)
    assert sessions(START + 87_002) == 3
