"""A story as Cowork stores it: the transcript, its audit copy, and the app's record."""

import json
import sys
import uuid

from story import as_jsonl

MAC = "Library/Application Support/Claude"
LINUX = ".config/Claude"
USUAL = MAC if sys.platform == "darwin" else LINUX
SANDBOX = "/sessions/calm-brave-otter"


class Task:
    def __init__(self, home, story, app=USUAL):
        self.story = story
        self.id = str(uuid.uuid4())
        self.folder = home.path / app / "local-agent-mode-sessions/account/org" / f"local_{self.id}"
        self.folder.mkdir(parents=True)

    def transcript(self):
        return self.story.write(self.folder / ".claude")

    def audit(self, *, same_line_ids=True):
        lines, cwd = [], self.story.cwd
        for line in self.story.logs[""]:
            message = dict(line["message"])
            if "usage" in message:
                message |= {"stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
            common = {"session_id": self.story.id, "_audit_timestamp": line["timestamp"]}
            name = line["uuid"] if same_line_ids else str(uuid.uuid4())
            copy = {"type": line["type"], "uuid": name, "message": message, **common}
            if isinstance(message["content"], str):
                # The app logs a prompt under its own id, and the client then replays it.
                start = {"type": "system", "subtype": "init", "cwd": cwd, **common}
                lines += [copy | {"session_id": self.id}, start]
                copy["isReplay"] = True
            lines.append(copy)
        lines.append({"type": "result", "total_cost_usd": 0.01, **common})
        (file := self.folder / "audit.jsonl").write_bytes(as_jsonl(lines))
        return file

    def record(self, indent=None, **fields):
        names = {"sessionId": f"local_{self.id}", "cliSessionId": self.story.id}
        values = names | {"cwd": self.story.cwd, "createdAt": self.story.now * 1000} | fields
        (file := self.folder.with_suffix(".json")).write_text(json.dumps(values, indent=indent))
        return file
