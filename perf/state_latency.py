"""From each change in one of five real sessions until its row in `watch` is right.

Three sessions are Claude Code's and two are Codex's. All run in terminals, as does `watch`. A clock
starts with the key, the model's answer or the kill, and stops when the screen shows the new state.
After each change the other four rows must still be right. It ends with the daemon's share of a core
while the remaining sessions stay open.
"""

import os
import signal
import time
from contextlib import ExitStack

from harness import Daemon, Figure
from live import Gate, escalated, waits_for
from real_sessions import bash
from repository import Repository
from rig import ENTER, ESCAPE, CodexModel, Model, packages, say, step, tool, wait_until
from rig.claude import api_error, skip_first_questions
from rig.codex import ASKING, http_error

IDLE_SECONDS = 20
PATIENCE_SECONDS = 10
NO_RETRY = {"CLAUDE_CODE_MAX_RETRIES": 0}


class Screen:
    def __init__(self, terminal):
        self.terminal = terminal
        self.expected, self.seconds, self.wrong = {}, {}, []

    def row(self, project):
        return next((r for r in self.terminal.text.split("\n") if f" {project} main " in r), "")

    def shows(self, project, words, since=None):
        since, self.expected[project] = since or time.monotonic(), words
        wait_until(lambda: words in self.row(project), PATIENCE_SECONDS)
        self.seconds[f"{project}, {words} ({len(self.seconds)})"] = time.monotonic() - since
        for name, state in self.expected.items():
            # A frame may be half drawn.
            if not wait_until(lambda: state in self.row(name), 0.2):  # noqa: B023
                self.wrong.append(f"{name} was not {state}: {self.row(name)}")


def prompt(terminal, text):
    terminal.press(text)
    terminal.sees(text)
    began = time.monotonic()
    terminal.press(ENTER)
    return began


def at(action, *arguments):
    began = time.monotonic()
    action(*arguments)
    return began


def measure(wheel):
    packages.install_all()
    gates = [Gate() for _ in range(5)]
    late, summary, failure, codex_late, codex_failure = gates
    background = tool("Bash", command=waits_for("go"), run_in_background=True)
    models = {
        "shop": Model([bash(waits_for("go"))], summary=summary.then("So far.")),
        "blog": Model([late.then(step(say("Late"))), failure.then(api_error(429))]),
        "docs": Model([step(background)]),
        "cart": CodexModel([escalated(waits_for("go"))]),
        "mail": CodexModel(
            [codex_late.then(step(say("Late"))), codex_failure.then(step(http_error(400)))]
        ),
    }
    with wheel.home() as home, ExitStack() as stack:
        home.run("install", "--codex", "--trust-hooks")
        screen = Screen(stack.enter_context(home.terminal(home.command, "watch", size=(100, 30))))
        clients = {}
        # A running client would write over these answers.
        for name in models:
            skip_first_questions(home.path, Repository(home.path / name).commit("cart.py").path)
        for name, model in models.items():
            folder = home.path / name
            if isinstance(model, CodexModel):
                # The two share a config.toml.
                address = f'--config=model_providers.scripted.base_url="{model.url}/v1"'
                started = home.codex_in_terminal(model, *ASKING, address, cwd=folder)
            else:
                allowed = ["--allowedTools", "Bash"] if name == "docs" else []
                started = home.claude_in_terminal(model, *allowed, cwd=folder, env=NO_RETRY)
            clients[name] = stack.enter_context(started)
        _go_through_the_states(home, screen, clients, gates)
        daemon = Daemon(home)
        time.sleep(IDLE_SECONDS / 2)
        screen.terminal.press("q")
        before = daemon.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        share = 100 * (daemon.cpu_seconds() - before) / IDLE_SECONDS
    times = sorted(screen.seconds.values())
    slowest = max(screen.seconds, key=screen.seconds.get)
    beside = f"{slowest}; the median of {len(times)} changes is {times[len(times) // 2]:.2f} s"
    yield Figure("the slowest change", times[-1], " s", 2, beside)
    yield Figure("wrong rows", len(screen.wrong), "", 0, "; ".join(screen.wrong) or "none")
    yield Figure("the daemon's share of a core", share, "%", 1, "with three sessions open")


def _go_through_the_states(home, screen, clients, gates):
    late, summary, failure, codex_late, codex_failure = gates
    shop, blog, docs, cart, mail = clients.values()
    screen.shows("shop", "waiting for you", prompt(shop, "Run the tests"))
    screen.shows("blog", "working", prompt(blog, "Draft a post"))
    screen.shows("docs", "in background", prompt(docs, "Build the site"))
    screen.shows("cart", "waiting for you", prompt(cart, "Migrate the tables"))
    screen.shows("mail", "working", prompt(mail, "Sort the inbox"))
    screen.shows("shop", "running", shop.answer("Do you want to proceed"))
    screen.shows("cart", "running", cart.answer("Would you like"))
    screen.shows("blog", "idle", at(blog.press, ESCAPE))
    screen.shows("mail", "idle", at(mail.press, ESCAPE))
    late.open()
    codex_late.open()
    screen.shows("blog", "working", prompt(blog, "Again"))
    screen.shows("mail", "working", prompt(mail, "Once more"))
    screen.shows("blog", "stopped", at(failure.open))
    screen.shows("mail", "stopped", at(codex_failure.open))
    for name in ("shop", "docs", "cart"):
        screen.shows(name, "idle", at((home.path / name / "go").touch))
    screen.shows("shop", "compacting", prompt(shop, "/compact"))
    screen.shows("shop", "idle", at(summary.open))
    screen.shows("docs", "killed", at(os.killpg, docs.process.pid, signal.SIGKILL))
    screen.shows("cart", "killed", at(os.killpg, cart.process.pid, signal.SIGKILL))
