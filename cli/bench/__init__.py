"""`ctx-stats bench`: controlled experiments."""

ACTIONS = {
    "init": "write a suite, with tasks from this repository's commits",
    "run": "run a suite's tasks with each arm and without, and compare",
    "report": "a benchmark's verdicts, with an interval plot for each arm",
    "judge": "the same verdicts and report, for a table of runs made elsewhere",
    "trial": "start Claude Code with a plugin or fix on or off by a coin toss",
}
