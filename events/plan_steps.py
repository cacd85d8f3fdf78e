"""The facts of a plan: which steps it has, how far each is, and what each names."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from .measures import content_hash
from .plain_text import word_set
from .redaction import redact
from .shell.analysis import analyse
from .types import PlanChange, PlanStep
from .written_plans import written_steps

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
# `config.mode` and `req.body` are no files.
_EXTENSIONS = word_set(
    "py pyi ipynb js jsx mjs cjs ts tsx vue go mod sum rs c h cc cpp hpp cs java kt kts scala swift"
    " rb php ex exs erl hs ml lua dart zig sh bash zsh ps1 sql proto tf html css scss md mdx rst"
    " txt json jsonl yml yaml toml ini cfg conf xml csv lock env astro cmake nix svg"
)
_IS_SOURCE_CODE = re.compile(r"[(){}]|: |:=| = |^(?:import|from|func|def|class|return|type|if) ")
_MAX_DETAIL_LENGTH = 3_000
_MAX_NAMES = 8


def plan_step(text: str, status: str = "", task: str = "") -> PlanStep:
    """Return the facts of one step: a hash of its wording, and the files and commands it names."""
    text = text[:_MAX_STEP_LENGTH]
    wording = content_hash(" ".join(text.lower().split())) if text else ""
    return PlanStep(wording, "" if status == "pending" else status, _names(text), task)


def _names(text: str) -> tuple[str, ...]:
    files = files_named(text)
    # Named as a call's program is, so that `python -m unittest` finds its call.
    quoted = (c for c in _CODE.findall(text) if " " in c.strip() and not _IS_SOURCE_CODE.search(c))
    commands = [program for code in quoted for program in analyse(code, "/").programs]
    commands = [program for program in commands if program[:1].isalpha()]
    names = dict.fromkeys(map(redact, [*files, *commands, *_COMMAND.findall(text)]))
    return tuple(names)[:_MAX_NAMES]


def files_named(text: str) -> list[str]:
    """Return the words of some prose that are files' names."""
    return list(filter(_is_file, _FILE.findall(text)))


def _is_file(name: str) -> bool:
    if name.lower() in _NO_FILES or name.startswith("//"):
        return False
    return "/" in name or name.rpartition(".")[2] in _EXTENSIONS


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
    """Return the title of each step of a written plan."""
    return [step.title for step in written_steps(markdown)]


def plan_from_markdown(markdown: str) -> PlanChange | None:
    """Return a written plan. A step names what its title does, or else what its detail does."""
    steps = []
    for title, detail in written_steps(markdown)[:MAX_STEPS]:
        step = plan_step(title)
        steps.append(replace(step, names=step.names or _names(detail[:_MAX_DETAIL_LENGTH])))
    return PlanChange("replace", tuple(steps), is_written=True) if steps else None
