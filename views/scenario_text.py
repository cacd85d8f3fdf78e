"""The words for a scenario: its name, its assumptions, and how to try it or apply it."""

import json
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..clients.claude import CLIENT_ID as CLAUDE_CODE
from ..clients.claude.switches import COMPACTION_RESERVE, WINDOW_SETTING, settings_for
from ..clients.registry import CLIENTS
from ..core.formatting import approx_money, compact, counted, money
from ..core.paths import from_home
from ..events.changes import CODEX_PREFIX, CODEX_SETTING, LIFETIMES, Change, Lever
from ..signals.display_names import server_name
from ..signals.usage_limits import window_name

if TYPE_CHECKING:
    from ..queries.whatif import Scenario
    from ..replay.compaction_sizes import CompactionSizes
    from ..replay.plan import Cut

BLIND_SPOT = "A replay can't see lost quality or extra turns."

_NOT_HERE = " It is not set up on this machine, so make the change where the sessions ran."
_WORDS = {
    Lever.COMPACT_AT: "compact at {} tokens",
    Lever.CACHE: "a {} cache",
    Lever.SUBAGENT_CACHE: "a {} cache for subagents",
    Lever.MODEL: "run on {}",
    Lever.SUBAGENT_MODEL: "run subagents on {}",
    Lever.NO_PLUGIN: "turn off the plugin {}",
    Lever.NO_SERVER: "turn off the MCP server {}",
    Lever.NO_SKILL: "turn off the skill {}",
    Lever.NO_AGENT: "turn off the agent {}",
    Lever.NO_MEMORY: "leave out {}",
}
_LIFETIME_WORDS = {"5m": "five-minute", "1h": "one-hour"}


def client_label(client: str) -> str:
    return CLIENTS[client].name if client in CLIENTS else client or "an unknown client"


def change_words(change: Change) -> str:
    value = server_name(change.value) if change.lever is Lever.NO_SERVER else change.value
    is_lifetime = change.lever in (Lever.CACHE, Lever.SUBAGENT_CACHE)
    return _WORDS[change.lever].format(_LIFETIME_WORDS[value] if is_lifetime else value)


def as_title(words: str) -> str:
    return words[:1].upper() + words[1:]


def scenario_name(scenario: "Scenario") -> str:
    # A server of the user's and one of a plugin can have the same words.
    return ", ".join(dict.fromkeys(words for words, _ in scenario_parts(scenario)))


def short_name(scenario: "Scenario") -> str:
    """Return a name for a table's row, which has little room for a plugin's or a file's."""
    if len(scenario.changes) == 1 and (change := scenario.changes[0]).lever.removes:
        # A plugin and a server often have the same name.
        kind = "server " * (change.lever is Lever.NO_SERVER)
        return f"without {kind}{server_name(from_home(change.value))}"
    return scenario_name(scenario)


def scenario_options(scenario: "Scenario") -> str:
    """Return the options of `whatif` that ask for it."""
    return " ".join(shlex.join(option) for _, option in scenario_parts(scenario))


def scenario_parts(scenario: "Scenario") -> Iterator[tuple[str, tuple[str, ...]]]:
    for change in scenario.changes:
        is_removal, kind = change.lever.removes, change.lever.removeprefix("no-")
        option = (
            ("--without", f"{kind}:{change.value}") if is_removal else (f"--{kind}", change.value)
        )
        yield change_words(change), option
    plan = scenario.own_plan
    for cut in (each for each in plan.cuts if each.is_of_results):
        yield _cut_words(cut)
    if plan.overhead and not any(cut.kind == "digest" for cut in plan.cuts):
        yield f"with {plan.overhead.name}", ("--saver", plan.overhead.name)
    if plan.fresh_after:
        pause = _duration(plan.fresh_after)
        yield f"start afresh after {pause} idle", ("--fresh-after", pause)


def _cut_words(cut: "Cut") -> tuple[str, tuple[str, ...]]:
    if cut.kind == "digest":
        return "the runtime's digests", ("--shrink", "runtime")
    share = f"{cut.share * 100:g}%"
    return f"{cut.name} results {share} smaller", ("--shrink", f"{cut.name}={share}")


def _duration(seconds: int) -> str:
    hours, rest = divmod(seconds, LIFETIMES["1h"])
    return f"{seconds / 60:g}min" if rest else f"{hours}h"


def saving_words(usd: float) -> str:
    return approx_money(usd) if usd >= 0 else f"-{money(-usd)}"


def range_words(low: float, high: float) -> str:
    """Return a range of dollars, without the cents if it is large."""
    digits = 0 if max(abs(low), abs(high)) >= 50 else 2
    ends = (round(each, digits) for each in (low, high))
    return " to ".join(f"{'-' * (each < 0)}${abs(each):,.{digits}f}" for each in ends)


def change_id(change: Change, client: str) -> str | None:
    """Return a change's id, or None if that client has no such setting."""
    if setting_of(change, client) is None:
        return None
    return change.id if client == CLAUDE_CODE else CODEX_PREFIX + change.id


def setting_of(change: Change, client: str) -> dict[str, Any] | None:
    if client == CLAUDE_CODE:
        return settings_for(change)
    is_known = client == "codex" and change.lever is Lever.COMPACT_AT
    return {CODEX_SETTING: change.tokens} if is_known else None


def setting_lines(scenario: "Scenario") -> Iterator[str]:
    for client in scenario.clients:
        merged: dict[str, Any] = {}
        for change in scenario.changes:
            if setting := setting_of(scenario.as_in_settings(change), client):
                merged = _merged(merged, setting)
            elif client == CLAUDE_CODE:
                yield f"Claude Code has no setting to {change_words(change)}."
        for key, value in merged.items():
            if client == CLAUDE_CODE:
                short = f" (it compacts {compact(COMPACTION_RESERVE)} short of that)"
                note = short * (key == WINDOW_SETTING)
                yield f"Setting: {json.dumps({key: value}, ensure_ascii=False)[1:-1]}{note}"
            else:
                yield f"Setting, at the top of Codex's config.toml: {key} = {value}"


def _merged(first: Any, second: Any) -> Any:  # noqa: ANN401 (any JSON)
    """Join two values of a setting, since a file can hold its key only once."""
    if isinstance(first, dict):
        return first | {key: _merged(first.get(key), value) for key, value in second.items()}
    return first + second if isinstance(first, list) else second


def _fix_ids(scenario: "Scenario") -> list[str]:
    changes = scenario.changes if CLAUDE_CODE in scenario.clients else []
    return [each.id for each in changes if settings_for(each)]


def apply_commands(scenario: "Scenario") -> list[str]:
    """Return the commands that make its changes, for its one project or else for all."""
    scope = ["--project", scenario.only_folder] if scenario.only_folder else ["--user"]
    return [shlex.join(["ctx-stats", "fix", "apply", each, *scope]) for each in _fix_ids(scenario)]


def apply_label(scenario: "Scenario") -> str:
    return "Apply there" if any(map(scenario.is_absent, scenario.changes)) else "Apply"


def trial_command(scenario: "Scenario") -> str | None:
    """Return the trial that can see what the replay can't, or None if there is nothing to see."""
    plan = scenario.own_plan
    # What was never used can't be missed.
    risky = [c for c in scenario.changes if c.may_cost_quality and scenario.uses.get(c) != 0]
    if ids := [each.id for each in risky if each.id in _fix_ids(scenario)]:
        return shlex.join(["ctx-stats", "bench", "trial", ids[0]])
    if plan.overhead:
        return shlex.join(["ctx-stats", "bench", "trial", plan.overhead.name])
    if plan.fresh_after:
        return "ctx-stats compare --handoff"
    return "ctx-stats bench init" if risky or any(c.is_of_results for c in plan.cuts) else None


def assumptions(scenario: "Scenario") -> Iterator[str]:
    outcome, plan = scenario.outcome, scenario.own_plan
    if plan.compact_at:
        yield (
            f"{counted(outcome.compactions, 'compaction')} in place of "
            f"{outcome.compactions_before:,}, counting subagents."
        )
        if outcome.compactions < outcome.compactions_before:
            yield "The model's window is taken to hold that much."
    if plan.fresh_after:
        yield (
            f"{counted(outcome.fresh_starts, 'cold resume')} would have been a new session, with "
            "a handoff as large as a compaction leaves, which costs nothing to write."
        )
    for client, sizes in scenario.sizes.items():
        yield _sizes_words(sizes, client_label(client) if len(scenario.sizes) > 1 else "")
    if plan.cache or plan.subagent_cache:
        yield "Your pauses stay as they were. An hour's cache costs 60% more to write."
    if plan.model or plan.subagent_model:
        yield "The same tokens at that model's price. The range allows for its tokenizer."
    for change in (each for each in scenario.changes if each.lever.removes):
        yield _removal_words(change, scenario) + _NOT_HERE * scenario.is_absent(change)
    yield from _conditions(scenario)
    if scenario.may_inject:
        yield "Some hook text has no known owner. If it is this plugin's, more is saved."
    if any(cut.is_of_results for cut in plan.cuts):
        yield "At most this: the agent never has to ask for what was left out."
        yield (
            f"Less ~{plan.overhead.at_start:,} tokens a request, which {plan.overhead.name} adds."
            if plan.overhead
            else "A saver's own tokens are not taken off: name one with --saver."
        )


def _conditions(scenario: "Scenario") -> Iterator[str]:
    alone = scenario.alone_usd
    if alone is not None and alone < scenario.outcome.saving_usd / 2:
        yield f"Make the other changes first: alone it would have saved {saving_words(alone)}."
    if scenario.overriding:
        yield f"The setting alone would do nothing: {' '.join(scenario.overriding)}"


def _sizes_words(sizes: "CompactionSizes", client: str) -> str:
    source = (
        f"as in your {counted(sizes.compactions, 'compaction')}"
        if sizes.compactions
        else "as in public logs, since these sessions have no compaction"
    )
    summary, again = compact(sizes.summary), compact(sizes.restored + sizes.reread)
    each = f"Each in {client}" if client else "Each"
    return f"{each} leaves a summary of ~{summary} tokens and ~{again} to read again, {source}."


def _removal_words(change: Change, scenario: "Scenario") -> str:
    uses = scenario.uses.get(change)
    name = f"{change.value}: " if sum(c.lever.removes for c in scenario.changes) > 1 else ""
    if uses == 0 and len(scenario.changes) > 1:  # The count of sessions is that of all changes.
        return f"{name}It was never used."
    if uses == 0:
        return f"It was on offer in {counted(scenario.sessions, 'session')}, and never used."
    if uses:
        return f"{name}Its text goes, and the work of its {counted(uses, 'use')} costs the same."
    return f"{name}Its text goes, and the agent does the same without it."


def limit_words(scenario: "Scenario") -> Iterator[str]:
    for client, minutes, saved, sessions in scenario.limits:
        verb = "Adds" if saved.points < 0 else "Saves"
        if abs(saved.points) <= saved.error:
            verb = f"May {verb.lower().removesuffix('s')}"
        yield (
            f"{verb} ~{abs(saved.points):,.1f} ± {saved.error:,.1f} points of "
            f"{client_label(client)}'s limit of {window_name(minutes)}, in the "
            f"{counted(sessions, 'session')} whose rate is known."
        )
