"""A scripted Anthropic Messages API, and how the real Claude Code is pointed at it."""

import json
import re
from dataclasses import replace

from ctxstats.clients.claude import messages_api
from ctxstats.core.loopback_server import Response, as_json, new_id

from .packages import CLAUDE
from .prompt import lay_out
from .script import ScriptedModel, Tokens, say, step, tool

CONTEXT_MODE_SERVER = "mcp__plugin_context-mode_context-mode"
ALLOWED_TOOLS = (
    "Bash Read Edit Write Grep Glob Agent Task TodoWrite TaskCreate TaskUpdate WebFetch "
    + CONTEXT_MODE_SERVER
)
# A reply with this usage makes the client compact before its next request.
FULL_CONTEXT = Tokens(input=1_000, cache_read=194_000, output=50)
SEARCH = Tokens(input=12_000, output=400, extra={"server_tool_use": {"web_search_requests": 1}})
_KEY = "dummy-key-for-the-script"
_REMINDER = re.compile(r"\s*<system-reminder>.*?</system-reminder>", re.DOTALL)


def ctx(name, /, **arguments):
    """A call of context-mode's `ctx_<name>`."""
    return tool(f"{CONTEXT_MODE_SERVER}__ctx_{name}", **arguments)


def api_error(status):
    """A step with which the API refuses the request."""
    error = {"type": "api_error", "message": "Refused."}
    return step({"type": "error", "status": status, "error": error})


def limit_headers(share, resets_at):
    """The headers with which the API tells a subscriber how much of the 5 h limit is used."""
    facts = {"status": "allowed", "5h-utilization": share, "5h-reset": resets_at}
    return tuple((f"anthropic-ratelimit-unified-{k}", str(v)) for k, v in facts.items())


class Model(ScriptedModel):
    """`subagents` maps words of a subagent's prompt to its script; `summary` is a compaction's.

    A `meter` sets every count of tokens, whatever `usage` says here or on a step.
    """

    def __init__(
        self, script=(), subagents=None, usage=None, summary="The work so far.", meter=None
    ):
        super().__init__(script, usage)
        self.subagents = {marker: list(steps) for marker, steps in (subagents or {}).items()}
        self.summary = summary
        self.meter = meter

    def results(self):
        """The text of each tool result that reached the model, less the client's reminders."""
        blocks = (
            block
            for request in self.requests
            for message in request.body["messages"]
            if isinstance(message["content"], list)
            for block in message["content"]
            if block["type"] == "tool_result"
        )
        texts = {block["tool_use_id"]: _text(block.get("content", "")) for block in blocks}
        return [_REMINDER.sub("", text) for text in texts.values()]

    def respond(self, path, body):
        if self.meter and "count_tokens" in path:
            return as_json({"input_tokens": sum(b.tokens for b in lay_out(json.loads(body)))})
        if "/v1/messages" not in path or "count_tokens" in path:
            return as_json({"input_tokens": len(body) // 4})
        request = json.loads(body)
        blocks, tokens = self.play(*self._thread(request), request)
        if blocks and blocks[0]["type"] == "error":
            return Response("application/json", json.dumps(blocks[0]), blocks[0]["status"])
        usage, stream = _usage_entry(tokens), bool(request.get("stream"))
        return messages_api.reply(request["model"], blocks, usage, stream=stream)

    def _usage(self, request, reply):
        if not self.meter:
            return super()._usage(request, reply)
        metered = self.meter.charge(request.body, reply.blocks, request.kind)
        return replace(metered, extra=reply.usage and reply.usage.extra)

    def _thread(self, request):
        messages = request["messages"]
        if "create a detailed summary" in json.dumps(messages[-2:]):
            summary = self.summary(request) if callable(self.summary) else self.summary
            return "compact", [step(say(f"<summary>{summary}</summary>"))]
        if not request.get("tools"):
            return "side", [step(say("ok"))]
        if request["tools"][0].get("type", "").startswith("web_search"):
            return "search", [_search()]
        for marker, steps in self.subagents.items():
            if marker in _text(messages[0]["content"]):
                return "subagent", steps
        return "main", self.script


def _search():
    """The answer to the request that WebSearch makes: one search, with one hit."""
    call, hit = new_id("srvtoolu"), {"title": "A page", "url": "https://example.com/"}
    return step(
        {"type": "server_tool_use", "id": call, "name": "web_search", "input": {"query": "it"}},
        {"type": "web_search_tool_result", "tool_use_id": call, "content": [hit]},
        say("Found it."),
        usage=SEARCH,
    )


def command(prompt, args, model_name, allow):
    CLAUDE.install()
    options = ["--output-format", "json", "--model", model_name, "--autocompact", "100000"]
    permissions = ["--allowedTools", allow, "--permission-mode", "dontAsk"]
    return [CLAUDE.bin / "claude", "-p", prompt, *options, *permissions, *args]


def interactive_command(args, model_name):
    CLAUDE.install()
    return [CLAUDE.bin / "claude", "--model", model_name, "--permission-mode", "default", *args]


def skip_first_questions(home, folder):
    """Answer what the client asks a new user: the theme, the key and trust in the folder."""
    file = home / ".claude.json"
    known = json.loads(file.read_text()) if file.exists() else {}
    if str(folder) not in known.setdefault("projects", {}) or "theme" not in known:
        known["projects"].setdefault(str(folder), {})["hasTrustDialogAccepted"] = True
        keys = {"approved": [_KEY[-20:]], "rejected": []}
        known |= {"hasCompletedOnboarding": True, "theme": "dark", "customApiKeyResponses": keys}
        file.write_text(json.dumps(known))


def environment(model):
    return {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": _KEY}


def _text(content):
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text", "") for block in content)


def _usage_entry(tokens):
    details = {"output_tokens_details": {"thinking_tokens": tokens.reasoning}}
    return {
        "input_tokens": tokens.input,
        "output_tokens": tokens.output,
        "cache_read_input_tokens": tokens.cache_read,
        "cache_creation_input_tokens": tokens.cache_write,
        "cache_creation": {
            "ephemeral_5m_input_tokens": tokens.cache_write - tokens.cache_write_1h,
            "ephemeral_1h_input_tokens": tokens.cache_write_1h,
        },
        **(details if tokens.reasoning else {}),
        **(tokens.extra or {}),
    }
