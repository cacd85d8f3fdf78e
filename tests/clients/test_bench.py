"""`bench run` with the real clients. The model is scripted: this tests the runner, not a plugin."""

import json
import os
import signal
from itertools import count
from types import SimpleNamespace

import pytest
from benching import MODELS, THEIRS, furnish, write
from recording import eventually
from repository import Repository
from rig import CodexModel, Home, Model, Tokens, say, shell, step, tool

pytestmark = pytest.mark.clients

ARMS = {"saver": "SPEND-LESS", "quitter": "DO-NOTHING", "twin": None}
RUNS = 3 * (len(ARMS) + 1)
KILLED_IN = 6
"""Which run. Its shell is then at work, and one of its requests is paid for."""


class Worker:
    """Plays every run, by the guidance that it is given. The noise is a few percent."""

    def __init__(self, model, call, home):
        self.model, self.call, self.home = model, call, home
        self.runs, self.requests = 0, count()
        model.script = [self] * (3 * RUNS)

    def __call__(self, body):
        text = json.dumps(body)
        size = 10_000 if "SPEND-LESS" in text else 20_000
        usage = Tokens(input=size + 150 * (next(self.requests) * 7 % 5), output=100)
        if '"tool_result"' in text or '"function_call_output"' in text:
            return step(say("Fixed."), usage=usage)
        self.runs += 1
        if self.runs == KILLED_IN:
            command = (
                f"echo $$ > {self.home.path}/shell.pid; kill -9 $(cat ~/runner.pid); sleep 600"
            )
        elif "DO-NOTHING" in text:
            return step(say("Fixed."), usage=Tokens(input=1_000, output=10))
        else:
            command = "echo 42 > total.txt"
        return step(self.call(command), usage=usage)


def suite(agent):
    task = {"id": "fix-total", "prompt": "Fix the total.", "gate": "grep -x 42 total.txt"}
    arms = [{"name": name} | ({"guidance": g} if g else {}) for name, g in ARMS.items()]
    return {"repo": "project", "agent": agent, "model": MODELS[agent], "task": [task], "arm": arms}


def is_gone(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False


@pytest.fixture(scope="module", params=["claude", "codex"])
def bench(request, tmp_path_factory):
    """A benchmark that is killed halfway, and then started again."""
    is_claude = request.param == "claude"
    model = Model() if is_claude else CodexModel()
    with Home(tmp_path_factory.mktemp("home")) as home:
        worker = Worker(model, (lambda c: tool("Bash", command=c)) if is_claude else shell, home)
        furnish(home, model)
        repository = Repository(home.project).commit("total.txt")
        out, file = home.path / "results", write(home, "suite.toml", suite(request.param))
        command = ["sh", "-c", 'echo $$ > ~/runner.pid; exec "$@"', "sh", home.command]
        command += ["bench", "run", file, "--out", out]
        killed = home.with_model(model, *command, check=False, timeout=300)
        assert killed.returncode == -signal.SIGKILL, killed.stderr
        kept = {file: file.read_bytes() for file in out.glob("run-*/**/run.json")}
        agent_ended = eventually(lambda: is_gone(int((home.path / "shell.pid").read_text())))
        home.with_model(model, *command, timeout=300)
        aggregate = json.loads((out / "aggregate.json").read_text())
        yield SimpleNamespace(
            home=home,
            worker=worker,
            repository=repository,
            kept=kept,
            agent_ended=agent_ended,
            aggregate=aggregate,
            **aggregate["arms"],
        )


def test_a_true_saving_is_found(bench):
    assert (bench.saver["verdict"], bench.saver["counted_pairs"]) == ("improved", 3)
    assert bench.saver["effect"]["change"] == pytest.approx(-0.48, abs=0.03)


def test_a_cheap_arm_that_fails_the_gate_is_not_credited(bench):
    assert (bench.quitter["passed"], bench.quitter["baseline_passed"]) == (0, 3)
    assert (bench.quitter["verdict"], bench.quitter["counted_pairs"]) == ("regressed", 0)


def test_identical_arms_are_not_credited(bench):
    assert bench.twin["counted_pairs"] == 3
    assert bench.twin["verdict"] in ("neutral", "inconclusive")


def test_a_killed_benchmark_stops_its_agent_and_resumes(bench):
    assert bench.agent_ended
    assert len(bench.kept) == KILLED_IN - 1
    assert all(file.read_bytes() == content for file, content in bench.kept.items())
    assert (bench.aggregate["complete"], bench.worker.runs) == (True, RUNS + 1)


def test_nothing_of_the_users_is_used_or_changed(bench):
    assert THEIRS not in json.dumps(bench.worker.model.bodies())
    assert bench.repository.git("status", "--porcelain") == ""
    assert len(bench.repository.git("worktree", "list").splitlines()) == 1
    assert list(bench.home.path.glob("tmp/ctx-stats-*")) == []
    assert not bench.home.paths.database.exists()
