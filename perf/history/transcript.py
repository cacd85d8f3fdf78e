"""One transcript, written a turn at a time, and the totals that it should give."""

from collections import Counter
from datetime import UTC, datetime

import msgspec

from .tools import Call, Tools

_MODELS = ("claude-sonnet-4-5-20250929", "claude-opus-4-6", "claude-opus-4-5-20251101")
_AGENT_MODEL = "claude-haiku-4-5-20251001"
_START_UP_TOKENS, _COMPACT_AT_TOKENS = 18_000, 165_000
_CACHE_SECONDS = 300


class Transcript:
    def __init__(self, write, folder, cwd, at, parent=None):
        self.at, self.size, self.lines = at, 0, []
        self.totals = parent.totals if parent else Counter()
        self.session = parent.session if parent else write.uuid()
        self.agent = write.hex(17) if parent else None
        self._write, self._folder, self._cwd = write, folder, cwd
        self._tools = Tools(write, cwd)
        self._model = _AGENT_MODEL if parent else write.choice(_MODELS)
        self._last_line, self._last_request_at = None, 0
        self._cached, self._fresh = 0, _START_UP_TOKENS

    def copy(self, parent):
        """Start as a fork does: with its parent's lines, under its own session id."""
        for line in parent.lines[:400]:
            self.lines.append(line.replace(parent.session.encode(), self.session.encode()))
        self.size = sum(map(len, self.lines))

    def run(self, size):
        self._listings()
        while True:
            self._turn(size)
            if self.size >= size:
                break
        name = f"{self.session}/subagents/agent-{self.agent}" if self.agent else self.session
        file = self._folder / f"{name}.jsonl"
        file.parent.mkdir(parents=True, exist_ok=True)
        self.totals["bytes"] += file.write_bytes(b"".join(self.lines))
        self.totals["files"] += 1
        self.totals["lines"] += len(self.lines)

    def _turn(self, size):
        write = self._write
        self.at += write.size(40, 200)
        self._bare("file-history-snapshot", messageId=write.uuid(), snapshot={"files": {}})
        self._user(write.prose(write.size(60, 360)))
        while self.size < size and write.random() < (0.95 if self.agent else 0.75):
            self._step()
        self._reply([self._text(write.size(250, 600))])
        self._line("system", subtype="turn_duration", durationMs=write.size(9000, 40_000))
        self._bare("last-prompt", lastPrompt=write.prose(90), sessionId=self.session)
        if write.random() < 0.5:
            self._bare("permission-mode", permissionMode="default", sessionId=self.session)
        # As when a session is resumed.
        if write.random() < 0.12:
            self._listings()

    def _step(self):
        write = self._write
        calls = {
            f"toolu_01{write.noise(22)}": self._call() for _ in range(write.choice((1, 1, 1, 2)))
        }
        uses = [
            {"type": "tool_use", "id": name, "name": call.tool, "input": call.input}
            for name, call in calls.items()
        ]
        self._reply(([self._text(write.size(70, 120))] if write.random() < 0.35 else []) + uses)
        for name, call in calls.items():
            self._hooks(name, call.tool)
            result = {"type": "tool_result", "tool_use_id": name, "content": call.result}
            self._user([result | {"is_error": call.failed}], toolUseResult=call.details)
        self.totals["tool_calls"] += len(calls)
        if self._cached > _COMPACT_AT_TOKENS and not self.agent:
            self._compact()

    def _call(self):
        write = self._write
        if self.agent or write.random() > 0.015:
            return self._tools.any()
        agent = Transcript(write, self._folder, self._cwd, self.at, parent=self)
        agent.run(write.size(45_000, 70_000))
        self.at, self.size = agent.at, self.size + agent.size
        inputs = {"subagent_type": "Explore", "prompt": write.prose(write.size(300, 900))}
        answer = write.prose(write.size(900, 1200))
        return Call("Agent", inputs, answer, {"agentId": agent.agent, "content": answer})

    def _reply(self, blocks):
        """Write a reply as a line for each block, each of which repeats the usage."""
        write = self._write
        if write.random() < 0.21:
            thought = write.prose(write.size(100, 220)) if write.random() < 0.35 else ""
            signature = write.noise(write.size(600, 1700))
            blocks = [{"type": "thinking", "thinking": thought, "signature": signature}, *blocks]
        message = {"model": self._model, "id": f"msg_01{write.noise(22)}", "type": "message"}
        message |= {"role": "assistant", "stop_reason": "tool_use", "stop_sequence": None}
        message["usage"] = self._bill(len(str(blocks)) // 4)
        request = f"req_011{write.noise(21)}"
        for block in blocks:
            self._line("assistant", message=message | {"content": [block]}, requestId=request)

    def _bill(self, output):
        if self.at - self._last_request_at > _CACHE_SECONDS:
            self._cached, self._fresh = 0, self._cached + self._fresh
        uncached, read, written = self._write.randint(1, 9), self._cached, self._fresh
        self._cached, self._fresh, self._last_request_at = read + written, output, self.at
        self.totals.update(
            requests=1, input=uncached, output=output, cache_read=read, cache_write=written
        )
        return {
            "input_tokens": uncached,
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": read,
            "cache_creation": {
                "ephemeral_5m_input_tokens": written,
                "ephemeral_1h_input_tokens": 0,
            },
            "output_tokens": output,
            "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
            "service_tier": "standard",
        }

    def _compact(self):
        about = {"trigger": "auto", "preTokens": self._cached}
        self._line("system", subtype="compact_boundary", compactMetadata=about)
        self._cached, self._fresh = 0, _START_UP_TOKENS
        self._user(self._write.prose(self._write.size(7000, 8000)), isCompactSummary=True)
        self.totals["compactions"] += 1

    def _hooks(self, call, tool):
        about = {"hookEvent": "PostToolUse", "hookName": f"PostToolUse:{tool}"}
        about["command"] = "sh .claude/hooks/format.sh"
        if (chance := self._write.random()) < 0.13:
            self._line("progress", data={"type": "hook_progress"} | about, toolUseID=call)
        elif chance < 0.3:
            ran = {"type": "hook_success", "toolUseID": call, "stdout": "", "durationMs": 40}
            self._line("attachment", attachment=ran | about)

    def _listings(self):
        write = self._write
        names = [write.fill("mcp__tracker__{}_{}") for _ in range(30)]
        tools = {"type": "deferred_tools_delta", "addedNames": names, "addedLines": names}
        skills = "\n".join(f"- {write.fill('{}-{}')}: {write.prose(300)}" for _ in range(40))
        self._line("attachment", attachment=tools)
        self._line("attachment", attachment={"type": "skill_listing", "content": skills})

    def _text(self, size):
        return {"type": "text", "text": self._write.prose(size)}

    def _user(self, content, **fields):
        self._fresh += len(str(content)) // 4
        self._line("user", message={"role": "user", "content": content}, **fields)

    def _line(self, kind, **fields):
        self.at += self._write.expovariate(0.5)
        stamp = datetime.fromtimestamp(self.at, UTC).isoformat(timespec="milliseconds")
        parent, self._last_line = self._last_line, self._write.uuid()
        self._bare(
            kind,
            parentUuid=parent,
            isSidechain=bool(self.agent),
            **({"agentId": self.agent} if self.agent else {}),
            **fields,
            uuid=self._last_line,
            timestamp=stamp.replace("+00:00", "Z"),
            userType="external",
            entrypoint="cli",
            cwd=self._cwd,
            sessionId=self.session,
            version="2.1.200",
            gitBranch="main",
            slug="plain-made-up-session",
        )

    def _bare(self, kind, **fields):
        self.lines.append(msgspec.json.encode({"type": kind} | fields) + b"\n")
        self.size += len(self.lines[-1])
