"""The ways to divide sessions. Each refuses a name that no session has, and lists those in use."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from sqlite3 import Connection

from ctxstats.core.errors import UserError
from ctxstats.stats.cohort_sums import LeftOut, Split
from ctxstats.store import trials
from ctxstats.store.cohorts import Candidate, Division

_MOST_LISTED = 10


def by_plugin(candidates: Sequence[Candidate], name: str) -> Division:
    if not any(candidate.shows(name) for candidate in candidates):
        seen = (each for candidate in candidates for each in candidate.names)
        raise _not_found(f"'{name}' shows in none of these sessions.", "Those that do", seen)
    return Division(Split.PLUGIN, name, (f"with {name}", "without"), lambda c: c.shows(name))


def by_date(moment: float) -> Division:
    def is_after(candidate: Candidate) -> bool | LeftOut:
        session = candidate.report.session
        if session.started_at and session.started_at >= moment:
            return True
        return False if session.last_at and session.last_at < moment else LeftOut.NEITHER

    day = time.strftime("%Y-%m-%d %H:%M", time.localtime(moment)).removesuffix(" 00:00")
    return Division(Split.DATE, day, (f"since {day}", "before"), is_after)


def by_tag(candidates: Sequence[Candidate], tags: Sequence[str]) -> Division:
    def having(tag: str) -> Callable[[Candidate], bool]:
        key, equals, value = (part.strip() for part in tag.partition("="))

        def has(candidate: Candidate) -> bool:
            given = candidate.report.details.tags
            return given.get(key) == value if equals else key in given

        if not any(map(has, candidates)):
            seen = (f"{k}={v}" for c in candidates for k, v in c.report.details.tags.items())
            problem = f"No session has the tag '{tag}'. `ctx-stats annotate` adds one."
            raise _not_found(problem, "Tags in use", seen)
        return has

    return _one_against_another(Split.TAG, tags, [having(tag) for tag in tags])


def by_model(candidates: Sequence[Candidate], names: Sequence[str]) -> Division:
    def using(name: str) -> Callable[[Candidate], bool]:
        def uses(candidate: Candidate) -> bool:
            model = candidate.report.session.model or ""
            return model == name if name in seen else name.casefold() in model.casefold()

        if not any(map(uses, candidates)):
            raise _not_found(f"No session ran on '{name}'.", "Models in use", seen.elements())
        return uses

    seen = Counter(c.report.session.model for c in candidates if c.report.session.model)
    return _one_against_another(Split.MODEL, names, [using(name) for name in names])


def by_handoff() -> Division:
    def received(candidate: Candidate) -> bool | LeftOut:
        effort = candidate.report.details.effort
        return effort.received_handoff if effort else LeftOut.NEITHER

    return Division(Split.HANDOFF, "handoff", ("with a handoff", "without"), received)


def by_trial(db: Connection, candidates: Sequence[Candidate], name: str) -> Division:
    tagged = (c.report.session.id for c in candidates if trials.SIDE_TAG in c.report.details.tags)
    assigned = {session: a for session in tagged if (a := trials.assignment_of(db, session))}
    subject = _trial_called(name, [each.subject for each in assigned.values()])

    def is_on(candidate: Candidate) -> bool | LeftOut:
        session = candidate.report.session.id
        if session not in assigned or assigned[session].subject != subject:
            return LeftOut.NEITHER
        if not trials.kept_its_side(db, session):
            return LeftOut.STRAYED
        return assigned[session].side == trials.ON

    labels = (trials.ON, trials.OFF)
    return Division(
        Split.TRIAL, subject, labels, is_on, lambda c: assigned[c.report.session.id].toss
    )


def _trial_called(name: str, subjects: list[str]) -> str:
    wanted = name.casefold()
    found = {s for s in subjects if wanted in (s.casefold(), s.casefold().partition("@")[0])}
    if len(found) > 1:
        raise _not_found(f"Several trials are of '{name}'.", "Name one", sorted(found))
    if not found:
        problem = f"No session is in a trial of '{name}'. `ctx-stats bench trial` starts one."
        raise _not_found(problem, "Trials so far", subjects)
    return found.pop()


def _one_against_another(
    split: Split, names: Sequence[str], tests: Sequence[Callable[[Candidate], bool]]
) -> Division:
    """With one name, against all the rest."""

    def is_first(candidate: Candidate) -> bool | LeftOut:
        first, *second = (test(candidate) for test in tests)
        return LeftOut.NEITHER if second == [first] else first

    return Division(split, names[0], (names[0], names[1] if names[1:] else "the rest"), is_first)


def _not_found(problem: str, heading: str, seen: Iterable[str]) -> UserError:
    listed = "".join(f"\n  {name}" for name, _ in Counter(seen).most_common(_MOST_LISTED))
    return UserError(f"{problem} {heading}:{listed}" if listed else problem)
