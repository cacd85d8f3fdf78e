"""Recognises a model under the many spellings that clouds and gateways give it."""

import re
from functools import lru_cache

MAX_NAME_LENGTH = 300
# Billed tokens for each estimated one in public logs, used until the user's own logs tell.
PUBLIC_SCALES = {"claude": 1.05, "claude-4-7": 1.4, "gpt": 0.87}
_CLAUDE_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:-(\d+))?")

# Bedrock's region and revision, and the release date.
_RELEASE = re.compile(
    r"^(.*\.)?anthropic\.|(-latest|[-@]20\d\d-?\d\d-?\d\d|-v\d+(:\d+)?|@default|@)+$"
)
# A fine-tuned model has its own price, and one on the user's machine may have any name.
_CUSTOM_MODEL = re.compile(r"(^|/)(ft|ollama|ollama_chat|lm[-_]?studio|local|hosted_vllm)[/,:]")
# A gateway's route, then Bedrock's region, then sellers that add their name with a dash or a dot.
_SELLER = re.compile(
    r"(.*[/,])?+([a-z_-]+:)?+([a-z-]+\.(?=anthropic\.|openai\.))?+"
    r"((anthropic|openai|databricks|aws|bedrock|vertex|azure|foundry|github|copilot|antigravity"
    r"|gemini(?=-claude)|system\.ai)[-.]++)*+"
    r"(?=claude|gpt-\d|o\d|codex-|gemini-|grok-)"
)
# These choose an effort, a context size or a route, and leave the rates alone. `-fast`, `:batch`
# and `:free` do not.
_OPTIONS = re.compile(
    r"(\[1m\]|[-:](thinking|think|1m|minimal|low|medium|high|xhigh)|\((low|medium|high|xhigh)\)"
    r"|:(beta|nitro|floor|online|exacto))+$"
)
_CLAUDE = re.compile(
    r"claude-(?:(?P<before>[a-z]+)-)?(?P<major>\d\d?)(?:[-._](?P<minor>\d\d?))?"
    r"(?(before)|-(?P<after>[a-z]+))"
)
_DASHED_GPT = re.compile(r"^(gpt-\d)-(\d)(?=-|$)")


@lru_cache(maxsize=256)
def canonical_name(model: str) -> str:
    """Return the maker's undated name for a model, or the name as it is if that isn't clear.

    A version is never changed, and an unknown prefix or suffix is kept: it may be another model.
    """
    name = model.strip().lower()[:MAX_NAME_LENGTH].removesuffix("[1m]")
    if not _CUSTOM_MODEL.search(name) and (seller := _SELLER.match(name)):
        name = name[seller.end() :]
        if name.startswith(("claude", "gpt-")):
            name = _OPTIONS.sub("", undated(_OPTIONS.sub("", name)))
    name = undated(name)
    if claude := _CLAUDE.fullmatch(name):
        family, major, minor = claude["before"] or claude["after"], claude["major"], claude["minor"]
        version = major if minor in (None, "0") else f"{major}-{minor}"
        return f"claude-{version}-{family}" if int(major) < 4 else f"claude-{family}-{version}"
    return _DASHED_GPT.sub(r"\1.\2", name)


def undated(name: str) -> str:
    """Remove the release date, and Bedrock's region and revision."""
    return _RELEASE.sub("", name[:MAX_NAME_LENGTH].lower())


@lru_cache(maxsize=256)
def family_of(model: str) -> str:
    """Return one name for the models that share a tokenizer."""
    name = canonical_name(model)
    if claude := _CLAUDE_VERSION.match(name):
        return "claude-4-7" if (int(claude[1]), int(claude[2] or 0)) >= (4, 7) else "claude"
    return "gpt" if name.startswith(("gpt-", "codex-")) else name


def is_claude(model: str) -> bool:
    return canonical_name(model).startswith("claude-")
