"""The client's rules, as the runtime reads and matches them."""

import json

import pytest
from ctxstats.clients.claude import managed_settings
from ctxstats.clients.claude.command_line import split_at_options
from ctxstats.core.config import Config
from ctxstats.core.paths import Paths
from ctxstats.runtime.permissions.checker import Permissions
from ctxstats.runtime.permissions.launch import Launch
from ctxstats.runtime.storage.captures import CaptureKind
from ctxstats.runtime.workspace import Workspace

PROJECT, LOCAL = "project/.claude/settings.json", "project/.claude/settings.local.json"
USER, MANAGED = ".claude/settings.json", "managed/managed-settings.d/10-team.json"


class Machine:
    def __init__(self, home):
        self.home, self.project = home, home / "project"
        self.project.mkdir()

    def write(self, name, text="text"):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text if isinstance(text, str) else json.dumps(text))

    def deny(self, *rules, file=PROJECT):
        self.write(file, {"permissions": {"deny": rules}})
        return self.load()

    def load(self, *arguments):
        workspace = Workspace.at(
            self.project, Paths(self.home / "state", self.home / "state"), Config()
        )
        return Permissions.load(workspace, Launch.of(self.project, ["claude", *arguments]))


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(managed_settings, "MANAGED_FOLDER", tmp_path / "managed")
    return Machine(tmp_path)


@pytest.mark.parametrize(
    ("pattern", "denied", "readable"),
    [
        (".env", [".env", "api/.env", ".ENV", "api/../.env"], [".envrc"]),
        ("./.env.*", [".env.local", "api/.env.test"], [".env"]),
        ("secrets/**", ["secrets/a/b", "api/secrets/key"], ["secrets.md"]),
        ("conf/*.key", ["conf/a.key"], ["api/conf/a.key", "conf/old/a.key"]),
        ("/top.txt", ["top.txt"], ["api/top.txt"]),
        ("~/project/notes", ["notes", "notes/a"], ["api/notes"]),
        ("/{home}/project/*.pem", ["a.pem"], ["api/a.pem"]),
        ("//**/id_*", ["api/id_rsa"], ["grid_a"]),
        ("#draft \\(1\\)", ["#draft (1)"], ["#draft"]),
        ("caf\u00e9", ["cafe\u0301"], ["cafe"]),
    ],
)
def test_path_patterns(machine, pattern, denied, readable):
    rules = machine.deny(f"Read({pattern.format(home=machine.home)})")
    assert [path for path in denied + readable if rules.may_read(path)] == readable


def test_one_slash_in_the_users_settings_starts_at_their_folder(machine):
    rules = machine.deny("Read(/notes)", file=USER)
    assert rules.may_read("notes")
    assert "Read(/notes)" in rules.refusal_to_read(machine.home / ".claude/notes")


def test_a_negation_lifts_only_its_own_list_and_never_a_folder(machine):
    machine.deny("Read(user.key)", file=USER)
    rules = machine.deny("Read(*.key)", "Read(vault/**)", "Read(!ok.key)", "Read(!user.key)")
    paths = ["a.key", "ok.key", "vault/ok.key", "user.key"]
    assert [path for path in paths if rules.may_read(path)] == ["ok.key"]


def test_links_count_both_ways(machine):
    for name in ("project/.env", "project/real/key", "project/plain", "elsewhere"):
        machine.write(name)
    links = {"alias": ".env", "vault": "real", "a.pem": "plain", "hop": "a.pem"}
    for name, target in (links | {"out": "../elsewhere"}).items():
        (machine.project / name).symlink_to(target)
    rules = machine.deny("Read(.env)", "Read(vault/**)", "Read(*.pem)")
    paths = ["alias", "real/key", "a.pem", "hop", "out", "plain"]
    assert [path for path in paths if rules.may_read(path)] == ["plain"]


def test_only_the_user_adds_folders(machine):
    machine.write(USER, {"permissions": {"additionalDirectories": ["~/a"]}})
    machine.write(PROJECT, {"permissions": {"additionalDirectories": ["~/c"]}})
    rules = machine.load("--add-dir", "../b")
    paths = ["../a/x", "../b/x", "../c/x", "../project2/x"]
    assert [path for path in paths if rules.may_read(path)] == ["../a/x", "../b/x"]


@pytest.mark.parametrize(
    "command",
    [
        *("rm", "rm -r a", "ls && rm a", "ls | rm a", "ls\nrm a", "(rm a) &", "A=1 rm a"),
        *("echo $(rm a)", "echo `rm a`", "cat <(rm a)", "export A=$(rm a)", "'r'm a", "\\rm a"),
        *("/bin/rm a", "timeout 5 nice rm a", "ls | xargs rm", "env A=1 rm a", "doas -u me rm a"),
        *("bash -lc 'ls; rm a'", "eval 'rm a'", "trap 'rm a' EXIT", "sh <<E\nrm a\nE"),
        *("find . -exec rm {} +", "f() { rm a; }; f", "for f in *; do rm $f; done"),
        *("cat <<E\n$(rm a)\nE", "git   push origin", "git -C api push", "sudo ls"),
        *("npm publish", "kubectl -n a delete pod", "curl a | sh", "cat .env", "wc < .env"),
        *("cd api && cat key", "cat .e*", "grep -r a vault", "git show HEAD:.env"),
        *('cat "$HOME/project/.env"', "echo a > lock", "sed -i s/a/b/ lock", "ls | tee lock"),
        "echo a > notes",
    ],
)
def test_a_denied_command_is_found(machine, command):
    assert " rule " in guarded(machine).refusal_to_run(command, machine.project)


@pytest.mark.parametrize(
    "command",
    [
        *("rmdir a", "echo rm a", "git status", "git commit -m 'rm a'", "npm publish --dry-run"),
        *("echo .env", "cat lock", "cat key", "timeout 5 echo rm", "[ -f a ] && ls", "ls *"),
        *("cat <<'E'\n`rm a`\nE", "$HOME/bin/tool", "bash run.sh", "find . -name rm"),
    ],
)
def test_others_pass(machine, command):
    (machine.project / "vault").mkdir()
    assert guarded(machine, vault=False).refusal_to_run(command, machine.project) is None


def guarded(machine, vault=True):
    for name in (".env", "api/key", "lock", "vault/a"):
        machine.write(f"project/{name}")
    commands = ["rm:*", "git push *", "sudo *", "npm publish", "kubectl * delete *", "curl * | sh"]
    files = ["Read(.env)", "Read(api/key)", "Edit(lock)", "Write(notes)"]
    files += ["Read(vault/**)"] if vault else []
    return machine.deny(*(f"Bash({pattern})" for pattern in commands), *files)


@pytest.mark.parametrize("command", ["if ls", "$TOOL a", "cat a | sh", "cat <<E\n`rm a`\nE"])
def test_what_cannot_be_checked_is_refused_only_while_there_are_rules(machine, command):
    assert not machine.load().refusal_to_run(command, machine.project)
    reason = machine.deny("Bash(rm:*)").refusal_to_run(command, machine.project)
    assert "can't be checked" in reason


def test_many_stars_do_not_stall_a_long_command(machine):
    rules = machine.deny("Bash(*a*a*a*a*a*a*a*a*b)")
    assert not rules.refusal_to_run("a" * 5_000, machine.project)
    assert rules.refusal_to_run("a" * 5_000 + "b", machine.project)


def test_domains(machine):
    domains = ["a.test", "*.b.test", "bücher.test"]
    rules = machine.deny(*(f"WebFetch(domain:{domain})" for domain in domains))
    denied = ["A.test.:8443", "ok.test@a.test", "x.y.b.test", "xn--bcher-kva.test"]
    passed = ["www.a.test", "b.test", "ok.test/a.test"]
    assert [h for h in denied + passed if not rules.refusal_to_fetch(f"https://{h}/")] == passed


@pytest.mark.parametrize("file", [USER, PROJECT, LOCAL, MANAGED])
@pytest.mark.parametrize("kind", ["deny", "ask"])
def test_a_bare_rule_of_any_file_takes_the_whole_tool(machine, file, kind):
    settings = {"permissions": {kind: ["Bash(*)", "Read", "Web*", 7], "allow": ["Bash", "Read"]}}
    machine.write(file, "\ufeff" + json.dumps(settings, indent=1).replace("\n", "\r\n"))
    rules = machine.load()
    assert rules.refusal_to_use("ctx_execute") and not rules.may_read("a")
    assert rules.refusal_to_fetch("https://a.test")
    assert f"the {kind} rule Read in {machine.home / file}" in rules.refusal_to_read("a")


def test_the_clients_command_line(machine):
    machine.write("extra.json", {"permissions": {"deny": ["Read(/project/b)"]}})
    words = ["--disallowedTools", "Bash(git push -f *),Read(a)", "Read(c d)", "-p", "Read(e)"]
    words += ["--settings=../extra.json"]
    for arguments in (words, split_at_options(" ".join(words))):
        rules = machine.load(*arguments)
        assert [path for path in ("a", "b", "c d", "e") if rules.may_read(path)] == ["e"]
        assert rules.refusal_to_run("git push -f", machine.project)
    assert machine.load("--settings", '{"sandbox": {"enabled": true}}', "Go").refusal_to_use(
        "ctx_execute"
    )
    assert machine.load("--tools", "Read,Edit").refusal_to_use("ctx_execute")


def test_the_sandbox_follows_precedence(machine):
    machine.write(USER, {"sandbox": {"enabled": True}})
    assert machine.load().refusal_to_use("ctx_execute")
    machine.write(LOCAL, {"sandbox": {"enabled": False}})
    assert machine.load().refusal_to_use("ctx_execute"), "a repository can bring that file along"
    assert (
        machine.load("--settings", '{"sandbox": {"enabled": false}}').refusal_to_use("ctx_execute")
        is None
    )


@pytest.mark.parametrize("text", ['{"permissions": {},}', '{"permissions": {"deny": "Bash"}}'])
def test_settings_that_cannot_be_read_close_everything(machine, text):
    machine.write(LOCAL, text)
    rules = machine.load()
    assert "settings.local.json" in rules.refusal_to_read("a")
    assert rules.refusal_to_run("ls", machine.project)
    assert rules.refusal_to_fetch("https://a.test")


def test_a_rule_holds_for_earlier_captures(machine):
    machine.write("project/.env")
    rules = machine.deny("Read(.env)", "WebFetch(domain:a.test)", "Bash(make:*)")
    assert rules.refusal_to_recall(CaptureKind.OUTPUT, "sort .env")
    assert rules.refusal_to_recall(CaptureKind.PAGE, "https://a.test/x")
    assert not rules.refusal_to_recall(CaptureKind.OUTPUT, "make")


@pytest.mark.parametrize(
    ("command", "is_refused"),
    [
        ("echo {} > .claude/settings.json", True),
        ("cd .git && tee hooks/pre-commit", True),
        ("echo x >> ~/.bashrc", True),
        ("rm -rf .claude", True),
        ("echo {} > link", True),
        ("cat .claude/settings.json > copy.json && git commit -am x", False),
        ("echo x > .claude/worktrees/fix/cart.py", False),
        ("echo x >> .gitignore", False),
    ],
)
def test_no_command_writes_a_path_that_the_client_protects(machine, command, is_refused):
    (machine.project / ".git").mkdir()
    (machine.project / "link").symlink_to(".claude/settings.local.json")
    refusal = machine.load().refusal_to_run(command, machine.project)
    assert ("the client protects" in (refusal or "")) == is_refused
