"""A client is one folder and one registry row."""

import json
from pathlib import Path

import grimp
import msgspec
import pytest
from ctxstats.clients import registry
from ctxstats.clients.log_format import LogFormat
from ctxstats.events.collector import READER_VERSION
from ctxstats.events.log_entry import Envelope, LogEntry
from ctxstats.events.types import MAIN, Reply, SessionMetadata, Usage
from recording import ask, requests_by_session, totals

# Registering our hooks, and checking them.
MAY_IMPORT_CODEX = ("doctor", "hooks.install", "installer")
# The features that exist only for Claude Code: hooks, status line, settings, runtime and trials.
MAY_IMPORT_CLAUDE = (
    "guard",
    *("hooks", "installer", "doctor", "settings", "runtime", "bench"),
    *("cli.bench", "cli.plugins_measure", "queries.configuration", "cli.runtime"),
    *(
        "daemon.ingest.spool",
        "daemon.ingest.inventories",
        "daemon.ingest.discovery",
        "daemon.tailer",
    ),
    "daemon.listeners.status_file",
    *("cli.fix", "cli.savings", "replay", "views.scenario_text"),
)


class QuillState(msgspec.Struct):
    session: str = ""


class QuillReader:
    """Reads a made-up client's log: a header, and then a line for each turn."""

    def __init__(self, source, state):
        self.source, self.state = source, state

    def read(self, record, offset):
        line, collector = json.loads(record), self.source.collector
        if "quill" in line:
            self.state.session = line["quill"]
            log = str(self.source.path)
            about = SessionMetadata(
                id="header", client="quill", cwd=line["cwd"], log=log, reader=READER_VERSION
            )
            collector.add(self.state.session, about)
            return
        envelope = Envelope(at=line["at"], position=offset, agent=MAIN, line="", origin="")
        entry = LogEntry(collector, self.state.session, str(offset), "", envelope)
        entry.add_prompt(line["asked"], tokens=5)
        usage = Usage(input=line["tokens"], output=1)
        entry.add(Reply(id=entry.id, request=entry.id, usage=usage, **envelope))


FORMATS = [LogFormat("quill", lambda record: "quill" in record, QuillState, QuillReader)]
QUILL = registry.Client(
    id="quill",
    name="Quill",
    log_description="Quill journals",
    log_folders=lambda: [Path.home() / ".quill"],
    formats=f"{__name__}:FORMATS",
    log_suffixes=(".journal",),
    resume_command="quill open",
)


@pytest.fixture
def journal(quick, monkeypatch):
    monkeypatch.setitem(registry.CLIENTS, QUILL.id, QUILL)
    file = quick.path / ".quill/2026/first.journal"
    file.parent.mkdir(parents=True)
    append(file, quill="q-1", cwd=str(quick.project))
    append(file, at=1_780_000_000, asked="Polish the marzipan", tokens=100)
    return file


def append(file, **fields):
    with file.open("a") as log:
        print(json.dumps(fields), file=log)


def test_a_third_client_is_discovered_imported_listed_and_resumed(quick, journal):
    assert quick.json("import")["new_sessions"] == 1
    [session] = ask(quick, "sessions")["sessions"]
    assert (session["id"], session["client"]) == ("q-1", "quill")
    assert session["title"] == "Polish the marzipan"
    [hit] = ask(quick, "search", "marzipan")["hits"]
    assert hit["resume"] == f"cd {quick.project} && quill open q-1"


def test_its_reader_goes_on_from_its_stored_state(quick, journal):
    quick.run("import")
    append(journal, at=1_780_000_060, asked="And the nougat", tokens=20)
    assert requests_by_session(quick) == {"q-1": 2}
    assert totals(quick, "input") == 120


def test_a_file_that_no_client_knows_is_refused_with_every_clients_name(quick, journal):
    journal.write_text('{"other": 1}\n')
    refusal = quick.run("import", journal, check=False).stderr
    assert all(client.name in refusal for client in registry.CLIENTS.values())


@pytest.mark.parametrize(
    ("folder", "allowed"), [("claude", MAY_IMPORT_CLAUDE), ("codex", MAY_IMPORT_CODEX)]
)
def test_only_the_registry_and_its_own_features_import_a_clients_folder(folder, allowed):
    graph = grimp.build_graph("ctxstats", cache_dir=None)
    imports = graph.find_matching_direct_imports(f"ctxstats.** -> ctxstats.clients.{folder}.**")
    importers = {each["importer"].removeprefix("ctxstats.") + "." for each in imports}
    assert "clients.registry." in importers
    prefixes = tuple(f"{name}." for name in ("clients.registry", f"clients.{folder}", *allowed))
    assert [name for name in importers if not name.startswith(prefixes)] == []
