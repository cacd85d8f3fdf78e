"""Asks worker processes for replays. Each keeps its own copy of the loaded sessions."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from ..core.errors import UserError
from ..core.paths import Paths
from ..queries import read_transaction
from ..queries.best_change import HistoryTotal, history_total
from ..queries.kept_replays import KeptReplays
from ..queries.whatif import Choices, Question, Replay, Replays
from ..replay.levers import Setup
from ..store.filters import NO_FILTERS, Filters
from .worker import Worker, WorkerError

_P = ParamSpec("_P")
_T = TypeVar("_T")
_KEPT = KeptReplays()


class Selection(NamedTuple):
    """The sessions to replay. See `KeptReplays.of`."""

    filters: Filters
    key: Hashable
    now: float


class ReplayWorkers:
    """Has two workers, so that a lever never waits for the advice, which tries them all."""

    def __init__(self, paths: Paths, setup: Setup) -> None:
        self._paths, self._setup = paths, setup
        self._levers, self._advice = Worker(niceness=5), Worker(niceness=10)

    def choices(self, selection: Selection) -> tuple[Replay, Choices]:
        return self._levers.run(_ask, self._paths, selection, _choices)

    def answer(self, selection: Selection, question: Question) -> Replay:
        replay = self._levers.run(_ask, self._paths, selection, _answer, question)
        return replay.named_as_in(self._setup)

    def advice(self, selection: Selection) -> Replay:
        return self._advice.run(_ask, self._paths, selection, _advice, self._setup)

    def every_lever(self, selection: Selection) -> Replay:
        return self._advice.run(_ask, self._paths, selection, _every_lever)

    def history_total(self, now: float) -> HistoryTotal:
        advice = partial(self.advice, Selection(NO_FILTERS, None, now))
        with read_transaction(self._paths) as db:
            return history_total(db, NO_FILTERS, self._paths, self._setup, now, advice)

    def prepare(self, now: float) -> None:
        """Replay all sessions before they are asked for. A view that asks later meets any error."""
        everything = Selection(NO_FILTERS, None, now)
        with suppress(UserError, WorkerError, OSError):
            if self.choices(everything)[0].sessions:
                self.advice(everything)
                self.every_lever(everything)


# The rest runs in a worker.


def _ask(
    paths: Paths,
    selection: Selection,
    question: Callable[Concatenate[Replays, _P], _T],
    *args: _P.args,
    **named: _P.kwargs,
) -> _T:
    with read_transaction(paths) as db:
        return question(_KEPT.of(db, *selection), *args, **named)


def _choices(replays: Replays) -> tuple[Replay, Choices]:
    return replays.as_recorded(), replays.choices


def _answer(replays: Replays, question: Question) -> Replay:
    return replays.as_recorded() if question == Question() else replays.answer(question)


def _advice(replays: Replays, setup: Setup) -> Replay:
    return replays.advice(setup).named_as_in(setup)


def _every_lever(replays: Replays) -> Replay:
    return replays.every_lever()
