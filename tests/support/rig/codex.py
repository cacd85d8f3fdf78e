"""A scripted OpenAI Responses API, and how the real Codex is pointed at it."""

import csv
import json
import re
import sys
import tomllib
from pathlib import Path

import tomli_w
from ctxstats.core.loopback_server import Response, as_event_stream, as_json, new_id

from .packages import CODEX, NODE
from .script import ScriptedModel, say, step, tool

ASKING = ("--ask-for-approval", "on-request", "--sandbox", "read-only")


def shell(command, **options):
    return tool("exec_command", cmd=command, login=False, **options)


def in_namespace(namespace, name, /, **arguments):
    """A call to an MCP server's tool (`mcp__server`), or to a group of the client's own."""
    call = {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}
    return call | {"namespace": namespace}


def spawn_agent(message, **options):
    return in_namespace("multi_agent_v1", "spawn_agent", message=message, **options)


def wait_for_agent(body):
    """A step that waits for the latest subagent."""
    latest = re.findall(r"agent_id\W+([\w-]{36})", json.dumps(body["input"]))[-1:]
    return step(in_namespace("multi_agent_v1", "wait_agent", targets=latest, timeout_ms=60_000))


def poll(body):
    """A step that waits for the latest command that was left running."""
    process = re.findall(r"running with session ID (\d+)", json.dumps(body["input"]))[-1]
    return step(tool("write_stdin", session_id=int(process), chars="", yield_time_ms=60_000))


def http_error(status, **error):
    """In place of a reply's blocks: the API refuses the request."""
    return {"type": "http_error", "status": status, "error": {"message": "Refused.", **error}}


def apply_patch(changes):
    """`changes` is what stands between a patch's first and last lines."""
    patch = f"*** Begin Patch\n{changes.rstrip()}\n*** End Patch\n"
    return {"type": "custom_tool_call", "name": "apply_patch", "input": patch}


def update_plan(statuses):
    """`statuses` maps each step to pending, in_progress or completed."""
    return tool("update_plan", plan=[{"step": k, "status": v} for k, v in statuses.items()])


def script(code):
    """A call in code mode."""
    return {"type": "custom_tool_call", "name": "exec", "input": code}


def turn(prompt, **params):
    """A step for `app_server_command`."""
    return "turn/start", {"input": [{"type": "text", "text": prompt}], **params}


class CodexModel(ScriptedModel):
    """`subagents` maps words of a subagent's prompt to its script."""

    def __init__(self, script=(), usage=None, subagents=None):
        super().__init__(script, usage)
        self.subagents = {marker: list(steps) for marker, steps in (subagents or {}).items()}

    def results(self):
        """The output of each tool call that reached the model, in order."""
        items = (item for request in self.requests for item in request.body["input"])
        return list({i["call_id"]: i["output"] for i in items if "output" in i}.values())

    def respond(self, path, body):
        if not path.endswith("/responses"):
            return as_json({"models": []})
        request = json.loads(body)
        blocks, tokens = self.play(*self._thread(request), request)
        if blocks and blocks[0]["type"] == "http_error":
            return Response("application/json", json.dumps(blocks[0]), blocks[0]["status"])
        return as_event_stream(_events(blocks, tokens))

    def _thread(self, request):
        # The interactive client asks for the thread's title beside its first turn.
        if "title" in json.dumps(request.get("text", {}).get("format")):
            return "side", [step(say('{"title": "A title"}'))]
        prompts = json.dumps([item for item in request["input"] if item.get("role") == "user"])
        for marker, steps in self.subagents.items():
            if marker in prompts:
                return "subagent", steps
        return "main", self.script


def command(model, prompt, args, model_name):
    options = _options(model, model_name)
    return [CODEX.bin / "codex", "exec", "--json", "--skip-git-repo-check", *options, *args, prompt]


def interactive_command(args):
    """Its model is the one that `configure` named."""
    return [CODEX.bin / "codex", "--no-daemon", *args]


def configure(codex_home, model, model_name, folder):
    """Name the model in config.toml, and answer what the client asks a new user."""
    settings = _settings(model, model_name) | {
        f"projects.{json.dumps(str(folder))}.trust_level": "trusted",
        # On a busy machine, keys arrive together, and Enter would be taken for a pasted line break.
        "disable_paste_burst": True,
        'notice.model_migrations."gpt-5.5"': "gpt-6-sol",
    }
    config = codex_home / "config.toml"
    codex_home.mkdir(exist_ok=True)
    known = tomllib.loads(config.read_text() if config.exists() else "")
    for name, value in settings.items():
        *tables, key = _parts(name)
        table = known
        for part in tables:
            table = table.setdefault(part, {})
        table[key] = value
    config.write_text(tomli_w.dumps(known))


def _parts(dotted):
    return next(csv.reader([dotted], delimiter="."))


def app_server_command(model, steps):
    """For `Home.with_model`. See `app_server.py` for the steps."""
    driver = Path(__file__).with_name("app_server.py")
    server = [CODEX.bin / "codex", "app-server", *_options(model, "gpt-5.5")]
    return [sys.executable, "-P", driver, json.dumps(steps), *server]


def _options(model, model_name):
    settings = _settings(model, model_name)
    return [f"--config={name}={json.dumps(value)}" for name, value in settings.items()]


def _settings(model, model_name):
    NODE.install()
    CODEX.install()
    return {
        "model": model_name,
        "model_provider": "scripted",
        "model_providers.scripted.name": "scripted",
        "model_providers.scripted.base_url": f"{model.url}/v1",
        "model_providers.scripted.wire_api": "responses",
        # Its sandbox can't start in most containers, and only scripted commands run.
        "sandbox_mode": "danger-full-access",
        "tools.update_plan.enabled": True,
        "check_for_update_on_startup": False,
        "analytics.enabled": False,
        "features.plugins": False,
    }


def _events(blocks, tokens):
    response = {"id": new_id("resp")}
    prompt = tokens.input + tokens.cache_read + tokens.cache_write
    usage = {
        "input_tokens": prompt,
        "input_tokens_details": {
            "cached_tokens": tokens.cache_read,
            "cache_write_tokens": tokens.cache_write,
        },
        "output_tokens": tokens.output,
        "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
        "total_tokens": prompt + tokens.output,
    }
    yield {"type": "response.created", "response": response}
    for block in blocks:
        yield {"type": "response.output_item.done", "item": _item(block)}
    yield {"type": "response.completed", "response": response | {"usage": usage}}


def _item(block):
    if block["type"] == "text":
        content = [{"type": "output_text", "text": block["text"]}]
        return {"type": "message", "role": "assistant", "id": new_id("msg"), "content": content}
    if block["type"] == "tool_use":
        arguments = json.dumps(block["input"])
        block = {"type": "function_call", "name": block["name"], "arguments": arguments}
    return {"call_id": new_id("call"), **block}
