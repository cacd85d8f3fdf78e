import codecs
import json

import pytest
from ctxstats.core.config import Config
from ctxstats.core.paths import Paths
from ctxstats.events.hook_messages import HookPoint, HookRequest, HookResponse
from ctxstats.runtime import routing, switches
from ctxstats.runtime.occasion import Occasion
from ctxstats.runtime.parts import DEFAULT_PARTS, Part
from ctxstats.runtime.permissions import Launch
from ctxstats.runtime.site import Site
from ctxstats.runtime.tools.toolbox import Toolbox

NO_FORCE = """
[rules.no-force]
action = "block"
command = ["git push --force", "git push -f"]
say = "Ask first."
"""
PNPM = '[rules.pnpm]\naction = "substitute"\ncommand = "npm"\nsay = "Use pnpm instead."\n'
STAY_INSIDE = '[rules.outside-writes]\naction = "block"\n'


class Desk:
    def __init__(self, folder):
        self.top = folder / "shop"
        self.top.mkdir()
        self.paths = Paths(folder / "state", folder)
        self.file = folder / "routing.toml"

    def rules(self, text):
        self.file.write_text(text)

    def ask(self, command="", *, writes="", session="s", agent="", now=0, **offer):
        question = HookRequest(
            moment=HookPoint.BEFORE_CALL,
            session=session,
            agent=agent,
            cwd=str(self.top),
            transcript="/srv/client/projects/shop/s.jsonl",
            command=command,
            writes=writes,
        )
        site = Site.at(self.top, self.paths, Config())
        offer = {"has_tools": True, "can_execute": True} | offer
        return routing.answer(Occasion(question, site, DEFAULT_PARTS, now, **offer))

    def denied(self, *commands):
        return [command for command in commands if self.ask(command).denial]

    def problems(self):
        return routing.problems(self.paths)


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def test_a_block_holds_wherever_the_program_stands(desk):
    desk.rules(NO_FORCE)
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
    assert desk.denied(*commands) == commands
    assert desk.ask("git push -f", others={"context-mode"}, has_tools=False) == HookResponse(
        denial="ctx-stats blocked: the user's rule `no-force` forbids this. Ask first."
    )


def test_text_that_only_mentions_a_command_passes(desk):
    desk.rules(NO_FORCE)
    assert not desk.denied(
        "echo 'git push -f'",
        'git commit -m "do not git push --force"',
        "cat > notes <<'EOF'\n$(git push -f)\ngit push -f\nEOF",
        "ls # git push -f",
        "git push --force-with-lease --follow-tags",
        "git push && rm -f x",
        "git add -f push",
        "echo 'git push -f",
    )


def test_a_pass_excuses_only_its_own_program_from_the_rules_below(desk):
    desk.rules('[rules.dry]\naction = "pass"\ncommand = "git push --dry-run"\n' + NO_FORCE)
    both = "git push -f --dry-run && git push -f"
    assert desk.denied("git push -f --dry-run", both) == [both]


def test_a_tip_comes_once_per_session_and_agent(desk):
    assert desk.ask("pytest | tail -3") == HookResponse()
    assert desk.ask("uv run pytest").context.startswith("ctx-stats tip: When a long build")
    assert desk.ask("cargo test") == HookResponse()
    assert desk.ask("pytest", agent="a1").context
    assert desk.ask("pytest", session="other").context


@pytest.mark.parametrize(
    "offer",
    [
        {"has_tools": False},
        {"can_execute": False},
        {"others": {"rtk"}},
        {"others": {"context-mode"}},
    ],
)
def test_no_redirect_to_a_missing_tool_or_beside_another_plugin(desk, offer):
    desk.rules('[rules.long-checks]\naction = "substitute"')
    assert desk.ask("pytest", **offer) == HookResponse()
    assert desk.ask("pytest").denial


def test_a_retry_goes_through_however_it_is_changed_and_however_late(desk):
    desk.rules(PNPM + PNPM.replace("rules.pnpm", "rules.also"))
    assert desk.ask("npm install").denial.startswith("ctx-stats redirected: Use pnpm instead.")
    assert desk.ask("cd web && npm i --silent", now=20) == HookResponse()
    assert desk.ask("npm ci", now=9000) == HookResponse()
    assert desk.ask("npm install", session="slow").denial
    assert desk.ask("npm install -s", session="slow", now=9000) == HookResponse()


def test_a_redirect_that_was_followed_comes_again_but_not_for_ever(desk):
    desk.rules(PNPM)
    denied = [bool(desk.ask(f"npm add p{n}", now=n * 1000).denial) for n in range(5)]
    assert denied == [True, True, True, False, False]


def test_writes_outside_the_project(desk):
    desk.rules(STAY_INSIDE)
    (desk.top / "out").symlink_to("/srv/data/sub")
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
    assert desk.denied(*outside) == outside
    assert not desk.denied(
        "echo x > a/../b 2>/dev/null",
        "cp /srv/x . 2>&1",
        "echo x > /tmp/scratch",
        "echo '> /srv/x'",
        "rm out",
        "rm -rf * ./build/*",
        'touch "$SOMEWHERE/x"',
    )
    files = {
        f"{desk.top}/new/a.py": False,
        f"{desk.top}/out/a.py": True,
        f"{desk.top}-2/a.py": True,
        "/srv/client/plans/p.md": False,
        "/srv/client/projects/shop/memory/MEMORY.md": False,
        "/srv/client/settings.json": True,
    }
    assert {path: bool(desk.ask(writes=path).denial) for path in files} == files


def test_paths_can_be_named_and_excused(desk):
    locks = '[rules.locks]\naction = "block"\nwrites = ["*.lock", "vendor"]\n'
    desk.rules(f'{STAY_INSIDE}unless = "/srv/notes"\n{locks}')
    commands = ["touch a/uv.lock", "rm vendor/x/y", "touch /srv/notes/a", "touch vendors"]
    assert desk.denied(*commands) == commands[:2]


def test_defaults_cost_no_turn_and_each_can_be_turned_off(desk):
    command = "pytest; curl -sL https://example.com/guide; touch /srv/x"
    answer = desk.ask(command)
    assert (answer.denial, answer.context.count("ctx-stats tip: ")) == ("", 3)
    names = ("long-checks", "web-pages", "outside-writes")
    desk.rules("".join(f'[rules.{name}]\naction = "off"\n' for name in names))
    assert desk.ask(command, session="new") == HookResponse()


def test_clues_spare_plain_calls():
    def asked(tool, **inputs):
        payload = json.dumps({"permission_mode": "default", "tool_name": tool, "input": inputs})
        return any(clue in payload for clue in routing.clues())

    assert not asked("Bash", command="git status")
    assert asked("Bash", command="rm /srv/x")
    assert asked("Write", file_path="/srv/x")


@pytest.mark.parametrize(
    "broken",
    [NO_FORCE.replace('"block"', '"block'), NO_FORCE.replace("command", "comand"), "\udcff"],
    ids=["syntax", "key", "encoding"],
)
def test_a_broken_file_keeps_its_last_good_blocks_and_says_so_once(desk, broken):
    desk.rules(NO_FORCE)
    assert desk.problems() == []
    desk.file.write_bytes(broken.encode(errors="surrogateescape"))
    assert desk.ask("git push -f").denial
    [problem] = desk.problems()
    assert problem.startswith(str(desk.file))
    assert problem.endswith("its sound rules and its last good version hold.")
    told = desk.ask("ls")
    assert "routing.toml has a fault" in told.context
    assert [report.note for report in told.reports] == [problem]
    assert desk.ask("ls") == HookResponse()
    desk.file.unlink()
    assert desk.ask("git push -f") == HookResponse()


def test_a_file_that_was_never_good_keeps_its_sound_rules(desk):
    desk.rules("[rules.typo]\naction = block\n" + NO_FORCE)
    assert desk.ask("git push -f").denial
    assert "line 2" in desk.problems()[0]


def test_a_block_needs_no_database_and_takes_a_file_from_windows(desk):
    desk.file.write_bytes(codecs.BOM_UTF16_LE + NO_FORCE.replace("\n", "\r\n").encode("utf-16-le"))
    desk.paths.state.write_text("not a folder")
    assert desk.ask("git push -f").denial


def test_a_rule_as_typed_or_pasted_holds_and_a_wrong_action_is_explained(desk):
    desk.rules(NO_FORCE.replace('"block"', '"Block"').replace("push -f", "push\xa0-f"))
    assert desk.ask("git push -f").denial
    desk.rules(NO_FORCE.replace('"block"', '"deny"'))
    assert "`action` must be one of off, pass, nudge, substitute, block" in desk.problems()[0]


def test_a_block_holds_in_our_own_shell_tool_while_routing_is_on(desk):
    def executed(parts):
        switches.save(desk.paths, switches.Switches(parts))
        toolbox = Toolbox(desk.paths, Launch(desk.top), lambda: "s")
        return toolbox.answer("ctx_execute", {"code": "touch uv.lock"}).text

    desk.rules('[rules.locks]\naction = "block"\nwrites = "*.lock"')
    assert executed(DEFAULT_PARTS) == "ctx-stats blocked: the user's rule `locks` forbids this."
    assert not (desk.top / "uv.lock").exists()
    executed(DEFAULT_PARTS - {Part.ROUTING})
    assert (desk.top / "uv.lock").exists()


def test_a_repository_sets_no_rules(desk):
    (desk.top / "routing.toml").write_text(NO_FORCE)
    assert desk.ask("git push -f") == HookResponse()
