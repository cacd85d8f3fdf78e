import codecs
import json

import pytest
from ctxstats.core.config import Config
from ctxstats.core.paths import Paths
from ctxstats.events.hook_messages import HookPoint, HookRequest, HookResponse
from ctxstats.runtime import switches
from ctxstats.runtime.hook_context import HookContext
from ctxstats.runtime.parts import DEFAULT_PARTS, Part
from ctxstats.runtime.permissions.launch import Launch
from ctxstats.runtime.routing import hook as routing
from ctxstats.runtime.routing import rule_book
from ctxstats.runtime.tools.tool_set import ToolSet
from ctxstats.runtime.workspace import Workspace

NO_FORCE = """
[rules.no-force]
action = "block"
command = ["git push --force", "git push -f"]
say = "Ask first."
"""
PNPM = '[rules.pnpm]\naction = "substitute"\ncommand = "npm"\nsay = "Use pnpm instead."\n'
STAY_INSIDE = '[rules.outside-writes]\naction = "block"\n'


class Router:
    def __init__(self, folder):
        self.top = folder / "shop"
        self.top.mkdir()
        self.paths = Paths(folder / "state", folder)
        self.file = folder / "routing.toml"

    def rules(self, text):
        self.file.write_text(text)

    def ask(self, command="", *, writes="", session="s", agent="", now=0, **offer):
        request = HookRequest(
            point=HookPoint.BEFORE_CALL,
            session=session,
            agent=agent,
            cwd=str(self.top),
            transcript="/srv/client/projects/shop/s.jsonl",
            command=command,
            writes=writes,
        )
        workspace = Workspace.at(self.top, self.paths, Config())
        offer = {"has_tools": True, "can_execute": True} | offer
        return routing.answer(HookContext(request, workspace, DEFAULT_PARTS, now, **offer))

    def denied(self, *commands):
        return [command for command in commands if self.ask(command).denial]

    def problems(self):
        return rule_book.problems(self.paths)


@pytest.fixture
def router(tmp_path):
    return Router(tmp_path)


def test_a_block_holds_wherever_the_program_stands(router):
    router.rules(NO_FORCE)
    commands = [
        "git push -f",
        "git push -f",
        "make && git -C sub push origin main --force | tail",
        "(cd sub; git push -uf)",
        'echo "$(git push -f)"',
        "X=`git push -f`",
        "sudo env A=1 timeout 5 /usr/bin/git push -f",
        "bash -lc 'true; git push -f'",
        "eval 'git push -f'",
        "sh <<EOF\ngit push -f\nEOF",
        "for r in a b; do git push -f $r; done",
        r"find . -name x -exec git push -f \;",
        r"find . -exec true \; -exec git push -f {} +",
        "g'it' push -f",
        "git push -f\nif (",
    ]
    assert router.denied(*commands) == commands
    assert router.ask(
        "git push -f", other_plugins={"context-mode"}, has_tools=False
    ) == HookResponse(
        denial="ctx-stats blocked: the user's rule `no-force` forbids this. Ask first."
    )


def test_text_that_only_mentions_a_command_passes(router):
    router.rules(NO_FORCE)
    assert not router.denied(
        "echo 'git push -f'",
        'git commit -m "do not git push --force"',
        "cat > notes <<'EOF'\n$(git push -f)\ngit push -f\nEOF",
        "ls # git push -f",
        "git push --force-with-lease --follow-tags",
        "git push && rm -f x",
        "git add -f push",
        "echo 'git push -f",
    )


def test_a_pass_excuses_only_its_own_program_from_the_rules_below(router):
    router.rules('[rules.dry]\naction = "pass"\ncommand = "git push --dry-run"\n' + NO_FORCE)
    both = "git push -f --dry-run && git push -f"
    assert router.denied("git push -f --dry-run", both) == [both]


def test_a_tip_comes_once_per_session_and_agent(router):
    assert router.ask("pytest | tail -3") == HookResponse()
    assert router.ask("uv run pytest").context.startswith("ctx-stats tip: When a long build")
    assert router.ask("cargo test") == HookResponse()
    assert router.ask("pytest", agent="a1").context
    assert router.ask("pytest", session="other").context


@pytest.mark.parametrize(
    "offer",
    [
        {"has_tools": False},
        {"can_execute": False},
        {"other_plugins": {"rtk"}},
        {"other_plugins": {"context-mode"}},
    ],
)
def test_no_redirect_to_a_missing_tool_or_beside_another_plugin(router, offer):
    router.rules('[rules.long-checks]\naction = "substitute"')
    assert router.ask("pytest", **offer) == HookResponse()
    assert router.ask("pytest").denial


def test_a_retry_goes_through_however_it_is_changed_and_however_late(router):
    router.rules(PNPM + PNPM.replace("rules.pnpm", "rules.also"))
    assert router.ask("npm install").denial.startswith("ctx-stats redirected: Use pnpm instead.")
    assert router.ask("cd web && npm i --silent", now=20) == HookResponse()
    assert router.ask("npm ci", now=9000) == HookResponse()
    assert router.ask("npm install", session="slow").denial
    assert router.ask("npm install -s", session="slow", now=9000) == HookResponse()


def test_a_redirect_that_was_followed_comes_again_but_not_for_ever(router):
    router.rules(PNPM)
    denied = [bool(router.ask(f"npm add p{n}", now=n * 1000).denial) for n in range(5)]
    assert denied == [True, True, True, False, False]


def test_writes_outside_the_project(router):
    router.rules(STAY_INSIDE)
    (router.top / "out").symlink_to("/srv/data/sub")
    outside = [
        "echo x > /srv/x",
        "echo x >> ~/.bashrc",
        'cp a "$HOME/a"',
        "echo x > ../beside",
        "cd /srv && touch x",
        "echo x | sudo tee out/x",
        "touch out/../x",
        "sed -i s/a/b/ /srv/x",
        "rm -rf /srv/*",
        "mv /srv/x .",
        "mkdir -p /srv/new",
        "{ echo x; } > /srv/x",
    ]
    assert router.denied(*outside) == outside
    assert not router.denied(
        "echo x > a/../b 2>/dev/null",
        "cp /srv/x . 2>&1",
        "echo x > /tmp/scratch",
        "echo '> /srv/x'",
        "rm out",
        "rm -rf * ./build/*",
        'touch "$SOMEWHERE/x"',
    )
    files = {
        f"{router.top}/new/a.py": False,
        f"{router.top}/out/a.py": True,
        f"{router.top}-2/a.py": True,
        "/srv/client/plans/p.md": False,
        "/srv/client/projects/shop/memory/MEMORY.md": False,
        "/srv/client/settings.json": True,
    }
    assert {path: bool(router.ask(writes=path).denial) for path in files} == files


def test_paths_can_be_named_and_excused(router):
    locks = '[rules.locks]\naction = "block"\nwrites = ["*.lock", "vendor"]\n'
    router.rules(f'{STAY_INSIDE}unless = "/srv/notes"\n{locks}')
    commands = ["touch a/uv.lock", "rm vendor/x/y", "touch /srv/notes/a", "touch vendors"]
    assert router.denied(*commands) == commands[:2]


def test_defaults_cost_no_turn_and_each_can_be_turned_off(router):
    command = "pytest; curl -sL https://example.com/guide; touch /srv/x"
    answer = router.ask(command)
    assert (answer.denial, answer.context.count("ctx-stats tip: ")) == ("", 3)
    names = ("long-checks", "web-pages", "outside-writes")
    router.rules("".join(f'[rules.{name}]\naction = "off"\n' for name in names))
    assert router.ask(command, session="new") == HookResponse()


def test_payload_keywords_spare_plain_calls():
    def asked(tool, **inputs):
        payload = json.dumps({"permission_mode": "default", "tool_name": tool, "input": inputs})
        return any(clue in payload for clue in routing.payload_keywords())

    assert not asked("Bash", command="git status")
    assert asked("Bash", command="rm /srv/x")
    assert asked("Write", file_path="/srv/x")


@pytest.mark.parametrize(
    "broken",
    [NO_FORCE.replace('"block"', '"block'), NO_FORCE.replace("command", "comand"), "\udcff"],
    ids=["syntax", "key", "encoding"],
)
def test_a_broken_file_keeps_its_last_good_blocks_and_says_so_once(router, broken):
    router.rules(NO_FORCE)
    assert router.problems() == []
    router.file.write_bytes(broken.encode(errors="surrogateescape"))
    assert router.ask("git push -f").denial
    [problem] = router.problems()
    assert problem.startswith(str(router.file))
    assert "routing.toml" in problem and "last good" in problem
    told = router.ask("ls")
    assert "routing.toml has a fault" in told.context
    assert [report.note for report in told.reports] == [problem]
    assert router.ask("ls") == HookResponse()
    router.file.unlink()
    assert router.ask("git push -f") == HookResponse()


def test_a_file_that_was_never_good_keeps_its_valid_rules(router):
    router.rules("[rules.typo]\naction = block\n" + NO_FORCE)
    assert router.ask("git push -f").denial
    assert "line 2" in router.problems()[0]


def test_a_block_needs_no_database_and_takes_a_file_from_windows(router):
    router.file.write_bytes(
        codecs.BOM_UTF16_LE + NO_FORCE.replace("\n", "\r\n").encode("utf-16-le")
    )
    router.paths.state.write_text("not a folder")
    assert router.ask("git push -f").denial


def test_a_rule_as_typed_or_pasted_holds_and_a_wrong_action_is_explained(router):
    router.rules(NO_FORCE.replace('"block"', '"Block"').replace("push -f", "push\xa0-f"))
    assert router.ask("git push -f").denial
    router.rules(NO_FORCE.replace('"block"', '"deny"'))
    assert all(
        word in router.problems()[0] for word in ("`action`", "nudge", "substitute", "block")
    )


def test_a_block_holds_in_our_own_shell_tool_while_routing_is_on(router):
    def executed(parts):
        switches.save(router.paths, switches.Switches(parts))
        tool_set = ToolSet(router.paths, Launch(router.top), lambda: "s")
        return tool_set.answer("ctx_execute", {"code": "touch uv.lock"}).text

    router.rules('[rules.locks]\naction = "block"\nwrites = "*.lock"')
    assert executed(DEFAULT_PARTS) == "ctx-stats blocked: the user's rule `locks` forbids this."
    assert not (router.top / "uv.lock").exists()
    executed(DEFAULT_PARTS - {Part.ROUTING})
    assert (router.top / "uv.lock").exists()


def test_a_repository_sets_no_rules(router):
    (router.top / "routing.toml").write_text(NO_FORCE)
    assert router.ask("git push -f") == HookResponse()
