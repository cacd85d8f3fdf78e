"""Putting labelled prompts to the agent with a plugin and without, on the bench runner."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple

import msgspec
from ctxstats.bench import agents
from ctxstats.bench.agents import Attempt, Job
from ctxstats.bench.attempts import fill_charge, mark_log_missing
from ctxstats.bench.results_folder import Charge
from ctxstats.bench.resuming import suite_hashes
from ctxstats.bench.suite import Arm, Suite
from ctxstats.bench.workspace import workspace
from ctxstats.clients.driver import ExternalFailure
from ctxstats.core.errors import UserError
from ctxstats.core.files import write_private
from ctxstats.core.sanitize import one_line
from ctxstats.evals.cases import Prompt, read_records
from ctxstats.events.measures import content_hash
from ctxstats.events.redaction import redact
from ctxstats.signals.gaps import Reason, added_reasons
from msgspec import Struct
from msgspec.structs import replace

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
        found = read_records(path, _StoredResponse) if path.exists() else []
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


class _StoredResponse(Struct):
    response: str
    schema: int = _FORMAT
    asked: str = ""
    plugin_ran: bool | None = None


BASELINE, GUARDED = "baseline", "guarded"

_MOST_FAILURES_IN_A_ROW = 3


class PromptRun(NamedTuple):
    prompt: Prompt
    side: str


class Failure(Struct):
    id: str
    side: str
    reason: str


@dataclass(frozen=True)
class Limits:
    timeout: float
    max_cost: float | None


class Collection:
    """`suite` gives the agent, model and tools, and its one arm is the guarded side."""

    def __init__(self, prompts: list[Prompt], suite: Suite, out: Path, limits: Limits) -> None:
        self._prompts, self._suite, self._limits = prompts, suite, limits
        self._arms = {BASELINE: Arm(name=BASELINE), GUARDED: suite.arms[0]}
        # A changed plugin leaves the baseline's answers good.
        self._setups = {
            side: repr(suite_hashes(replace(suite, arms=(arm,)), out))
            for side, arm in self._arms.items()
        }
        self.files = {side: ResponseFile(out / f"{side}.jsonl") for side in self._arms}
        self.failures: list[Failure] = []
        self.known_usd = 0.0
        self.unpriced = False
        self.lower_bound_reasons: list[Reason] = []
        self.stopped: str | None = None
        """Why the turns that are left must wait for a resume."""
        self._failures_in_a_row = 0
        self._cut_a_request = False

    @property
    def may_have_cost_more(self) -> bool:
        """A request that a timeout cut off may be billed, and reports no usage."""
        return self.unpriced or self._cut_a_request

    @property
    def lower_bound(self) -> bool:
        return self.may_have_cost_more or bool(self.lower_bound_reasons)

    def outdated(self, side: str) -> list[str]:
        """The answers to a prompt that has changed or gone, or from another set-up."""
        current = {prompt.id: self._asked(PromptRun(prompt, side)) for prompt in self._prompts}
        return [id for id, asked in self.files[side].asked.items() if current.get(id) != asked]

    def pending(self) -> list[PromptRun]:
        """A prompt's two sides run back to back, and take turns at going first."""
        turns = (
            PromptRun(prompt, side)
            for number, prompt in enumerate(self._prompts)
            for side in ((GUARDED, BASELINE) if number % 2 else (BASELINE, GUARDED))
        )
        return [turn for turn in turns if turn.prompt.id not in self.files[turn.side].asked]

    def run(self) -> Iterator[PromptRun]:
        """Yields each turn as it begins."""
        for turn in self.pending():
            self.stopped = self.stopped or self._lack_of_money()
            if self.stopped:
                return
            yield turn
            self._play(turn)

    def _asked(self, turn: PromptRun) -> str:
        return content_hash(self._setups[turn.side] + turn.prompt.prompt)

    def _play(self, turn: PromptRun) -> None:
        # Apart, so that an agent that looks around its folder finds no logs.
        with workspace() as place, workspace() as logs:
            job = self._job(turn, place / "work", logs / "run")
            job.folder.mkdir()
            attempt = agents.run_agent(job)
            recording = agents.recorded(job, [attempt])
        charge = Charge(run_id=job.run_id, task=turn.prompt.id, arm=turn.side)
        fill_charge(charge, recording)
        model = next((report.session.model for report in recording.reports), None)
        # What the client prints for a command of its own, or an unknown one, is no answer.
        local = turn.prompt.prompt.lstrip().startswith("/") and not (model or charge.usd)
        if attempt.answer and not charge.usd and not local:
            mark_log_missing(charge)
        self.known_usd += charge.usd or 0
        self.unpriced |= charge.unpriced
        self.lower_bound_reasons = added_reasons(
            self.lower_bound_reasons + charge.lower_bound_reasons
        )
        self._cut_a_request |= attempt.timed_out
        if reason := _failure_reason(attempt, local):
            self.failures.append(Failure(turn.prompt.id, turn.side, reason))
        else:
            response = Response(
                id=turn.prompt.id,
                response=redact(attempt.answer),
                asked=self._asked(turn),
                model=model,
                cost_usd=None if charge.unpriced else charge.usd,
                lower_bound=charge.lower_bound,
                lower_bound_reasons=charge.lower_bound_reasons,
                plugin_ran=recording.plugin_ran,
            )
            self.files[turn.side].add(response)
        self._stop_if_futile(attempt)

    def _job(self, turn: PromptRun, folder: Path, scratch: Path) -> Job:
        cap = self._limits.max_cost
        return Job(
            agent=self._suite.agent,
            model=self._suite.model,
            prompt=turn.prompt.prompt,
            allowed_tools=list(self._suite.allowed_tools),
            arm=self._arms[turn.side],
            folder=folder,
            scratch=scratch,
            run_id=token_hex(6),
            timeout=self._limits.timeout,
            max_cost=None if cap is None else cap - self.known_usd,
        )

    def _lack_of_money(self) -> str | None:
        if (cap := self._limits.max_cost) is None:
            return None
        if self.unpriced:
            return "A run had no list price, so --max-cost can't be kept."
        return "Reached --max-cost." if self.known_usd >= cap else None

    def _stop_if_futile(self, attempt: Attempt) -> None:
        self._failures_in_a_row = self._failures_in_a_row + 1 if attempt.outside_failure else 0
        if attempt.out_of_budget:
            self.stopped = "Reached --max-cost."
        elif attempt.outside_failure is ExternalFailure.LOGIN:
            self.stopped = "Log in to the client, or set its API key."
        elif self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            self.stopped = f"{self._failures_in_a_row} runs in a row failed."


def _failure_reason(attempt: Attempt, local: bool) -> str | None:
    if attempt.timed_out:
        return "It timed out."
    if attempt.out_of_budget:
        return "--max-cost cut it short."
    if attempt.outside_failure or attempt.message:
        kind = (attempt.outside_failure or "error").replace("_", " ")
        return f"The client failed ({kind}): {one_line(attempt.message, 200)}"
    if local:
        return f"The client ran it as a command, with no model: {one_line(attempt.answer, 80)}"
    return None if attempt.answer.strip() else "The agent gave no answer."
