"""What a push needs of the place that it sends to."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from ctxstats.team.record import Record


class Destination(Protocol):
    """Making one checks its address, but connects to nothing and imports no driver.

    Every failure is a `UserError` that names the server, the cause and the next step, and holds
    no password. No call waits much longer than `[team] timeout_seconds`.
    """

    @property
    def name(self) -> str:
        """Its address in one spelling, with no secret. What was sent is remembered under it."""

    @property
    def wants_timeline(self) -> bool: ...

    @property
    def replaces(self) -> bool:
        """Whether a later version takes the place of an earlier one.

        If not, it gets no tombstones, and the daemon waits until a session is at rest.
        """

    def preview(self, records: Sequence[Record]) -> Iterable[object]:
        """Exactly what `send` would send, as values to print as JSON, one a line."""

    def send(self, records: Sequence[Record]) -> None:
        """Returns once the server has them all. After a failure, they are all sent again."""

    def check(self) -> None:
        """For `doctor` and a first push: reach the server and log in, but store nothing."""

    def close(self) -> None: ...
