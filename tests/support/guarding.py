"""A runaway loop for the real client, and a made-up session that runs the guard's hook."""

import json
import subprocess
import time
import uuid
from datetime import UTC, datetime

from ctxstats.hooks.install.script_files import event_hook_command
from real_sessions import USAGE, bash
from rig import Model, step, tool

REQUEST_USD = 0.0078  # What `USAGE` costs.
RUNAWAY_AGENTS = 4


def loop(calls=100):
    return [bash(f"echo {n}") for n in range(calls)]


def start_agent(prompt, background=False):
    return tool("Agent", description="Help", prompt=prompt, run_in_background=background)


def runaway():
    """A main thread and three subagents that loop, two in the background and one in front."""
    agents = {"First job": True, "Second job": True, "Third job": False}
    start = step(*(start_agent(*each) for each in agents.items()))
    return Model([start, *loop()], subagents={name: loop() for name in agents}, usage=USAGE)


def requests_past(model, cap):
    """How many requests of the runaway ended past the cap, with the one that crossed it."""
    return sum(n * REQUEST_USD > cap for n in range(1, len(model.requests) + 1))


def pretend_client(home, version="2.1.358"):
    program = home.path / ".local/bin/claude"
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(f"#!/bin/sh\necho '{version} (Claude Code)'\n")
    program.chmod(0o755)


def replace_server(home):
    """Make the next hook start a new server. The old one exits once its socket is gone."""
    home.paths.guard_socket.unlink()


class GuardedSession:
    """Writes a session's logs, and runs the guard's hook as the client would."""

    def __init__(self, home, folder=None, attended=True):
        self.id = str(uuid.uuid4())
        self.env = home.env | {
            "CLAUDE_PROJECT_DIR": str(folder or home.project),
            "CLAUDE_CODE_SESSION_ATTENDED": str(int(attended)),
        }
        self.model = "claude-sonnet-4-5"
        self._script = home.paths.guard_script
        self._log = home.path / f".claude/projects/project/{self.id}.jsonl"

    def log_reply(self, dollars=0, agent=None, age=0, content=(), **usage):
        """Log a request whose output costs `dollars`, at Sonnet's $15 a million tokens."""
        usage = {"input_tokens": 0, "output_tokens": round(dollars / 15e-6)} | usage
        name = uuid.uuid4().hex
        message = {"id": f"msg_{name}", "model": self.model, "usage": usage, "content": content}
        self.log({"type": "assistant", "message": message, "requestId": name}, agent, age)

    def log(self, line, agent=None, age=0):
        stamp = datetime.fromtimestamp(time.time() - age, UTC).isoformat()
        line |= {"uuid": str(uuid.uuid4()), "sessionId": self.id, "timestamp": stamp}
        log = self._log.with_suffix("") / f"subagents/agent-{agent}.jsonl" if agent else self._log
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("a") as file:
            file.write(json.dumps(line) + "\n")

    def prompt(self, text="Go on"):
        return self.hook("UserPromptSubmit", prompt=text)

    def batch(self, agent=None, output="ok"):
        about = {"model": self.model, "context_window": {"context_window_size": 200_000}}
        calls = [{"tool_input": {"agent_id": "another"}, "tool_response": output}]
        return self.hook("PostToolBatch", agent, **about, tool_calls=calls)

    def request(self, dollars, agent=None):
        self.log_reply(dollars, agent)
        return self.batch(agent)

    def spawn(self, call):
        return self.hook("PreToolUse", tool_name="Agent", tool_use_id=call)

    def hook(self, event, agent=None, **fields):
        """Return the hook's answer, which is {} if it printed nothing."""
        payload = {"session_id": self.id, "transcript_path": str(self._log)}
        payload |= {"agent_id": agent} if agent else {}
        text = json.dumps(payload | {"hook_event_name": event} | fields, separators=(",", ":"))
        return self.run(event, text.encode())

    def end(self):
        """Return the exit status of the hook at the session's end, and the error that it gave."""
        done = self._shell("SessionEnd", json.dumps({"session_id": self.id}).encode())
        return done.returncode, done.stderr.decode().strip()

    def run(self, event, payload):
        done = self._shell(event, payload)
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout or "{}")

    def _shell(self, event, payload):
        command = ["/bin/sh", "-c", event_hook_command(self._script, event)]
        return subprocess.run(command, input=payload, env=self.env, capture_output=True)
