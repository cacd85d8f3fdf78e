"""A session told in a few words, as the payloads and transcript lines that the client would write.

    story.prompt("Fix it").bash("ls").bash("pytest", exit_code=1, output="1 failed")
    assert story.reading("runtime.blocked_command_rate").fraction == (0, 2)

Everything passes through the real readers. `write` and `spool` give the same story to the CLI.
"""

import itertools
import json
import os
import uuid
from collections import defaultdict
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path, PurePath

from ctxstats.clients.claude.hook_payloads import read_payload
from ctxstats.clients.claude.transcript import TranscriptReader, TranscriptState
from ctxstats.core.config import Config
from ctxstats.daemon.probes import probe
from ctxstats.events.collector import Collector
from ctxstats.events.jsonl import read_lines
from ctxstats.events.profile import Profiles
from ctxstats.events.report_reader import read_report
from ctxstats.events.types import InventoryTaken, Lifecycle, StatusSeen, Step
from ctxstats.settings.loading import Settings
from ctxstats.signals.catalogue import SIGNALS
from ctxstats.signals.declare import Analysis
from ctxstats.signals.findings import findings
from ctxstats.signals.session import Session
from msgspec.structs import replace

START = datetime(2026, 3, 2, 9, tzinfo=UTC).timestamp()
CONTEXT_MODE = "mcp__plugin_context-mode_context-mode__ctx_"
STARTUP = "<context_window_protection>"
RESTORE = '<session_knowledge source="compact">'
NUDGE = "<context_guidance>"
REDIRECT = "context-mode: curl/wget redirected."
CONTEXT_MODE_HOOK = 'node "${CLAUDE_PLUGIN_ROOT}/hooks/pretooluse.mjs"'

START_UP, REPLY = 10_000, 50

_PROFILES = Profiles.load()
_spooled = itertools.count()


def usage(input=100, output=10, cache_read=0, cache_write=0, **more):
    return {
        "input_tokens": input,
        "output_tokens": output,
        "cache_read_input_tokens": cache_read,
        "cache_creation_input_tokens": cache_write,
        **more,
    }


def notification(status, task="b1"):
    return (
        f"<task-notification>\n<task-id>{task}</task-id>\n<status>{status}</status>\n"
        f'<summary>Background command "Run it" {status}</summary>\n</task-notification>'
    )


class Story:
    """With `live=False`, history that no hook of ours saw. Each step takes a second.

    By default a request is 100 tokens in and 10 out of claude-sonnet-4-5, which is $0.00045.
    """

    def __init__(self, session=None, *, live=True, cwd="/code/shop", at=START, config=None):
        self.id = session or str(uuid.uuid4())
        self.live = live
        self.cwd = str(cwd)
        self.now = at
        self.setup = Settings(config or Config(), _PROFILES)
        self.model = "claude-sonnet-4-5"
        self.version = "2.1.358"
        self.payloads = []
        self.logs = {"": []}
        self.extra_events = []
        self.transcript = f"/home/me/.claude/projects/shop/{self.id}.jsonl"
        self.last_call = None
        self.process = ""
        self._agent = ""
        self._contexts = None

    def metered(self):
        """From here on, bill each request for what it holds, at four bytes a token.

        An agent starts with 10,000 tokens, a reply is 50, and all that was sent before is cached.
        """
        self._contexts = defaultdict(lambda: [0, START_UP])
        return self

    @property
    def is_metered(self):
        return self._contexts is not None

    def _count(self, text):
        if self.is_metered:
            self._contexts[self._agent][1] += len(text) // 4

    def _bill(self):
        if not self.is_metered:
            return usage()
        cached, new = self._contexts[self._agent]
        self._contexts[self._agent] = [cached + new, REPLY]
        return usage(0, REPLY, cached, new)

    # What happens.

    def wait(self, seconds):
        self.now += seconds
        return self

    def hook(self, name, **fields):
        if self.live:
            agent = {"agent_id": self._agent, "agent_type": "Explore"} if self._agent else {}
            common = {"session_id": self.id, "cwd": self.cwd, "hook_event_name": name}
            self.payloads.append((self.now, common | agent | fields))
        return self

    def line(self, kind, **fields):
        stamp = datetime.fromtimestamp(self.now, UTC).isoformat(timespec="milliseconds")
        agent = {"isSidechain": True, "agentId": self._agent} if self._agent else {}
        common = {"sessionId": self.id, "cwd": self.cwd, "version": self.version}
        own = {"type": kind, "uuid": str(uuid.uuid4()), "timestamp": stamp.replace("+00:00", "Z")}
        self.logs[self._agent].append(common | agent | own | fields)
        return self

    def attach(self, kind, **fields):
        return self.line("attachment", attachment={"type": kind, **fields})

    def user(self, content, **fields):
        for text in [content] if isinstance(content, str) else content:
            self._count(text if isinstance(text, str) else text.get("content") or "")
        return self.line("user", message={"role": "user", "content": content}, **fields)

    def prompt(self, text="Fix the cart total"):
        return self.wait(1).hook("UserPromptSubmit", prompt=text).user(text)

    def assistant(self, *blocks, tokens=None, message=None, **fields):
        message = message or f"msg_{uuid.uuid4().hex[:24]}"
        body = {
            "id": message,
            "model": self.model,
            "content": blocks,
            "usage": tokens or self._bill(),
        }
        return self.line("assistant", **{"message": body, "requestId": f"req_{message}"} | fields)

    def reply(self, text="Done.", **tokens):
        self.wait(1).assistant({"type": "text", "text": text}, tokens=tokens and usage(**tokens))
        return self.hook("Stop")

    def call(
        self,
        tool,
        inputs,
        output="ok",
        *,
        failed=False,
        refused=None,
        hooked=True,
        ms=100,
        wait_ms=0,
        after_ms=0,
        rewritten=None,
        asks=False,
        tokens=None,
        details=None,
    ):
        """`refused` is the text of a call that never ran. `rewritten` is the input as executed.

        `details` is the result as data, which the hook gets and only the main log keeps.
        """
        call_id = self.last_call = f"toolu_{uuid.uuid4().hex[:24]}"
        use = {"type": "tool_use", "id": call_id, "name": tool, "input": inputs}
        about = {"tool_name": tool, "tool_input": inputs}
        self.wait(1).assistant(use, tokens=tokens)
        if hooked and not (refused or "").startswith("<tool_use_error>"):
            self.hook("PreToolUse", tool_use_id=call_id, **about)
        if asks:
            self.hook("PermissionRequest", **about | {"tool_input": rewritten or inputs})
        self.wait((ms + wait_ms) / 1000)
        if hooked and not refused:
            done = about | {"tool_input": rewritten or inputs, "tool_use_id": call_id}
            if failed:
                self.hook("PostToolUseFailure", error=output, duration_ms=ms, **done)
            else:
                self.hook("PostToolUse", tool_response=details or output, duration_ms=ms, **done)
        self.wait(after_ms / 1000)
        result = {"type": "tool_result", "tool_use_id": call_id, "content": refused or output}
        kept = {"toolUseResult": details} if details and not self._agent else {}
        return self.user([result | {"is_error": bool(failed or refused)}], **kept)

    def bash(self, command, output="ok", *, exit_code=0, denied=None, **options):
        if denied:
            options["refused"] = f"PreToolUse:Bash hook error: {denied}"
        if exit_code:
            output, options["failed"] = f"Exit code {exit_code}\n{output}", True
        return self.call("Bash", {"command": command}, output, **options)

    def background(self, command, task="b1", tool="Bash"):
        """A command that is left running, until `notify` ends it."""
        details = {"stdout": "", "stderr": "", "interrupted": False, "backgroundTaskId": task}
        said = f"Command running in background with ID: {task}. Output is being written to: x"
        return self.call(
            tool, {"command": command, "run_in_background": True}, said, details=details
        )

    def notify(self, status, task="b1", mid_turn=False):
        text = notification(status, task)
        self.wait(1).hook("UserPromptSubmit", prompt=text)
        if mid_turn:
            return self.attach("queued_command", prompt=text, commandMode="task-notification")
        return self.user(text, origin={"kind": "task-notification"})

    def queue(self, operation, content=None, **fields):
        self.wait(1).line("queue-operation", operation=operation, content=content, **fields)
        for absent in ("uuid", "cwd", "version"):
            del self.logs[self._agent][-1][absent]
        return self

    def read(self, path, output="1\tx = 1\n", lines=None, **options):
        span = {"offset": lines[0], "limit": lines[1] - lines[0] + 1} if lines else {}
        return self.call("Read", {"file_path": f"{self.cwd}/{path}", **span}, output, **options)

    def edit(self, path, old="x = 1", new="x = 2", **options):
        inputs = {"file_path": f"{self.cwd}/{path}", "old_string": old, "new_string": new}
        return self.call("Edit", inputs, **options)

    def grep(self, pattern, output="Found 1 file\ncart.py", **options):
        return self.call("Grep", {"pattern": pattern}, output, **options)

    def ctx(self, tool, output="ok", inputs=None, **options):
        return self.call(CONTEXT_MODE + tool, inputs or {}, output, **options)

    def offer(self, *tools):
        return self.attach("deferred_tools_delta", addedNames=tools)

    def inject(self, text, hook="SessionStart"):
        self._count(text)
        return self.attach("hook_additional_context", content=[text], hookEvent=hook)

    def ran_hook(self, command, ms=50, hook="PreToolUse", stdout="{}", kind="hook_success"):
        """Somebody else's hook, on the last call."""
        fields = {"command": command, "durationMs": ms, "stdout": stdout}
        return self.attach(kind, hookEvent=hook, toolUseID=self.last_call or "", **fields)

    def start(self, *in_force, headless=False):
        """The client starts, with these plugins and hooks."""
        taken = InventoryTaken(
            id=f"{self.now}", at=self.now, extensions=in_force, is_headless=headless
        )
        self.extra_events.append(taken)
        return self.hook("SessionStart", source="startup")

    def in_process(self, process="7@here"):
        """The client starts, in a process that the daemon can watch."""
        self.process = process
        started = Lifecycle(id=f"{self.now}", at=self.now, step=Step.STARTED, process=process)
        self.extra_events.append(started)
        return self

    def status(self, status, call=""):
        """The daemon sees this of the client's process."""
        seen = StatusSeen(
            id=f"{self.now}{status}", at=self.now, status=status, process=self.process, call=call
        )
        self.extra_events.append(seen)
        return self

    def ask(self, tool="Bash", call="asked", **inputs):
        """A call that waits for permission."""
        about = {"tool_name": tool, "tool_input": inputs}
        self.wait(1).hook("PreToolUse", tool_use_id=call, **about)
        return self.hook("PermissionRequest", **about)

    def with_context_mode(self, hooks=True):
        self.offer(*(CONTEXT_MODE + name for name in ("execute", "search", "fetch_and_index")))
        return self.inject(STARTUP) if hooks else self

    def compact(self, trigger="auto", summary="The work so far.", restore=None, **metadata):
        self.wait(1).hook("PreCompact", trigger=trigger).wait(1)
        about = {"trigger": trigger, "preTokens": 150_000, "postTokens": 20_000} | metadata
        self.line("system", subtype="compact_boundary", compactMetadata=about)
        if self.is_metered:
            self._contexts[self._agent] = [START_UP, 0]
        self.user(summary, isCompactSummary=True).hook("SessionStart", source="compact")
        return self.inject(restore) if restore else self

    def search(self, count=1):
        self.call("WebSearch", {"query": "vat rates"}, "Links")
        self.logs[self._agent][-1]["toolUseResult"] = {"results": [], "searchCount": count}
        return self

    def client_total(self, since=START, **by_model):
        """The client's running total: for each model, its `modelUsage`. `sonnet` is the story's."""
        models = {self.model if name == "sonnet" else name: used for name, used in by_model.items()}
        usd = sum(used["costUSD"] for used in models.values())
        total = {"totalCostUSD": usd, "startTime": since * 1000, "modelUsage": models}
        self.logs[""].append({"type": "cost-state", "sessionId": self.id, **total})
        return self

    def report(self, kind, plugin="packer", **fields):
        about = {"session_id": self.id, "plugin": plugin, "type": kind}
        self.wait(1).payloads.append((self.now, about | fields))
        return self

    def relevant(self, *files, **fields):
        return self.report("task", "annotate", relevant_files=files, **fields)

    def end(self):
        return self.wait(1).hook("SessionEnd", reason="other")

    @contextmanager
    def subagent(self, name="a1"):
        self._agent = name
        self.logs.setdefault(name, [])
        yield self.hook("SubagentStart").user("Look around")
        self.hook("SubagentStop")
        self._agent = ""

    def fork(self, session=None):
        """A new session that begins with a copy of this one's lines."""
        child = Story(session, live=self.live, cwd=self.cwd, at=self.now + 60)
        child.logs[""] = [
            line | {"sessionId": child.id} for line in self.logs[""] if "uuid" in line
        ]
        return child

    # What comes of it.

    def collector(self):
        collector = Collector(self.setup.rules)
        for at, payload in self._hook_payloads():
            read = read_payload if b"hook_event_name" in payload else read_report
            read(payload, at, collector)
        for path, data in self._files(PurePath(self.transcript)).items():
            read_lines(TranscriptReader(path, collector, TranscriptState()), collector, data)
        return collector

    def events(self):
        collector = self.collector()
        assert collector.problems == []
        read = (event for _, event in collector.events)
        return [self._with_process(event) for event in read] + self.extra_events

    def _with_process(self, event):
        is_prompt = isinstance(event, Lifecycle) and event.step is Step.PROMPTED
        return replace(event, process=self.process) if is_prompt else event

    def analysis(self, after=60):
        session = Session(self.id, self.setup.signal_config)
        session.apply(self.events())
        quote = {text.key: text.body for text in self.collector().texts}.get
        probe(session, self.now + after, quote)
        return Analysis(session, self.now + after, quote)

    def reading(self, signal, after=60):
        return self.analysis(after).read(SIGNALS[signal])

    def value(self, signal):
        return self.reading(signal).value

    def reason(self, signal):
        """Why the signal is null, which it must be."""
        reading = self.reading(signal)
        assert reading.value is None, reading
        return reading.reason

    def findings(self):
        return findings(self.analysis())

    def write(self, config_dir):
        """Write the transcripts as the client does under its folder. Returns the main one."""
        main = Path(config_dir) / "projects/shop" / f"{self.id}.jsonl"
        self.transcript = str(main)
        for path, data in self._files(main).items():
            path.parent.mkdir(parents=True, exist_ok=True)
            done = path.read_bytes() if path.exists() else b""
            with path.open("ab") as file:
                file.write(data[len(done) :])
        return main

    def spool(self, home):
        """Leave the transcripts and the payloads so far in a home, as the client and hook do."""
        self.write(home.path / ".claude")
        home.paths.create()
        for at, payload in self._hook_payloads():
            draft = home.paths.state / "draft"
            draft.write_bytes(payload)
            os.utime(draft, (at, at))
            draft.rename(home.paths.spool / f"{os.getpid()}-{next(_spooled)}.json")
        self.payloads = []
        return self

    def _hook_payloads(self):
        where = {"transcript_path": self.transcript}
        return [(at, json.dumps(payload | where).encode()) for at, payload in self.payloads]

    def _files(self, main):
        subagents = main.with_suffix("") / "subagents"
        return {
            subagents / f"agent-{agent}.jsonl" if agent else main: as_jsonl(lines)
            for agent, lines in self.logs.items()
        }


def as_jsonl(lines):
    return "".join(json.dumps(line) + "\n" for line in lines).encode()
