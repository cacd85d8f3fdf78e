"""The share of all tool-output tokens that digests would remove from a folder of logs.

Give the folder as an argument, or to run.py in CTX_PERF_LOGS. It reads both clients' logs.
"""

import argparse
import os
import tempfile
from collections import Counter
from pathlib import Path

from ctxstats.clients.format_detection import recognise
from ctxstats.clients.log_format import LogSource
from ctxstats.core.config import Config
from ctxstats.events.collector import Collector, Rules, TextKind, text_key
from ctxstats.events.jsonl import read_lines
from ctxstats.events.measures import estimate_tokens
from ctxstats.events.profile import Profiles
from ctxstats.events.types import Outcome, ToolResult, ToolUse
from ctxstats.runtime.digests.hook import digest_output
from ctxstats.runtime.storage.database import open_database


class _WholeTexts(Collector):
    """Collects whole texts, where the recorder would keep only excerpts."""

    def __init__(self, rules):
        super().__init__(rules)
        self.whole = {}

    def keep(self, session, kind, name, at, text):
        self.whole[text_key(kind, name)] = text


def measure(_wheel):
    """Print the shares. There is no target, so no figure is yielded."""
    if folder := os.environ.get("CTX_PERF_LOGS"):
        _report(Path(folder))
    else:
        print("  skipped: set CTX_PERF_LOGS to a folder of logs")
    return ()


def results(folder):
    """Yield each call's output once, with its command and text if it is a shell call."""
    rules, seen = Rules(Profiles.load(), Config()), set()
    for file in sorted(folder.rglob("*.jsonl")):
        data, collector = file.read_bytes(), _WholeTexts(rules)
        if reading := recognise(data.splitlines(keepends=True), rules):
            read_lines(reading.reader(LogSource(file, 0, collector)), collector, data)
        events = [event for _, event in collector.events]
        shell = {e.id for e in events if isinstance(e, ToolUse) and e.input.command}
        for call, output in {e.id: e.output for e in events if isinstance(e, ToolResult)}.items():
            command, text = (
                collector.whole.get(text_key(kind, call), "") if call in shell else ""
                for kind in (TextKind.COMMAND, TextKind.RESULT)
            )
            if (call, output.tokens) not in seen:
                seen.add((call, output.tokens))
                yield output, command, text


def _report(folder):
    tokens, calls, removed, digests = Counter(), Counter(), Counter(), Counter()
    with tempfile.TemporaryDirectory() as scratch, open_database(Path(scratch, "runtime.db")) as db:
        for output, command, text in results(folder):
            kind = (
                "other" if not command else "exit 0" if output.outcome is Outcome.OK else "failing"
            )
            sent = digest_output(db, "s", command, text, 0)
            tokens[kind] += output.tokens
            calls[kind] += 1
            removed[kind] += estimate_tokens(text) - estimate_tokens(sent)
            digests[kind] += sent != text
    if not (total := tokens.total()):
        print(f"  skipped: no tool output in {folder}")
        return
    print(f"  {total:,} estimated tokens in {calls.total():,} tool results")
    for kind in ("exit 0", "failing"):
        print(
            f"  shell, {kind}: {tokens[kind] / total:.1%} of them; {digests[kind]} of "
            f"{calls[kind]:,} results digested, which removes {removed[kind] / total:.2%} of all"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    _report(parser.parse_args().folder)
