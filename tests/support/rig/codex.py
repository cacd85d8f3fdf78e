"""A scripted OpenAI Responses API, and how the real Codex is pointed at it."""

import json
import sys
from pathlib import Path

from ctxstats.core.loopback_server import as_event_stream, as_json, new_id

from .packages import CODEX, NODE
from .script import ScriptedModel, tool


def shell(command):
    return tool("exec_command", cmd=command, login=False)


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
    def results(self):
        """The output of each tool call that reached the model, in order."""
        items = (item for request in self.requests for item in request.body["input"])
        return list({i["call_id"]: i["output"] for i in items if "output" in i}.values())

    def respond(self, path, body):
        if not path.endswith("/responses"):
            return as_json({"models": []})
        return as_event_stream(_events(*self.play("main", self.script, json.loads(body))))


def command(model, prompt, args, model_name):
    options = _options(model, model_name)
    return [CODEX.bin / "codex", "exec", "--json", "--skip-git-repo-check", *options, *args, prompt]


def app_server_command(model, steps):
    """For `Home.with_model`. See `app_server.py` for the steps."""
    driver = Path(__file__).with_name("app_server.py")
    server = [CODEX.bin / "codex", "app-server", *_options(model, "gpt-5.5")]
    return [sys.executable, "-P", driver, json.dumps(steps), *server]


def _options(model, model_name):
    NODE.install()
    CODEX.install()
    settings = {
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
    return [f"--config={name}={json.dumps(value)}" for name, value in settings.items()]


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
