"""The two response files that `eval collect` writes, and resumes from."""

from pathlib import Path

import msgspec
from ctxstats.core.errors import UserError
from ctxstats.core.files import write_private
from ctxstats.evals.cases import read_records
from ctxstats.signals.gaps import Reason
from msgspec import Struct

_FORMAT = 1


class Response(Struct, kw_only=True, omit_defaults=True):
    id: str
    response: str
    asked: str = ""
    """A digest of the prompt and of all else that bears on the answer."""
    model: str | None = None
    cost_usd: float | None = None
    lower_bound: bool | None = None
    lower_bound_reasons: list[Reason] = []
    plugin_ran: bool | None = None


class ResponseFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        found = read_records(path, _Stamp) if path.exists() else []
        # As they were read, so that keys of the user's own survive a resume.
        self._lines = {id: record for id, _, record in found}
        self.asked = {id: stamp.asked for id, stamp, _ in found}
        self.plugin_ran = {id: stamp.plugin_ran for id, stamp, _ in found}
        if any(stamp.schema > _FORMAT for _, stamp, _ in found):
            raise UserError(f"A newer ctx-stats wrote {path}. Upgrade, or give another --out.")
        if not all(self.asked.values()):
            raise UserError(f"`eval collect` did not write {path}. Give --out another folder.")

    def add(self, response: Response) -> None:
        self._lines[response.id] = {"schema": _FORMAT, **msgspec.to_builtins(response)}
        self.asked[response.id], self.plugin_ran[response.id] = response.asked, response.plugin_ran
        self.save()

    def drop(self, ids: list[str]) -> None:
        for id in ids:
            del self._lines[id], self.asked[id], self.plugin_ran[id]

    def save(self) -> None:
        write_private(self.path, msgspec.json.Encoder().encode_lines(self._lines.values()))


class _Stamp(Struct):
    response: str
    schema: int = _FORMAT
    asked: str = ""
    plugin_ran: bool | None = None
