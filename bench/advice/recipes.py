"""The recipes, and which of them are worth their own tokens."""

import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec
from ctxstats.events.measures import estimate_tokens
from ctxstats.sharing.summary import SharedEntry
from ctxstats.signals.advice import Generated, Weighed
from ctxstats.signals.answers import known_total
from ctxstats.signals.habits import Habit
from msgspec import Struct

# The profile `events/profiles/ctx-stats-recipes.toml` knows the plugin by this line.
_HEADING = "Low-output recipes (ctx-stats). Never hide a failure or an exit code.\n"
# What Claude Code puts around a hook's text.
_FRAME = "<system-reminder>\nSessionStart hook additional context: \n</system-reminder>"


class Entry(Struct, frozen=True, forbid_unknown_fields=True):
    what: str
    action: str
    recipe: str = ""


@cache
def entries() -> dict[Habit, Entry]:
    text = Path(__file__).with_name("recipes.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), dict[Habit, Entry])


def choose_recipes(shared: Sequence[SharedEntry]) -> Generated:
    """Only habits and numbers are read, so every word of the result is one of ours."""
    weighed = filter(None, (_weigh(habit, shared) for habit in Habit))
    found = sorted(weighed, key=lambda each: (-(each.waste_usd or 0), -each.waste_tokens))
    kept = [each for each in found if _pays([each], each.tokens, shared)]
    text = _HEADING + "".join(_line(each.text) for each in kept)
    tokens = estimate_tokens(_FRAME + text)
    if not _pays(kept, tokens, shared):
        return Generated(
            recipes=[], tokens=0, text="", cost_usd=None, waste_usd=None, left_out=found
        )
    return Generated(
        recipes=kept,
        tokens=tokens,
        text=text,
        cost_usd=_cost_of(tokens, shared),
        waste_usd=known_total(each.waste_usd for each in kept),
        left_out=[each for each in found if each not in kept],
    )


def _line(recipe: str) -> str:
    return f"- {recipe}\n"


def _weigh(habit: Habit, shared: Sequence[SharedEntry]) -> Weighed | None:
    entry = entries()[habit]
    found = [(s, waste) for s in shared for waste in s.waste if waste.habit is habit]
    if not (found and entry.recipe):
        return None
    tokens = estimate_tokens(_line(entry.recipe))
    return Weighed(
        habit=habit,
        what=entry.what,
        text=entry.recipe,
        tokens=tokens,
        cost_usd=_cost_of(tokens, shared),
        waste_tokens=sum(waste.tokens for _, waste in found),
        # Waste counts only in sessions in which the recipe's own cost does.
        waste_usd=known_total(w.cost_usd for s, w in found if s.standing_token_usd is not None),
    )


def _cost_of(tokens: int, shared: Sequence[SharedEntry]) -> float | None:
    """Every session pays for a recipe, whether it had the waste or not."""
    prices = (each.standing_token_usd for each in shared)
    return known_total(None if price is None else price * tokens for price in prices)


def _pays(recipes: list[Weighed], tokens: int, shared: Sequence[SharedEntry]) -> bool:
    """With no price to go by, tokens have to do."""
    waste, cost = known_total(each.waste_usd for each in recipes), _cost_of(tokens, shared)
    if waste is not None and cost is not None:
        return waste > cost
    contexts = sum(1 + (each.compactions or 0) for each in shared)
    return sum(each.waste_tokens for each in recipes) > tokens * contexts
