"""Choose the recipes that are worth their own tokens, and write them as a plugin.

A recipe is a line of guidance against one wasteful habit; they are in `queries/habits.toml`. The
plugin is for Claude Code, and the same text is written as `AGENTS.md` for Codex.
"""

import json
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from ...clients.claude.config_files import read_strict_json
from ...core.errors import UserError
from ...core.files import write_private
from ...core.userfiles import read_user_text
from ...events.measures import estimate_tokens
from ...queries.waste import habit_advice
from ...sharing.summary import SharedEntry
from ...signals.report import Habit
from ...signals.totals import known_total

# The profile `events/profiles/ctx-stats-recipes.toml` knows the plugin by this line.
_HEADING = "Low-output recipes (ctx-stats). Never hide a failure or an exit code.\n"
# What Claude Code puts around a hook's text.
_FRAME = "<system-reminder>\nSessionStart hook additional context: \n</system-reminder>"

NAME = "ctx-stats-recipes"
FOR_CODEX = "AGENTS.md"

LEAST_EFFECT = 0.25
"""A recipe is only advice, so it must pay for itself if it prevents this share of its waste."""

_MANIFEST = ".claude-plugin/plugin.json"
# A resumed session still has the text. A subagent does not see its parent's.
_MATCHERS = {"SessionStart": "startup|clear|compact", "SubagentStart": "*"}


class Recipe(Struct, kw_only=True):
    """A recipe, with its own cost and the waste that it addresses, over the same sessions."""

    habit: Habit
    what: str
    text: str
    tokens: int
    cost_usd: float | None
    waste_tokens: int
    waste_usd: float | None


class RecipeSet(Struct):
    """The content of a generated plugin. With no recipes, no plugin is written."""

    recipes: list[Recipe]
    tokens: int
    """The estimated tokens that it adds to a context, with the client's frame around it."""
    text: str
    cost_usd: float | None
    """What those tokens would have cost the sessions that it was made from."""
    waste_usd: float | None
    left_out: list[Recipe]
    """Recipes that would not have paid for themselves."""


class _SharedExport(Struct):
    sessions: list[SharedEntry]


def choose_recipes(shared: Sequence[SharedEntry]) -> RecipeSet:
    """Return the recipes that would have paid for themselves.

    Only habits and numbers are read from the sessions, so none of their text reaches the result.
    """
    weighed = filter(None, (_weigh(habit, shared) for habit in Habit))
    found = sorted(weighed, key=lambda each: (-(each.waste_usd or 0), -each.waste_tokens))
    kept = [each for each in found if _is_worth_its_tokens([each], each.tokens, shared)]
    text = _HEADING + "".join(f"- {each.text}\n" for each in kept)
    tokens = estimate_tokens(_FRAME + text)
    if not _is_worth_its_tokens(kept, tokens, shared):
        return RecipeSet([], 0, "", cost_usd=None, waste_usd=None, left_out=found)
    return RecipeSet(
        recipes=kept,
        tokens=tokens,
        text=text,
        cost_usd=_cost_of(tokens, shared),
        waste_usd=known_total(each.waste_usd for each in kept),
        left_out=[each for each in found if each not in kept],
    )


def _weigh(habit: Habit, shared: Sequence[SharedEntry]) -> Recipe | None:
    entry = habit_advice()[habit]
    found = [(s, waste) for s in shared for waste in s.waste if waste.habit is habit]
    if not (found and entry.recipe):
        return None
    tokens = estimate_tokens(f"- {entry.recipe}\n")
    return Recipe(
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
    """Return the cost of adding tokens to every session, whether it had the waste or not."""
    prices = (each.standing_token_usd for each in shared)
    return known_total(None if price is None else price * tokens for price in prices)


def _is_worth_its_tokens(recipes: list[Recipe], tokens: int, shared: Sequence[SharedEntry]) -> bool:
    """Return whether the recipes pay for themselves: in dollars, or else in tokens."""
    waste, cost = known_total(each.waste_usd for each in recipes), _cost_of(tokens, shared)
    if waste is not None and cost is not None:
        return waste * LEAST_EFFECT > cost
    contexts = sum(1 + (each.compactions or 0) for each in shared)
    return sum(each.waste_tokens for each in recipes) * LEAST_EFFECT > tokens * contexts


def read_shared_export(path: Path) -> tuple[list[SharedEntry], int]:
    """Return the everyday sessions in the JSON of `export --share`, and the number of others."""
    try:
        text = read_user_text(Path(os.path.expanduser(path)))
        sessions = msgspec.json.decode(text, type=_SharedExport).sessions
    except (msgspec.DecodeError, RecursionError) as error:
        raise UserError(
            f"{path} is not a shared export: {error}. "
            "Make one with `ctx-stats export --share --all --output FILE.json`."
        ) from error
    everyday = [each for each in sessions if not each.helper_of]
    return everyday, len(sessions) - len(everyday)


def generate_plugin(shared: Sequence[SharedEntry], folder: Path) -> RecipeSet:
    """Write the plugin to a new, empty or generated folder, unless no recipe is worth it."""
    generated = choose_recipes(shared)
    try:
        if folder.exists() and any(folder.iterdir()) and not is_generated(folder):
            raise UserError(
                f"{folder} has files and is not a plugin that ctx-stats generated, so it was left "
                "alone. Name a new or empty folder."
            )
        if generated.recipes:
            for name, content in _plugin_files(generated).items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                write_private(folder / name, content.encode())
    except OSError as error:
        raise UserError(f"Can't write {folder}: {error.strerror}. Name another folder.") from error
    return generated


def install_command(folder: Path) -> str:
    add = shlex.join(["claude", "plugin", "marketplace", "add", str(folder)])
    return f"{add} && claude plugin install {NAME}@{NAME}"


def is_generated(folder: Path) -> bool:
    try:
        return read_strict_json(folder / _MANIFEST).get("name") == NAME
    except UserError:
        return False


def _plugin_files(generated: RecipeSet) -> dict[str, str]:
    """Return the plugin's files. The manifest is first, so a half-written folder is recognised."""
    manifest = {
        "name": NAME,
        "version": "1.0.0",
        "description": f"Low-output command recipes. Adds about {generated.tokens} tokens to each "
        "context. Generated by `ctx-stats advise --plugin`.",
        "author": {"name": "ctx-stats"},
    }
    # The folder is its own marketplace, since the client installs a plugin only from one.
    marketplace = {
        "name": NAME,
        "description": manifest["description"],
        "owner": manifest["author"],
        "plugins": [{"name": NAME, "source": "./"}],
    }
    documents: dict[str, object] = {
        _MANIFEST: manifest,
        ".claude-plugin/marketplace.json": marketplace,
    }
    hooks = {}
    for event, matcher in _MATCHERS.items():
        answer = f"hooks/{NAME}-{event}.json"
        command = f'cat "${{CLAUDE_PLUGIN_ROOT}}/{answer}"'
        hooks[event] = [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]
        documents[answer] = {
            "hookSpecificOutput": {"hookEventName": event, "additionalContext": generated.text}
        }
    documents["hooks/hooks.json"] = {"hooks": hooks}
    files = {name: json.dumps(content, indent=2) + "\n" for name, content in documents.items()}
    return files | {FOR_CODEX: generated.text}
