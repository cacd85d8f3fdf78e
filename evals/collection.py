"""`eval collect`: get the agent's answers to labelled prompts, with a plugin and without."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ..bench import agents
from ..bench.agents import Attempt, Job
from ..bench.attempts import fill_charge, mark_log_missing
from ..bench.results_folder import Charge
from ..bench.resuming import suite_hashes
from ..bench.runner import MAX_FAILURES_IN_A_ROW
from ..bench.suite import Arm, Suite
from ..bench.workspace import clear_abandoned, workspace
from ..clients.driver_interface import ExternalFailure
from ..core.errors import UserError
from ..core.files import write_private
from ..core.formatting import counted
from ..core.sanitize import one_line
from ..events.measures import content_hash
from ..events.redaction import redact
from ..signals.gaps import Reason, added_reasons
from ..views.cost_text import lower_bound_note, marked_money
from ..views.terminal import Screen
from .cases import Prompt, quoted_list, read_records

_FORMAT = 1

BASELINE, GUARDED = "baseline", "guarded"


class PromptRun(NamedTuple):
    prompt: Prompt
    side: str


class Failure(Struct):
    id: str
    side: str
    reason: str


class Limits(NamedTuple):
    timeout: float
    max_cost: float | None


class Response(Struct, kw_only=True, omit_defaults=True):
    id: str
    response: str
    asked: str = ""
    """A hash of the prompt and of everything else that affects the answer."""
    model: str | None = None
    cost_usd: float | None = None
    lower_bound: bool | None = None
    lower_bound_reasons: list[Reason] = []
    plugin_ran: bool | None = None


class _StoredResponse(Struct):
    response: str
    schema: int = _FORMAT
    asked: str = ""
    plugin_ran: bool | None = None


class ResponseFile:
    """One side's JSON Lines file of responses, which a later run resumes from."""

    def __init__(self, path: Path) -> None:
        self.path = path
        found = read_records(path, _StoredResponse) if path.exists() else []
        # Lines are kept as read, so that keys of the user's own survive a resume.
        self._lines = {id: record for id, _, record in found}
        self.asked = {id: stored.asked for id, stored, _ in found}
        self.plugin_ran = {id: stored.plugin_ran for id, stored, _ in found}
        if any(stored.schema > _FORMAT for _, stored, _ in found):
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


class Collection:
    """The answers in a folder, and the runs that will complete them.

    `suite` gives the agent, the model and the tools. Its one arm is the guarded side.
    """

    def __init__(self, prompts: list[Prompt], suite: Suite, out: Path, limits: Limits) -> None:
        self._prompts, self._suite, self._limits = prompts, suite, limits
        self._arms = {BASELINE: Arm(name=BASELINE), GUARDED: suite.arms[0]}
        # Each side has its own hash, so a changed plugin leaves the baseline's answers valid.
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
        """Why the remaining runs must wait for a resume."""
        self._failures_in_a_row = 0
        self._timed_out = False

    @property
    def may_have_cost_more(self) -> bool:
        """Whether a run had no price or timed out: a cut-off request may be billed unseen."""
        return self.unpriced or self._timed_out

    @property
    def lower_bound(self) -> bool:
        return self.may_have_cost_more or bool(self.lower_bound_reasons)

    def drop_outdated(self, *, allowed: bool) -> list[str]:
        """Drop outdated answers from memory, and name them. Raises UserError unless `allowed`."""
        dropped = []
        for side, file in self.files.items():
            current = {each.id: self._hash_of(PromptRun(each, side)) for each in self._prompts}
            outdated = [id for id, asked in file.asked.items() if current.get(id) != asked]
            if outdated and not allowed:
                raise UserError(
                    f"{file.path} has answers whose prompt, model, tools or plugin has changed or "
                    f"gone: {quoted_list(outdated)}. Pass --replace to ask again, or give another "
                    "--out."
                )
            file.drop(outdated)
            dropped += [one_line(f"{id} ({side})") for id in outdated]
        return dropped

    def pending(self) -> list[PromptRun]:
        """Return the runs still to do. A prompt's two sides are adjacent, in alternating order."""
        runs = (
            PromptRun(prompt, side)
            for number, prompt in enumerate(self._prompts)
            for side in ((GUARDED, BASELINE) if number % 2 else (BASELINE, GUARDED))
        )
        return [run for run in runs if run.prompt.id not in self.files[run.side].asked]

    def prepare(self) -> None:
        """Save the files without their outdated answers, and remove killed runs' folders."""
        clear_abandoned()
        for file in self.files.values():
            file.save()

    def run(self) -> Iterator[PromptRun]:
        """Do the pending runs, yielding each one just before it starts."""
        for run in self.pending():
            self.stopped = self.stopped or self._budget_problem()
            if self.stopped:
                return
            yield run
            self._ask(run)

    def _hash_of(self, run: PromptRun) -> str:
        return content_hash(self._setups[run.side] + run.prompt.prompt)

    def _ask(self, run: PromptRun) -> None:
        # Two folders, so that an agent that looks around its folder finds no logs.
        with workspace() as place, workspace() as logs:
            job = self._job(run, place / "work", logs / "run")
            job.folder.mkdir()
            attempt = agents.run_agent(job)
            recording = agents.recorded(job, [attempt])
        charge = Charge(run_id=job.run_id, task=run.prompt.id, arm=run.side)
        fill_charge(charge, recording)
        model = next((report.session.model for report in recording.reports), None)
        # What the client prints for a command of its own, or an unknown one, is no answer.
        is_client_command = run.prompt.prompt.lstrip().startswith("/") and not (model or charge.usd)
        if attempt.answer and not charge.usd and not is_client_command:
            mark_log_missing(charge)
        self.known_usd += charge.usd or 0
        self.unpriced |= charge.unpriced
        reasons = charge.lower_bound_reasons
        self.lower_bound_reasons = added_reasons(self.lower_bound_reasons + reasons)
        self._timed_out |= attempt.timed_out
        if reason := _failure_reason(attempt, is_client_command):
            self.failures.append(Failure(run.prompt.id, run.side, reason))
        else:
            response = Response(
                id=run.prompt.id,
                response=redact(attempt.answer),
                asked=self._hash_of(run),
                model=model,
                cost_usd=None if charge.unpriced else charge.usd,
                lower_bound=charge.lower_bound,
                lower_bound_reasons=reasons,
                plugin_ran=recording.plugin_ran,
            )
            self.files[run.side].add(response)
        self._stop_if_futile(attempt)

    def _job(self, run: PromptRun, folder: Path, scratch: Path) -> Job:
        cap = self._limits.max_cost
        return Job(
            agent=self._suite.agent,
            model=self._suite.model,
            prompt=run.prompt.prompt,
            allowed_tools=list(self._suite.allowed_tools),
            arm=self._arms[run.side],
            folder=folder,
            scratch=scratch,
            timeout=self._limits.timeout,
            max_cost=None if cap is None else cap - self.known_usd,
        )

    def _budget_problem(self) -> str | None:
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
        elif self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            self.stopped = f"{self._failures_in_a_row} runs in a row failed."


def collection_suite(agent: str, model: str, guarded: Arm, extra_tools: list[str]) -> Suite:
    """Return the suite for a collection, after checking that the client can run its arm."""
    if mistake := agents.arm_mistake(agent, guarded):
        raise UserError(f"--{mistake[0].replace('_', '-')}: {mistake[1]}")
    tools = tuple(sorted({"Skill", *extra_tools}))
    return Suite(agent=agent, model=model, allowed_tools=tools, arms=(guarded,))


def check_inputs(prompts: list[Prompt], prompts_file: Path, suite: Suite, out: Path) -> None:
    """Raise UserError for an empty prompt, or for a folder that can't hold the answers."""
    if blank := [prompt.id for prompt in prompts if not prompt.prompt.strip()]:
        raise UserError(f"In {prompts_file}, the prompt is empty for {quoted_list(blank)}.")
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file. Give --out a folder.")
    if os.path.realpath(out) == suite.arms[0].plugin_dir:
        raise UserError("The answers would change the plugin. Give --out a folder of its own.")


def collection_json(collection: Collection) -> dict[str, object]:
    files = collection.files
    return {
        **{side: str(file.path) for side, file in files.items()},
        "answered": {side: len(file.asked) for side, file in files.items()},
        "missing": [{"id": run.prompt.id, "side": run.side} for run in collection.pending()],
        "failures": collection.failures,
        "stopped": collection.stopped,
        "cost_usd": None if collection.may_have_cost_more else round(collection.known_usd, 6),
        "lower_bound": collection.lower_bound,
        "lower_bound_reasons": collection.lower_bound_reasons,
    }


def show_collection(screen: Screen, collection: Collection, prompts: Path) -> None:
    for file in collection.files.values():
        screen.line(f"{file.path} has {counted(len(file.asked), 'answer')}.")
    cost = marked_money(collection.known_usd, collection.lower_bound)
    screen.line(f"This command cost {cost}, at API prices.")
    screen.note(*lower_bound_note(collection.lower_bound_reasons))
    failed = {(each.id, each.side): each.reason for each in collection.failures}
    screen.block("FAILED", [f"{id} ({side}): {reason}" for (id, side), reason in failed.items()])
    left = [(run.prompt.id, run.side) for run in collection.pending()]
    if untried := [f"{id} ({side})" for id, side in left if (id, side) not in failed]:
        screen.block("NOT RUN", [", ".join(untried)])
    if left:
        screen.line(f"{collection.stopped or ''} The same command runs what is missing.".strip())
    else:
        given = {"prompts": prompts} | {side: file.path for side, file in collection.files.items()}
        words = " ".join(f"--{name} {shlex.quote(str(path))}" for name, path in given.items())
        screen.next_step("Score them:", f"ctx-stats eval responses {words} --rubric FILE")


def _failure_reason(attempt: Attempt, is_client_command: bool) -> str | None:
    if attempt.timed_out:
        return "It timed out."
    if attempt.out_of_budget:
        return "--max-cost cut it short."
    if attempt.outside_failure or attempt.message:
        kind = (attempt.outside_failure or "error").replace("_", " ")
        return f"The client failed ({kind}): {one_line(attempt.message, 200)}"
    if is_client_command:
        return f"The client ran it as a command, with no model: {one_line(attempt.answer, 80)}"
    return None if attempt.answer.strip() else "The agent gave no answer."
