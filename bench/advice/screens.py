"""The screens of `advise`: the ranking, and what a generated plugin holds."""

import shlex
from collections.abc import Callable
from pathlib import Path

from rich.text import Text

from ...core.formatting import approx_money, compact, counted, dot_joined, percent
from ...core.sanitize import sanitize
from ...queries.waste import Advice, Ranking
from ...views.cost_text import lower_bound_note, marked_estimate, marked_money
from ...views.terminal import Column, Screen
from .recipes import FOR_CODEX, LEAST_EFFECT, Recipe, RecipeSet, install_command

_NO_SAVING = (
    "Costs at API prices, which overlap. They are not savings: `ctx-stats bench` measures those."
)


def show_ranking(
    screen: Screen, ranking: Ranking, limit: int, short_id: Callable[[str], str]
) -> None:
    cost = marked_money(ranking.cost_usd, ranking.lower_bound)
    spent = "" if ranking.cost_usd is None else f" that cost {cost}"
    notes = lower_bound_note(ranking.lower_bound_reasons)
    scope = f"{counted(ranking.sessions, 'session')}{spent}"
    if not ranking.advice:
        screen.line(f"No habit is worth a change in {scope}.")
        screen.note(*notes)
        return
    screen.line(f"Costly habits in {scope}", "bold")
    shown = ranking.advice[:limit]
    costs = [_cost(each) for each in shown]
    width = max(map(len, costs))
    for advice, cost in zip(shown, costs, strict=True):
        screen.line()
        lines = [
            Text(advice.what, "bold"),
            Text(_extent(advice, ranking.cost_usd)),
            *([Text(_causes(advice))] if advice.causes else []),
            _worst(advice, short_id(advice.worst_session)),
            Text(f"→ {advice.action}", "cyan"),
        ]
        screen.block(cost.rjust(width), lines, width + 2, "bold")
    screen.line()
    if len(ranking.advice) > limit:
        screen.note(f"{len(ranking.advice) - limit} more left out: raise --limit.")
    screen.note(*notes, _NO_SAVING)
    screen.next_step("Look at the worst", f"ctx-stats show {short_id(shown[0].worst_session)}")
    if any(each.has_recipe for each in ranking.advice):
        screen.next_step("Tell the agent   ", "ctx-stats advise --plugin DIR")


def _cost(advice: Advice) -> str:
    if advice.cost_usd is None:
        return "no price"
    return marked_estimate(advice.cost_usd, bool(advice.unpriced_sessions))


def _extent(advice: Advice, spent: float | None) -> str:
    partly_priced = advice.unpriced_sessions and advice.cost_usd is not None
    return dot_joined(
        counted(advice.sessions, "session")
        + (f" ({advice.unpriced_sessions:,} with no price)" if partly_priced else ""),
        counted(advice.calls, "call") if advice.calls else None,
        f"~{compact(advice.tokens)} excess tokens" if advice.tokens else None,
        f"{percent(advice.cost_usd / spent)} of spend" if advice.cost_usd and spent else None,
    )


def _causes(advice: Advice) -> str:
    named = (
        f"{each.cause} {approx_money(each.cost_usd) if each.cost_usd else f'×{each.count:,}'}"
        for each in advice.causes
    )
    return dot_joined(*named)


def _worst(advice: Advice, session: str) -> Text:
    where = f"{'worst in' if advice.sessions > 1 else 'in'} {session}"
    return Text(sanitize(f"{where}: {advice.worst}" if advice.worst else where), "dim")


def show_plugin(screen: Screen, generated: RecipeSet, folder: Path, sessions: int) -> None:
    scope = counted(sessions, "session")
    if not generated.recipes:
        cause = "No waste that a recipe addresses shows"
        if generated.left_out:
            cause = "No recipe would pay for its own tokens"
        screen.line(f"{cause} in {scope}, so nothing was written.")
        return
    recipes = counted(len(generated.recipes), "recipe")
    screen.line(f"Wrote a plugin of {recipes} to {folder}", "bold")
    screen.line()
    titles = ("tokens", "would have cost", "waste it aims at")
    columns = [Column("recipe for", min_width=20), *(Column(title, right=True) for title in titles)]
    dollars = map(approx_money, (generated.cost_usd, generated.waste_usd))
    total = ["all, with the heading", f"~{generated.tokens}", *dollars]
    screen.table(columns, [*map(_row, generated.recipes), total])
    screen.line()
    screen.line(f"It adds ~{generated.tokens} tokens to every session and subagent.")
    screen.note(
        f"The dollars are totals for {scope}. Each recipe pays for itself if it prevents "
        f"{percent(LEAST_EFFECT)} of its waste."
    )
    if generated.left_out:
        names = ", ".join(each.habit.replace("_", " ") for each in generated.left_out)
        screen.note(f"Left out, as the recipe would not pay for itself: {names}.")
    screen.note(_NO_SAVING)
    screen.next_step("Install it    ", install_command(folder))
    screen.next_step("Or try it once", shlex.join(["claude", "--plugin-dir", str(folder)]))
    screen.next_step("Text for Codex", shlex.quote(str(folder / FOR_CODEX)))


def _row(recipe: Recipe) -> list[str]:
    unpriced = f"~{compact(recipe.waste_tokens)} tokens"
    waste = unpriced if recipe.waste_usd is None else approx_money(recipe.waste_usd)
    return [recipe.what, f"~{recipe.tokens}", approx_money(recipe.cost_usd), waste]
