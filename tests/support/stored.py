"""Looking into a home's store, for what no command prints."""

from contextlib import closing

from ctxstats.events.types import Reported
from ctxstats.settings.loading import Settings
from ctxstats.store.database import open_for_reading
from ctxstats.store.replay import load_session


def stored_reports(home, session):
    """Oldest first, after a catch-up."""
    home.run("sessions")
    with closing(open_for_reading(home.paths.database)) as db:
        events = load_session(db, session, Settings.load(home.paths).signal_config).all(Reported)
    return [event.report for event in sorted(events, key=lambda event: event.at)]
