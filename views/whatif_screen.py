"""The screens of `whatif`, and the changes that `advise` leads with."""

from collections.abc import Iterator

from rich.text import Text

from ..core.formatting import approx_money, compact, counted, dot_joined, money, percent
from ..core.sanitize import one_line
from ..queries.whatif import NEAR_ENOUGH, Replay, Scenario
from . import scenario_text as text
from .cost_text import lower_bound_note, marked_money
from .terminal import Column, Screen

_LEFT_OUT = {
    "benchmark": "of benchmarks",
    "no_price": "with a model that has no price",
    "not_read": "whose logs are still being read",
    "no_sizes": "whose logs give no sizes",
}
BASES = {"replayed": "replayed", "modelled": "modelled", "upper_bound": "upper bound"}
_NOTICEABLE = 0.005  # Of the bill.


def show_levers(screen: Screen, replay: Replay, limit: int | None) -> None:
    """Show each lever by itself, in a table for each client."""
    if not replay.scenarios:
        screen.line(f"No lever would have changed {spent_words(replay)}.")
    else:
        screen.line(f"What each lever alone would have saved of {spent_words(replay)}", "bold")
    shown = replay.scenarios[:limit]
    for client, spent in replay.client_usd.items():
        if own := [each for each in shown if each.clients == [client]]:
            screen.line()
            title = f"{text.client_label(client).upper()}, {money(spent)}"
            figures = (Column(name, right=True) for name in ("SAVES", "SHARE", "RANGE"))
            columns = [Column(title, min_width=24), *figures, Column("BASIS")]
            screen.table(columns, (lever_row(each, spent) for each in own))
            screen.note(*_windows(replay, client))
    screen.line()
    screen.left_out(len(replay.scenarios) - len(shown), "lever")
    screen.note(*accuracy_notes(replay))
    if shown:
        screen.note(f"The savings overlap. {text.BLIND_SPOT}")
        options = text.scenario_options(next((s for s in shown if s.sizes), shown[0]))
        screen.next_step("One, with its assumptions:", f"ctx-stats whatif {options}")
        screen.next_step("What is worth changing:   ", "ctx-stats advise")


def lever_row(scenario: Scenario, spent: float) -> list[str]:
    outcome = scenario.outcome
    return [
        text.short_name(scenario),
        text.saving_words(outcome.saving_usd),
        share_words(outcome.saving_usd, spent),
        text.range_words(*outcome.saving_range),
        BASES[outcome.basis],
    ]


def share_words(saving: float, spent: float) -> str:
    share = percent(abs(saving) / spent) if spent else ""
    return f"-{share}" if saving < 0 and share[:1].isdigit() else share


def _windows(replay: Replay, client: str) -> Iterator[str]:
    tried = [each for each in replay.windows if each.plan.client == client]
    if len(tried) > 1 and (spent := replay.client_usd[client]):
        sizes = (f"{compact(w.plan.compact_at)} {share_words(w.saving_usd, spent)}" for w in tried)
        yield f"Saved by each size to compact at: {dot_joined(*sizes)}"


def show_scenario(screen: Screen, replay: Replay) -> None:
    """Show the answer to one question."""
    [scenario] = replay.scenarios
    outcome, name = scenario.outcome, text.as_title(one_line(text.scenario_name(scenario)))
    screen.line(name, "bold")
    screen.line(scenario_sentence(scenario, replay))
    if not scenario.sessions:
        screen.note(*accuracy_notes(replay))
        return
    screen.line()
    cost = (
        f"{approx_money(outcome.cost_usd)} ({text.range_words(outcome.low_usd, outcome.high_usd)})"
    )
    changed = f"{counted(scenario.sessions, 'session')} changed"
    screen.block("COST", [dot_joined(cost, BASES[outcome.basis], changed)], 9)
    screen.block("LIMIT", text.limit_words(scenario), 9)
    screen.block("ASSUMES", text.assumptions(scenario), 9)
    screen.line()
    screen.note(*accuracy_notes(replay))
    screen.line()
    for line in text.setting_lines(scenario):
        screen.line(line)
    if trial := text.trial_command(scenario):
        screen.line(text.BLIND_SPOT)
        screen.next_step("To find out:", trial)
    for command in text.apply_commands(scenario) if outcome.saving_usd > 0 else ():
        screen.next_step("To apply it:", command)


def scenario_sentence(scenario: Scenario, replay: Replay) -> str:
    if not scenario.sessions:
        return f"It would have changed nothing in {spent_words(replay)}."
    outcome = scenario.outcome
    saving, (low, high) = outcome.saving_usd, outcome.saving_range
    verb, ends = ("saved", (low, high)) if saving >= 0 else ("added", (-high, -low))
    verb += " at most" * (outcome.basis == "upper_bound" and saving >= 0)
    return (
        f"It would have {verb} {approx_money(abs(saving))} ({text.range_words(*ends)}), or "
        f"{share_words(abs(saving), outcome.before_usd)} of {spent_words(replay)}."
    )


def changes_sentence(replay: Replay) -> str:
    if not replay.scenarios:
        return f"No setting is worth changing, going by {spent_words(replay)}."
    saving = sum(each.outcome.saving_usd for each in replay.scenarios)
    return (
        f"{counted(len(replay.scenarios), 'change')} would have saved {approx_money(saving)}, or "
        f"{share_words(saving, replay.replayed_usd)} of {spent_words(replay)}"
    )


def show_changes(screen: Screen, replay: Replay, limit: int | None) -> None:
    """Show the changes that are worth making."""
    screen.line(changes_sentence(replay), "bold")
    if not replay.scenarios:
        return
    shown = replay.scenarios[:limit]
    amounts = [approx_money(each.outcome.saving_usd) for each in shown]
    width = max(map(len, amounts))
    for scenario, amount in zip(shown, amounts, strict=True):
        screen.line()
        screen.block(amount.rjust(width), _change_lines(scenario, replay), width + 2, "bold")
        if trial := text.trial_command(scenario) if text.apply_commands(scenario) else None:
            screen.next_step("Test it:".rjust(width + 10), trial)
        for command in text.apply_commands(scenario):
            screen.next_step(f"{' ' * (width + 2)}{text.apply_label(scenario) + ':':8}", command)
    screen.line()
    screen.left_out(len(replay.scenarios) - len(shown), "change")
    overlap = "Each saving is beyond the others', so they add up. " * (len(replay.scenarios) > 1)
    is_risky = any(map(text.trial_command, shown))
    screen.note(*filter(None, [(overlap + text.BLIND_SPOT * is_risky).strip()]))


def _change_lines(scenario: Scenario, replay: Replay) -> Iterator[str | Text]:
    outcome, [client] = scenario.outcome, scenario.clients
    where = f" in {text.client_label(client)}" if len(replay.client_usd) > 1 else ""
    share = share_words(outcome.saving_usd, replay.client_usd[client])
    yield Text(one_line(text.as_title(text.scenario_name(scenario)) + where), "bold")
    yield dot_joined(
        text.range_words(*outcome.saving_range),
        f"{share} of {'its' if where else 'the'} bill",
        BASES[outcome.basis],
    )
    yield Text(one_line(" ".join(text.assumptions(scenario))), "dim")
    yield from text.limit_words(scenario)
    yield from text.setting_lines(scenario)


def spent_words(replay: Replay) -> str:
    cost = marked_money(replay.billed_usd, bool(replay.lower_bound_reasons))
    return f"the {cost} that {counted(replay.sessions, 'session')} cost"


def accuracy_notes(replay: Replay) -> Iterator[str]:
    """Yield how near the replay of what happened is to the bill, and what it leaves out."""
    billed = replay.billed_usd
    error = abs(replay.replayed_usd - billed) / billed if billed else 0
    yield (
        f"Replayed as they happened they cost {money(replay.replayed_usd)}, {error:.1%} off the "
        f"bill; {replay.sessions_near:,} of {replay.sessions:,} are within {NEAR_ENOUGH:.0%}."
    )
    if replay.carried_over_usd > _NOTICEABLE * billed:
        yield f"{money(replay.carried_over_usd)} of fees and side requests is taken as billed."
    yield from left_out_notes(replay)
    yield from lower_bound_note(replay.lower_bound_reasons)


def left_out_notes(replay: Replay) -> Iterator[str]:
    if replay.left_out:
        parts = (f"{counted(n, 'session')} {_LEFT_OUT[why]}" for why, n in replay.left_out.items())
        yield f"Not replayed: {', '.join(parts)}."
