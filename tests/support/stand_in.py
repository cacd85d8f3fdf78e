"""A small repository and its suite, and an agent that stands in for the client's process.

It leaves a transcript where the client would, so recording and pricing are the real ones. The
real clients are run by the tests under tests/clients.
"""

import json

from ctxstats.bench import agents
from ctxstats.bench.agents import Attempt
from repository import Repository
from story import Story

TASK = """
[[task]]
id = "fix"
prompt = "Fix the cart."
gate = "sh tests/check.sh"
"""
ARM = """
[[arm]]
name = "terse"
guidance = "Be terse."
"""


def shop(folder):
    repo = Repository(folder)
    (repo.path / "tests").mkdir()
    (repo.path / "tests/check.sh").write_text("cat cart.txt; grep -q fixed cart.txt\n")
    (repo.path / "cart.txt").write_text("broken\n")
    return repo.commit()


def write_suite(repo, top="repeats = 1", task=TASK, arm=ARM, model="claude-sonnet-4-5"):
    file = repo.path.parent / "suite.toml"
    file.write_text(f'repo = "{repo.path.name}"\nmodel = "{model}"\n{top}\n{task}{arm}')
    return file


def fix(job):
    (job.folder / "cart.txt").write_text("fixed\n")


class StandIn:
    """`work(job)` may return fields of the attempt. A baseline costs $0.30, and an arm $0.15."""

    def __init__(self, monkeypatch):
        self.jobs = []
        self.work = fix
        self.edit_story = lambda story: story
        self.version = "2.1.358"
        monkeypatch.setattr(agents, "run_agent", self._run)
        monkeypatch.setattr(agents, "client_version", lambda _: self.version)

    @property
    def arms(self):
        return [job.arm.name for job in self.jobs]

    def _run(self, job):
        self.jobs.append(job)
        job.paths.create()
        story = Story(live=False, cwd=job.folder)
        tokens = 100_000 if job.arm.name == "baseline" else 50_000
        self.edit_story(story.prompt(job.prompt)).reply(input=tokens, output=0)
        story.write(job.scratch / "claude")
        began = {"type": "system", "subtype": "init", "session_id": story.id}
        (job.scratch / f"attempt-{len(self.jobs):02}.jsonl").write_text(json.dumps(began) + "\n")
        return Attempt(**{"session_id": story.id, "exit_status": 0} | (self.work(job) or {}))
