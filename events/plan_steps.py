"""The facts of a plan: which steps it has, how far each is, and what each names."""

import re
from collections.abc import Iterable

from .measures import content_hash
from .redaction import redact
from .shell.analysis import analyse
from .types import PlanChange, PlanStep

MAX_STEPS = 200

_MAX_STEP_LENGTH = 1_000
_CODE = re.compile(r"`([^`\n]{1,200})`")
_FILE = re.compile(r"(?<![\w./-])[\w./-]{0,200}\w\w\.[a-z][a-z0-9]{0,4}(?![\w(])")
_COMMAND = re.compile(
    r"\b(pytest|mypy|ruff|eslint|tsc|jest|vitest|"
    r"(?:npm|pnpm|yarn|cargo|go|git|make) (?:test|build|lint|vet|check|commit|push|install))\b"
)
# Products whose names look like files.
_NO_FILES = frozenset({"node.js", "next.js", "vue.js", "nuxt.js", "three.js", "d3.js"})
_NUMBERED = re.compile(r"^(?:#{2,4} )?(?:Step |Phase )?\d{1,3}[.):] +(.+)", re.MULTILINE)
_BULLET = re.compile(r"^[-*] +(?:\[[ x]\] )?(.+)", re.MULTILINE)


def plan_step(text: str, status: str = "", task: str = "") -> PlanStep:
    """Return the facts of one step: a hash of its wording, and the files and commands it names."""
    text = text[:_MAX_STEP_LENGTH]
    files = [name for name in _FILE.findall(text) if name.lower() not in _NO_FILES]
    # Named as a call's program is, so that `python -m unittest` finds its call.
    quoted = (code for code in _CODE.findall(text) if " " in code.strip())
    commands = [program for code in quoted for program in analyse(code, "/").programs]
    names = dict.fromkeys(map(redact, [*files, *commands, *_COMMAND.findall(text)]))
    wording = content_hash(" ".join(text.lower().split())) if text else ""
    return PlanStep(wording, "" if status == "pending" else status, tuple(names)[:8], task)


def plan_from_steps(steps: Iterable[tuple[str, str]]) -> PlanChange:
    """Return a whole plan from each step's text and status."""
    return PlanChange("replace", tuple(plan_step(*step) for step in list(steps)[:MAX_STEPS]))


def plan_from_list(items: object, text_key: str) -> PlanChange | None:
    """Return a whole plan from a tool's list of objects, each with a text and a `status`."""
    if not isinstance(items, list):
        return None
    steps = (item for item in items if isinstance(item, dict))
    return plan_from_steps((str(s.get(text_key, "")), str(s.get("status", ""))) for s in steps)


def markdown_steps(markdown: str) -> list[str]:
    """Return a text's numbered items, or else its bullets, or else all of it as one step."""
    texts = _NUMBERED.findall(markdown) or _BULLET.findall(markdown) or [markdown]
    return texts if markdown.strip() else []


def plan_from_markdown(markdown: str) -> PlanChange | None:
    texts = markdown_steps(markdown)
    return plan_from_steps((text, "") for text in texts) if texts else None
