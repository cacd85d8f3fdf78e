"""Records the session that `ctx-stats demo` plays, with the real Claude Code and context-mode.

Run it as a script. The work is in sample_story.py, and what is kept in sample_allow_list.py.
"""

import json
import subprocess
import time
from dataclasses import replace
from datetime import datetime

import sample_story as story
from ctxstats.daemon.demo import SAMPLE_FILE, SESSION
from ctxstats.hooks.install import script_files
from rig import Home, Model, Pages, Tokens, install_all, isolate
from sample_allow_list import AllowList

# Long enough for the hooks of the last call to end before a pause is put in.
SETTLE_SECONDS = 0.3
USER_SECONDS = 95
BYTES_PER_TOKEN = 3.6
# The context then fills up after the first failed fix, with work still to do.
WINDOW_TOKENS = 124_000


class LifelikeModel(Model):
    """Bills as a cached conversation is billed, and notes how long a real model would take."""

    def __init__(self, **options):
        super().__init__(**options)
        self.pauses = []
        self._cached = {}

    def play(self, kind, steps, body):
        blocks, _ = super().play(kind, steps, body)
        thread = "main" if kind == "compact" else kind
        usage = self._usage(thread, body, blocks)
        if kind == "compact":
            usage = replace(usage, output=1_900)
        time.sleep(SETTLE_SECONDS)
        self.pause(2.5 + usage.output / 45)
        return blocks, usage

    def pause(self, seconds):
        self.pauses.append((time.time(), seconds))

    def _usage(self, thread, body, blocks):
        fixed = _tokens([body.get("system"), body.get("tools")])
        prompt, before = fixed + _tokens(body["messages"]), self._cached.get(thread, 0)
        cached = before if before <= prompt else fixed
        self._cached[thread] = prompt
        return Tokens(4, 110 + 3 * _tokens(blocks), cached, prompt - cached)

    def stretched(self, at):
        return at + sum(seconds for since, seconds in self.pauses if since < at)


def _tokens(value):
    return round(len(json.dumps(value)) / BYTES_PER_TOKEN)


def prepare(home):
    for name, text in story.files().items():
        (home.project / name).parent.mkdir(parents=True, exist_ok=True)
        (home.project / name).write_text(text)
    (home.path / ".gitconfig").write_text("[user]\nname = Sample\nemail = sample@example.com\n")
    start = "git init -q -b main && git add . && git commit -qm 'Open the shop'"
    subprocess.run(start, shell=True, cwd=home.project, env=home.env, check=True)
    home.run("install")
    home.run("daemon", "stop")
    # With no daemon to launch, the payloads stay in the spool.
    script_files.install_recorder(home.paths, ["true"])


def work(home, pages):
    subagents = {story.BRIEF: story.subagent(home.project)}
    model = LifelikeModel(subagents=subagents, summary=story.SUMMARY)
    flag = "--session-id"
    for prompt, steps in story.prompts(home.project, pages.url).items():
        model.script = steps
        options = (flag, SESSION, "--autocompact", WINDOW_TOKENS)
        home.claude(model, prompt, *options, context_mode=True, pages=pages)
        model.pause(USER_SECONDS)
        flag = "--resume"
    return model


def hook_moments(home, allowed):
    for file in sorted(home.paths.spool.iterdir(), key=lambda file: file.stat().st_mtime):
        if data := file.read_bytes():
            yield {"at": file.stat().st_mtime, "hook": allowed.payload(json.loads(data))}


def log_moments(folder, allowed):
    for file in sorted(path for path in folder.rglob("*.json*") if path.is_file()):
        # For a line with no time of its own and none before it.
        at = file.stat().st_mtime
        for line in map(json.loads, file.read_bytes().splitlines()):
            if "timestamp" in line:
                at = datetime.fromisoformat(line["timestamp"]).timestamp()
            if kept := allowed.line(line):
                yield {"at": at, "log": str(file.relative_to(folder)), "line": kept}


def on_the_sample_clock(moments, model):
    start = model.stretched(min(moment["at"] for moment in moments))
    for moment in moments:
        at = moment["at"]
        if compaction := moment.get("line", {}).get("compactMetadata"):
            began = model.stretched(at - compaction["durationMs"] / 1000)
            compaction["durationMs"] = round((model.stretched(at) - began) * 1000)
        yield moment | {"at": round(model.stretched(at) - start, 3)}


def main():
    install_all()
    isolate()
    with Home() as home:
        home.project = home.path / "shop"
        pages = Pages(story.PAGES)
        prepare(home)
        model = work(home, pages)
        allowed = AllowList(story.own_texts(home.project, pages.url))
        [logs] = home.path.glob(".claude/projects/*")
        moments = [*hook_moments(home, allowed), *log_moments(logs, allowed)]
        lines = [json.dumps(m, separators=(",", ":")) for m in on_the_sample_clock(moments, model)]
        text = "\n".join(lines).replace(str(home.path), "/sample")
        SAMPLE_FILE.write_text(text.replace(pages.url, "https://docs.example.com") + "\n")
        print("As recorded, for comparing with `ctx-stats demo --all`:\n")
        print(home.run("show", "--all").stdout)


if __name__ == "__main__":
    main()
