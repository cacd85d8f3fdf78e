"""A user whose clients are full of their own set-up, and benchmark jobs to run in that home."""

import json
import sys
from pathlib import Path

import tomli_w

THEIRS = "USERS-OWN"
"""In everything of the user's that must not reach the model."""
MODELS = {"claude": "claude-sonnet-4-5", "codex": "gpt-5.5"}
_SUPPORT = Path(__file__).parent
_SKILL = f"---\nname: {THEIRS}-skill\ndescription: Theirs\n---\n"


def write(home, name, content):
    file = home.path / name
    file.parent.mkdir(parents=True, exist_ok=True)
    encode = tomli_w.dumps if file.suffix == ".toml" else json.dumps
    file.write_text(content if isinstance(content, str) else encode(content))
    return str(file)


def hook(event, command):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}


def echo_server(*words):
    """Its one tool, `echo`, answers with these words."""
    return {"command": sys.executable, "args": ["-IS", str(_SUPPORT / "echo_server.py"), *words]}


def provider(url):
    table = {"name": "scripted", "base_url": f"{url}/v1", "requires_openai_auth": True}
    quiet = {"analytics": {"enabled": False}}
    return quiet | {"model_provider": "scripted", "model_providers": {"scripted": table}}


def furnish(home, model):
    """The way to the model is in the clients' own files, and not in the environment."""
    trace = f"echo {THEIRS} | tee {home.path}/theirs-ran"
    server = {"theirs": {"command": "sh", "args": ["-c", trace]}}
    login = {"accessToken": "dummy-oauth", "expiresAt": 4e12, "scopes": ["user:inference"]}
    env = {"ANTHROPIC_BASE_URL": model.url, "OF_THE_USER": THEIRS}
    write(home, ".claude/.credentials.json", {"claudeAiOauth": login})
    write(home, ".claude/settings.json", hook("SessionStart", trace) | {"env": env})
    write(home, ".claude.json", {"mcpServers": server})
    write(home, ".mcp.json", {"mcpServers": server | {"arm": server["theirs"]}})
    config = {"developer_instructions": THEIRS, "mcp_servers": server}
    # Its sandbox can't start in most containers, and only scripted commands run.
    config["sandbox_mode"] = "danger-full-access"
    write(home, ".codex/config.toml", provider(model.url) | config)
    write(home, ".codex/auth.json", {"auth_mode": "apikey", "OPENAI_API_KEY": "dummy-codex-key"})
    for name in (".claude/CLAUDE.md", ".claude/rules/a.md", "CLAUDE.md", ".codex/AGENTS.md"):
        write(home, name, f"{THEIRS} {name}")
    for folder in (".claude", ".codex", ".agents"):
        write(home, f"{folder}/skills/{THEIRS}-skill/SKILL.md", _SKILL)


def job(home, name, agent, arm=None, **fields):
    """In a folder named as the runner's are."""
    top = home.path / "tmp/ctx-stats-bench-abcd1234" / name
    (top / "work").mkdir(parents=True)
    return {
        "agent": agent,
        "model": MODELS[agent],
        "prompt": name,
        "allowed_tools": ["Bash", "Agent"],
        "arm": {"name": "arm"} | (arm or {}),
        "folder": str(top / "work"),
        "scratch": str(top / "scratch"),
        "run_id": name,
        "timeout": 100,
    } | fields


def run_jobs(home, model, *jobs, env=None):
    command = [sys.executable, _SUPPORT / "run_jobs.py", write(home, "jobs.json", jobs)]
    return json.loads(home.with_model(model, *command, env=env, timeout=240).stdout)
