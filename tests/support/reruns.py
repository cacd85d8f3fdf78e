"""A prediction of `whatif`, beside the real Claude Code doing the same work with that setting."""

import json
import random
from typing import NamedTuple

from rig.scenarios import MeteredSession
from rig.script import step
from rig.texts import code, prose, records
from rig.true_costs import output_usd, true_costs

_SETTINGS = ".claude/settings.local.json"


class Rerun(NamedTuple):
    scenario: dict
    before_usd: float
    after_usd: float

    @property
    def error(self):
        return self.scenario["cost_usd"] / self.after_usd - 1

    @property
    def is_in_range(self):
        return self.scenario["low_usd"] <= self.after_usd <= self.scenario["high_usd"]


def _steps(session, seed, count, largest):
    draw = random.Random(seed)
    for number in range(count):
        text = draw.choice((prose, code, records))(draw.randint(200, largest), seed=seed + number)
        yield step(draw.choice((session.read, session.cat))(f"f{seed}-{number}.txt", text))


def long_work(session, seed, window):
    """Enough reading to fill a window of 200,000 tokens once."""
    summary = prose(3_000, seed=seed)
    session.ask("Read on", *_steps(session, seed, 90, 5_000), window=window, summary=summary)


def work_with_pauses(session, seed, window):
    """Two sessions, with pauses on each side of both lifetimes."""
    draw = random.Random(seed)
    for turn, minutes in enumerate(draw.sample([1, 3, 8, 20, 45, 90], 6)):
        session.id = None if turn == 3 else session.id
        session.ask(f"Part {turn}", *_steps(session, 10 * seed + turn, 3, 4_000), window=window)
        session.pause(60 * minutes)


def work_with_extras(session, seed, window):
    """Two sessions with a memory file, and with a skill and an agent that they never use."""
    session.write("CLAUDE.md", records(5_000, seed=seed))
    about = (
        f"---\nname: audit\ndescription: {' '.join(prose(350, seed=seed).split())}\n---\nDo it.\n"
    )
    session.write(".claude/skills/audit/SKILL.md", about)
    about = (
        f"---\nname: scout\ndescription: {' '.join(prose(2_000, seed=seed).split())}\n---\nGo.\n"
    )
    session.write(".claude/agents/scout.md", about)
    for turn in range(2):
        session.id = None
        session.ask(f"Part {turn}", *_steps(session, 10 * seed + turn, 8, 2_000), window=window)
        session.pause(1_200)


def rerun(new_home, work, options, *, model="claude-sonnet-4-5", seed=1, start=None):
    """Record the work with the settings `start`, ask `whatif`, and do it again with its setting."""

    def play(home, settings):
        session = MeteredSession(home, model)
        session.write(_SETTINGS, json.dumps(settings))
        # The rig always gives the window as a flag, which wins over the setting.
        work(session, seed, settings.get("autoCompactWindow", 200_000))
        parts = (part for each in true_costs(session.meter).values() for part in each.values())
        return sum(part.usd for part in parts) + output_usd(session.meter)

    with new_home() as home:
        before = play(home, start or {})
        home.run("import")
        [scenario] = home.json("whatif", *options.split())["scenarios"]
        setting = json.dumps(scenario["setting"])
        with new_home() as other:
            setting = json.loads(setting.replace(str(home.path), str(other.path)))
            return Rerun(scenario, before, play(other, (start or {}) | setting))
