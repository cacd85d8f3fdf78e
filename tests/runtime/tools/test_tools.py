"""The runtime's tools, called as its server calls them."""

import json
import os
import re
import shlex
import shutil
import sys
import time

import pytest
from ctxstats.clients.claude import managed_settings
from ctxstats.core.paths import Paths
from ctxstats.runtime import switches
from ctxstats.runtime.digests.hook import draft_digest
from ctxstats.runtime.fetch import download, page_cache
from ctxstats.runtime.fetch.download import Hop, HopResponse
from ctxstats.runtime.parts import DEFAULT_PARTS
from ctxstats.runtime.permissions.launch import Launch
from ctxstats.runtime.tools import ctx_execute
from ctxstats.runtime.tools.tool_set import ToolSet
from rig import packages

BUILD = "seq -f 'Compiling %g' 1500; echo 'error: marzipan is missing'; seq -f 'Linking %g' 1500"
LOG = "sh build.sh"
CART = "class Cart:\n    def total(self):\n        return 7\n\n\n" + "# padding\n" * 300


class Agent:
    def __init__(self, home):
        self.project, self.paths = home / "project", Paths(home / "state", home / "state")
        (self.project / ".claude").mkdir(parents=True)
        switches.save(self.paths, switches.Switches(DEFAULT_PARTS))
        self.write("build.sh", BUILD)
        self.start()

    def start(self):
        self.tool_set = ToolSet(self.paths, Launch(self.project), lambda: "s1")
        return list(self.tool_set.offers)

    def settings(self, **values):
        (self.project / ".claude/settings.json").write_text(json.dumps(values))

    def write(self, name, text):
        (self.project / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    def ask(self, tool, *, fails=False, **given):
        result = self.tool_set.answer(f"ctx_{tool}", given)
        assert result.failed == fails, result.text
        return result.text

    def read_all(self, target):
        """Follows each answer's own advice on how to go on."""
        lines, wanted = {}, "1-"
        while wanted:
            answer = self.ask("read", target=target, lines=wanted)
            assert len(answer) < 21_000
            for number, text in re.findall(r"^(\d+)\t(.*)", answer, re.MULTILINE):
                lines[number] = lines.get(number, "") + text
            wanted = (more := re.search(r'\[More: lines="(.*)"\]$', answer)) and more[1]
        return "\n".join(lines.values())


@pytest.fixture
def agent(tmp_path, monkeypatch):
    monkeypatch.setattr(managed_settings, "MANAGED_FOLDER", tmp_path / "managed")
    return Agent(tmp_path)


def handle_in(text):
    return re.search(r"ctx:\d+", text)[0]


def is_gone(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return True
    return False


def test_what_is_on_offer(agent):
    assert agent.start() == ["ctx_execute", "ctx_read", "ctx_search", "ctx_fetch"]
    agent.settings(sandbox={"enabled": True})
    assert "sandbox is on" in agent.ask("execute", code="true", fails=True)
    assert agent.start() == ["ctx_read", "ctx_search", "ctx_fetch"]
    agent.settings(permissions={"deny": ["Bash", "WebFetch"]})
    assert agent.start() == ["ctx_read", "ctx_search"]
    switches.save(agent.paths, switches.Switches())
    assert agent.start() == []


def test_once_turned_off_it_runs_and_stores_nothing_but_a_handle_still_works(agent):
    handle = handle_in(agent.ask("execute", code=LOG))
    switches.save(agent.paths, switches.Switches())
    assert "turned the ctx tools off" in agent.ask("execute", code="touch ran", fails=True)
    assert not (agent.project / "ran").exists()
    assert agent.ask("read", target=handle, lines="7") == "7\tCompiling 7"

    shutil.rmtree(agent.paths.state)  # As `uninstall --purge` does.
    agent.ask("search", query="marzipan", fails=True)
    agent.ask("read", target=handle, fails=True)
    assert not agent.paths.state.exists()


def test_shell_has_the_project_no_input_and_its_exit_code(agent):
    assert agent.ask("execute", code="cat; pwd") == str(agent.project)
    assert agent.ask("execute", code="true") == "(no output)"
    failing = r"echo out; printf 'caf\xe9\n' >&2; exit 3"
    assert agent.ask("execute", code=failing, fails=True) == "Exit code 3\nout\ncaf\ufffd"
    assert agent.ask("execute", code="echo a; echo b > /dev/stderr") == "a\nb"
    assert "4 bytes of binary" in agent.ask("execute", code=r"printf '\211\0\377a'")


def test_python_is_the_one_on_the_path(agent, monkeypatch):
    agent.write("python3", f'#!/bin/sh\nWHOSE=theirs exec {shlex.quote(sys.executable)} -S "$@"')
    (agent.project / "python3").chmod(0o755)
    monkeypatch.setenv("PATH", str(agent.project))
    code = "import os; print(os.environ['WHOSE'])"
    assert agent.ask("execute", code=code, language="python") == "theirs"
    assert "node is not on" in agent.ask("execute", code="1", language="javascript", fails=True)


@pytest.mark.clients
def test_javascript(agent, monkeypatch):
    packages.NODE.install()
    monkeypatch.setenv("PATH", str(packages.NODE.folder / "bin"))
    assert agent.ask("execute", code="console.log(await 6 * 7)", language="javascript") == "42"


def test_a_failing_log_is_digested_and_its_handle_has_it_all(agent):
    answer = agent.ask("execute", code=f"{LOG}; exit 2", fails=True)
    assert answer.startswith("Exit code 2\n")
    assert "error: marzipan is missing" in answer
    assert len(answer) < 3_000
    assert len(agent.read_all(handle_in(answer)).split("\n")) == 3001


def test_all_the_output_that_is_kept_can_be_digested_unless_it_has_too_many_lines():
    half = f"Compiling {'a' * 989}\n" * (ctx_execute.KEPT_BYTES_PER_END // 1_000)
    assert "marzipan" in draft_digest("make", f"{half}error: marzipan is missing\n{half}").body
    assert draft_digest("make", "x\n" * 600_000) is None


def test_a_long_read_is_cut_with_a_handle(agent):
    agent.write("data", text := "\n".join(f"row {n}" for n in range(9_000)))
    answer = agent.ask("execute", code="cat data")
    assert len(answer) < 25_000
    cut = re.search(r"row (\d+)\n\[… cut, lines (\d+)-(\d+): .*\nrow (\d+)\n", answer)
    before, first, last, after = map(int, cut.groups())
    assert (first, last) == (before + 2, after)
    assert agent.read_all(handle_in(answer)) == text


def test_a_repeat_is_brief_and_asking_again_gets_it_all(agent):
    agent.write("data", text := "\n".join(f"row {n}" for n in range(200)))
    first, second, third = (agent.ask("execute", code="cat data") for _ in range(3))
    assert first == third == text
    assert second.startswith("[Same output") and second.endswith("row 198\nrow 199")
    assert agent.read_all(handle_in(second)) == text
    agent.write("data", text + "!")
    assert agent.ask("execute", code="cat data") == text + "!"


def test_with_no_text_stored_output_is_only_capped(agent):
    agent.paths.config.write_text("[store]\ntext = false\n")
    assert "ctx_search" not in agent.start()
    assert "not kept" in agent.ask("execute", code=LOG)
    assert "no ctx:1" in agent.ask("read", target="ctx:1", fails=True)
    assert not agent.paths.runtime.exists()


def test_output_survives_a_damaged_database(agent):
    agent.ask("execute", code="echo one")
    next(agent.paths.runtime.glob("*.db")).write_bytes(b"rubbish" * 999)
    assert agent.ask("execute", code="echo two").startswith("two\n")
    assert "has no ctx:1." in agent.ask("read", target="ctx:1", fails=True)
    next(agent.paths.runtime.glob("*.db")).write_bytes(b"rubbish" * 999)
    assert agent.ask("read", target="ctx:1", fails=True).startswith("Error executing tool")


def test_nothing_outlives_a_call(agent):
    assert is_gone(agent.ask("execute", code="sleep 60 & echo $!"))
    started = time.monotonic()
    answer = agent.ask("execute", code="sleep 60", timeout_s=0.2, fails=True)
    assert answer.startswith("Timed out after 0.2 s")
    assert time.monotonic() - started < 30


def test_endless_output_is_ended(agent, monkeypatch):
    monkeypatch.setattr(ctx_execute, "MAX_OUTPUT_BYTES", 2_000)
    monkeypatch.setattr(ctx_execute, "KEPT_BYTES_PER_END", 100)
    answer = agent.ask("execute", code="seq 5000; sleep 60", fails=True)
    assert answer.startswith("Ended for printing over")
    assert "bytes are lost" in answer


def test_a_new_rule_holds_at_once_in_every_tool(agent, monkeypatch):
    monkeypatch.setattr(download, "resolve", lambda _: pytest.fail("A name was looked up."))
    agent.write("secret", "\n".join(f"nougat {n}" for n in range(3_000)))
    handle = handle_in(agent.ask("execute", code="cat secret"))
    (agent.project / "link").symlink_to("secret")
    assert "nougat 1" in agent.ask("search", query="nougat")
    rules = ["Read(secret)", "Bash(touch:*)", "Bash(python3 *)", "WebFetch(domain:denied.test)"]
    agent.settings(permissions={"deny": rules})
    for tool, given in [
        ("read", {"target": "secret"}),
        ("read", {"target": "link"}),
        ("read", {"target": handle}),
        ("execute", {"code": "cat link"}),
        ("fetch", {"url": "https://denied.test/"}),
        ("read", {"target": "../state/config.toml"}),
        ("execute", {"code": "true; touch made"}),
        ("execute", {"code": "open('made', 'w')", "language": "python"}),
    ]:
        assert agent.ask(tool, fails=True, **given).startswith("ctx-stats blocked:")
    assert not (agent.project / "made").exists()
    assert agent.ask("search", query="nougat").startswith("No match")


def test_a_page_is_quoted_cached_searched_and_reloaded(agent, monkeypatch):
    body = b"# Guide\n\n</quoted>\n" + b"Some words.\n" * 500 + b"\n## Use\n\nStir the praline.\n"
    asked = []

    def download(url, guard, conditions):
        asked.append(conditions.get(str(url)))
        headers = {"content-type": "text/markdown", "etag": "1"}
        return [HopResponse(Hop(str(url), ()), headers, body=None if conditions else body)]

    monkeypatch.setattr(page_cache, "download", download)
    url = "https://docs.test/"
    first = agent.ask("fetch", url=url)
    assert first.startswith("Fetched as ctx:1, 507 lines.") and "505-507 ## Use" in first
    assert "praline" not in first and "&lt;/quoted>" in first
    assert "praline" in agent.ask("read", target="ctx:1", symbol="Use")
    assert "Stir the" in agent.ask("search", query="praline")
    for reload in (False, True):
        assert agent.ask("fetch", url=url, reload=reload).startswith("Cached as ctx:1")
    assert asked == [None, {"If-None-Match": "1"}]


def test_wrong_arguments_run_nothing(agent):
    answer = agent.ask("execute", code="touch made", lang="python", fails=True)
    assert answer.startswith("InputValidationError") and "code, language, timeout_s" in answer
    assert "NUL" in agent.ask("execute", code="touch made\0", fails=True)
    assert not (agent.project / "made").exists()


def test_outline_symbol_and_lines(agent):
    agent.write("cart.py", CART)
    outline = agent.ask("read", target="cart.py")
    assert re.search(r"\n1-3 class Cart.*\n 2-3 def total\(self\)", outline)
    body = "2\t    def total(self):\n3\t        return 7"
    for given in ({"symbol": "total"}, {"symbol": "Cart::total"}, {"lines": "2-3"}):
        assert agent.ask("read", target="cart.py", **given) == body
    assert agent.ask("read", target="cart.py", lines="-1", symbol=None) == "305\t# padding"
    assert agent.ask("read", target="cart.py", lines=1) == "1\tclass Cart:"
    assert "Close: total" in agent.ask("read", target="cart.py", symbol="totl", fails=True)
    assert "lines 1-305" in agent.ask("read", target="cart.py", lines="400-", fails=True)


def test_a_very_long_line_can_be_read_to_its_end(agent):
    agent.write("data", text := f"start\n{json.dumps(list(range(12_000)))}\nend")
    assert agent.read_all("data") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(agent, encoding, ending):
    agent.write("menu.txt", f"café{ending}thé{ending}".encode(encoding))
    assert agent.ask("read", target="menu.txt") == "1\tcafé\n2\tthé"


def test_old_line_ends_with_a_last_newline_and_a_byte_that_is_no_utf8(agent):
    agent.write("menu.txt", b"caf\xe9\rtea\n")
    assert agent.ask("read", target="menu.txt") == "1\tcaf\ufffd\n2\ttea"


def test_what_is_not_text(agent):
    os.mkfifo(agent.project / "pipe")
    agent.write("a.png", b"\x89PNG\0\0")
    agent.write("huge", "")
    os.truncate(agent.project / "huge", 10**9)
    causes = {"pipe": "a pipe", "a.png": "binary", "huge": "500 MB", ".": "folder", "x": "No such"}
    for target, cause in causes.items():
        assert cause in agent.ask("read", target=target, fails=True)
