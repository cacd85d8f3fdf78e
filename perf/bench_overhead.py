"""The runner's own time a run: `bench run` of a small suite, less its clients run bare.

The suite has 6 runs in a repository of 500 files, on a scripted model. The figure is the median of
3.
"""

from statistics import median

from benching import MODELS, furnish, write
from harness import Figure, interleaved, milliseconds
from repository import Repository
from rig import CodexModel, Model, say, shell, step, tool

ROUNDS, REPEATS, FILES = 3, 3, 500
RUNS = 2 * REPEATS
FIX = "echo 42 > total.txt"


def measure(wheel):
    yield _figure(wheel, "claude", Model(), tool("Bash", command=FIX))
    yield _figure(wheel, "codex", CodexModel(), shell(FIX))


def _figure(wheel, agent, model, call):
    turn = [step(call), step(say("Fixed."))]
    with wheel.home() as home, wheel.home() as bare:
        furnish(home, model)
        Repository(home.project).commit("total.txt", *(f"src/m{n}.py" for n in range(FILES)))
        task = {"id": "fix", "prompt": "Fix it.", "gate": "grep -x 42 total.txt"}
        suite = {"repo": "project", "agent": agent, "model": MODELS[agent], "repeats": REPEATS}
        suite |= {"task": [task], "arm": [{"name": "terse", "guidance": "Be terse."}]}
        command = [home.command, "bench", "run", write(home, "suite.toml", suite), "--out"]

        def through_the_runner():
            model.script = turn * RUNS
            out = home.path / f"results-{len(model.requests)}"
            took = milliseconds(lambda: home.with_model(model, *command, out))
            assert len(list(out.glob("run-*/**/run.json"))) == RUNS, "runs are missing"
            return took / RUNS / 1000

        def alone():
            model.script = turn * RUNS
            client = getattr(bare, agent)
            return (
                median(milliseconds(lambda: client(model, "Fix it.")) for _ in range(RUNS)) / 1000
            )

        ours, plain = map(median, interleaved(ROUNDS, through_the_runner, alone))
    beside = (
        f"a run takes {ours:.2f} s and the bare client {plain:.2f} s; {FILES} files, and "
        f"start-up and statistics shared by {RUNS} runs"
    )
    return Figure(f"the runner's own time a run, {agent}", ours - plain, " s", 2, beside)
