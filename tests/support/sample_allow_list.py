"""What the sample may hold. A field that is not named here is left out.

The client's and context-mode's text is theirs. Of it, only the short marks that our readers
match are kept, and a note of how many bytes of filler make up its size.
"""

import json
import re

from ctxstats.events.profile import Profiles
from msgspec.structs import astuple

_PROFILE = Profiles.load().by_name["context-mode"]
_MARKS = re.compile(
    "|".join(
        [
            r"\APreToolUse:\w+ hook error:",
            _PROFILE.routing.redirect,
            _PROFILE.routing.block,
            *astuple(_PROFILE.injections),
            *astuple(_PROFILE.search),
            *astuple(_PROFILE.fetch),
        ]
    ),
    re.MULTILINE,
)
# These print the sample project's own files and output, until the client adds a tag.
_OWN_OUTPUT = ("Bash", "Read", "Grep")
_CLIENT_TAG = re.compile(r"<[a-z]+[-_][a-z_-]+>")
_LONGEST_OUTPUT = 1_000
_LINE_TYPES = ("user", "assistant", "attachment", "system", "cost-state")


def padded(kept, original):
    missing = len(original.encode()) - len(kept.encode())
    return f"{kept}{{{{filler {missing}}}}}" if missing > 0 else kept


def masked(text):
    if not isinstance(text, str):
        return padded("", json.dumps(text, separators=(",", ":")))
    return padded("".join(f"{mark[0]}\n" for mark in _MARKS.finditer(text)), text)


def _own_output(text):
    return padded(_CLIENT_TAG.split(text)[0][:_LONGEST_OUTPUT], text)


def _hook_command(command):
    """After its first run, context-mode registers its hooks by their absolute paths."""
    return re.sub(r'^"\S*/node" "\S*/hooks/', 'node "${CLAUDE_PLUGIN_ROOT}/hooks/', command)


def _whole(names):
    return dict.fromkeys(names.split(), lambda value: value)


def pick(rule, value):
    """A rule is a function, or a rule for each field that may stay. It holds for a list's items."""
    if isinstance(value, list):
        return [pick(rule, item) for item in value]
    if not value:
        return value
    if callable(rule):
        return rule(value)
    return {name: pick(rule[name], inner) for name, inner in value.items() if name in rule}


def _content(keep):
    return lambda part: keep(part) if isinstance(part, str) else _text_block(keep, part)


def _text_block(keep, block):
    return {"type": "text", "text": keep(block.get("text", ""))}


_USAGE = _whole(
    "input_tokens output_tokens output_tokens_details cache_read_input_tokens "
    "cache_creation_input_tokens"
)
_EXCHANGE = _whole("model requestId") | {"usage": _USAGE}
_ATTACHMENT = _whole("type hookEvent toolUseID durationMs addedNames source") | {
    "command": _hook_command,
    "content": masked,
    "stdout": masked,
    "addedLines": masked,
    "addedBlocks": masked,
    "systemPrompt": masked,
    "tools": _whole("name") | {"schema": masked},
    "files": _whole("path content"),
    "sent": _EXCHANGE,
    "came": _EXCHANGE,
}
_LINE = _whole(
    "type subtype uuid sessionId requestId agentId agentType cwd version isSidechain isMeta "
    "isCompactSummary toolUseID totalCostUSD"
) | {
    "permissionDecision": _whole("decision source"),
    "compactMetadata": _whole("trigger preTokens postTokens durationMs")
    | {"preservedMessages": _whole("uuids")},
    "hookInfos": _whole("durationMs") | {"command": _hook_command},
    "attachment": _ATTACHMENT,
    "rendered": {"content": masked},
}
_PAYLOAD = _whole(
    "hook_event_name session_id cwd agent_id agent_type source reason trigger file_path "
    "tool_name tool_use_id duration_ms context_window"
)


class AllowList:
    """`own_texts` are ours wherever they turn up: the prompts, and the scripted replies."""

    def __init__(self, own_texts):
        self._own_texts = own_texts
        self._tools = {}

    def payload(self, payload):
        keep = _own_output if payload.get("tool_name") in _OWN_OUTPUT else masked
        rules = _PAYLOAD | {"prompt": self._mixed, "error": keep, "tool_input": self._input}
        if payload.get("tool_name") == "Bash":
            rules["tool_response"] = {"stdout": keep, "stderr": keep}
        elif payload.get("tool_name", "").startswith("mcp__"):
            rules["tool_response"] = _content(keep)
        return pick(rules, payload)

    def line(self, line):
        if line.get("type") not in _LINE_TYPES and "agentType" not in line:
            return None
        message = _whole("id model") | {"usage": _USAGE, "content": self._block}
        rules = _LINE | {"message": message}
        if isinstance(result := line.get("toolUseResult"), dict) and "agentId" in result:
            rules["toolUseResult"] = _whole("agentId")
        return pick(rules, line)

    def _block(self, block):
        if isinstance(block, str) or block["type"] == "text":
            return _content(self._mixed)(block)
        if block["type"] == "tool_use":
            self._tools[block["id"]] = block["name"]
            return pick(_whole("type id name") | {"input": self._input}, block)
        ran = self._tools[block["tool_use_id"]] in _OWN_OUTPUT
        ran = ran and not _MARKS.search(str(block["content"]))
        content = _content(_own_output if ran else self._mixed)
        return pick(_whole("type tool_use_id is_error") | {"content": content}, block)

    def _input(self, arguments):
        # context-mode extends a subagent's prompt with text of its own.
        return pick(_whole(" ".join(arguments)) | {"prompt": self._mixed}, arguments)

    def _mixed(self, text):
        own = next((own for own in self._own_texts if own in text), "")
        return own + masked(text.replace(own, "", 1))
