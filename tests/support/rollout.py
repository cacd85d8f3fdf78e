"""A Codex thread told in a few words, as the lines of its rollout."""

import json
import uuid
from datetime import UTC, datetime
from pathlib import PurePath

from ctxstats.clients.format_detection import recognise
from ctxstats.clients.log_format import LogSource
from ctxstats.events.collector import Collector
from ctxstats.events.jsonl import read_lines
from ctxstats.signals.session import Session
from story import START, Story

SETUP = Story().setup

RUNNING = "Chunk ID: 1\nWall time: 1.0 seconds\nProcess running with session ID {}\nOutput:\n"

_COUNTS = ("input", "cached_input", "cache_write_input", "output", "reasoning_output")


def tokens(input=100, cached=0, written=0, output=10, reasoning=0):
    """As Codex counts them: `input` includes the cache."""
    counts = (input, cached, written, output, reasoning)
    return {f"{name}_tokens": count for name, count in zip(_COUNTS, counts, strict=True)}


def as_bytes(lines):
    return b"".join(json.dumps(line, ensure_ascii=False).encode() + b"\n" for line in lines)


def collect(*logs, modified=START):
    collector = Collector(SETUP.rules)
    for log in logs:
        data = log.data if isinstance(log, Rollout) else log
        state = recognise(data.splitlines(keepends=True), SETUP.rules)
        read_lines(
            state.reader(LogSource(PurePath("/logs/a.jsonl"), modified, collector)), collector, data
        )
    return collector


def session_of(*logs, **options):
    collector = collect(*logs, **options)
    assert collector.problems == []
    [name] = {name for name, _ in collector.events}
    session = Session(name, SETUP.signal_config)
    session.apply(event for _, event in collector.events)
    return session


class Rollout:
    """Each line takes a second."""

    def __init__(self, thread=None, at=START, cwd="/code/shop", **meta):
        self.id = thread or str(uuid.uuid4())
        self.now = at
        self.lines = []
        self.total = tokens(0, output=0)
        self.last_call = None
        self.path = None
        self.line("session_meta", id=self.id, cwd=str(cwd), cli_version="0.130.0", **meta)

    @property
    def data(self):
        return as_bytes(self.lines)

    def write(self, path):
        path.write_bytes(self.data)
        return path

    def line(self, kind, /, **payload):
        stamp = datetime.fromtimestamp(self.now, UTC).isoformat()
        self.lines.append({"timestamp": stamp, "type": kind, "payload": payload})
        self.now += 1
        return self

    def event(self, kind, /, **payload):
        return self.line("event_msg", type=kind, **payload)

    def item(self, kind, /, **payload):
        return self.line("response_item", type=kind, **payload)

    def completed(self, kind, /, **item):
        item = {"type": kind, "id": f"exec-{uuid.uuid4()}", **item}
        return self.event("item_completed", item=item)

    def settings(self, **settings):
        return self.event("thread_settings_applied", thread_settings=settings)

    def message(self, role, *texts, **more):
        content = [{"type": "input_text", "text": text} for text in texts]
        return self.item("message", role=role, content=content, **more)

    def prompt(self, text, model="gpt-5.5"):
        turn = str(uuid.uuid4())
        self.event("task_started", turn_id=turn).line("turn_context", turn_id=turn, model=model)
        return self.message("user", text).event("user_message", message=text)

    def say(self, text):
        return self.event("agent_message", message=text).message("assistant", text)

    def bill(self, *, count=True, record=False, **counts):
        last = tokens(**counts)
        self.total = {name: self.total[name] + last[name] for name in last}
        if record:
            self.line("token_usage_record", usage=last, thread_token_usage=self.total)
        info = {"total_token_usage": self.total, "last_token_usage": last}
        return self.event("token_count", info=info) if count else self

    def call(self, name, arguments, kind="function_call", **more):
        self.last_call = f"call_{uuid.uuid4().hex}"
        asked = {"input": arguments} if kind == "custom_tool_call" else {}
        asked = asked or {"arguments": json.dumps(arguments)}
        return self.item(kind, name=name, call_id=self.last_call, **asked, **more)

    def output(self, output):
        return self.item("function_call_output", call_id=self.last_call, output=output)

    def exited(self, code=0, output=""):
        header = f"Chunk ID: 1a\nWall time: 0.2500 seconds\nProcess exited with code {code}"
        return self.output(f"{header}\nOutput:\n{output}")

    def shell(self, command, code=0, output=""):
        return self.call("exec_command", {"cmd": command}).exited(code, output).bill()

    def place(self, codex_home):
        """Write it where Codex would, in the folder of the day on which it began."""
        begun = datetime.fromisoformat(self.lines[0]["timestamp"])
        name = f"sessions/{begun:%Y/%m/%d}/rollout-{begun:%Y-%m-%dT%H-%M-%S}-{self.id}.jsonl"
        self.path = codex_home / name
        self.path.parent.mkdir(parents=True, exist_ok=True)
        return self.write(self.path)

    def payload(self, event, **fields):
        """What Codex gives a hook in this thread."""
        meta = self.lines[0]["payload"]
        log = self.path or f"/logs/rollout-2026-01-01T00-00-00-{self.id}.jsonl"
        where = {"transcript_path": str(log), "cwd": meta["cwd"], "model": "gpt-5.5"}
        session = meta.get("session_id", self.id)
        return {"hook_event_name": event, "session_id": session, **where, **fields}

    def subagent(self):
        cwd = self.lines[0]["payload"]["cwd"]
        return Rollout(at=self.now, cwd=cwd, session_id=self.id, parent_thread_id=self.id)

    def revert(self):
        """The next file of this thread, which only points to the history that it keeps."""
        return Rollout(self.id, at=self.now, history_base={"thread_id": self.id})

    def fork(self, **meta):
        """A new thread that replays this one under new timestamps."""
        child = Rollout(at=self.now + 3600, forked_from_id=self.id, **meta)
        for line in self.lines:
            child.line(line["type"], **line["payload"])
        child.total = self.total
        return child
