"""A kill, Ctrl-C and a full disk at every write of `bench run`, `eval collect` and `team push`.

Each trial is a forked process that meets the fault at its nth write. The same command then runs
again, and must end as if nothing had happened. A stand-in takes the place of the client.
"""

import errno
import json
import os
import signal
import sqlite3
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from clickhouse import HOW_TO_GET, find_server, servers
from ctxstats.team import outbox, sent_ledger
from ctxstats.team.clickhouse.tables import TABLE
from ctxstats.team.otlp import receiver_ledger as otlp_ledger
from harness import Figure
from otlp_receiver import Receiver
from pytest import MonkeyPatch, approx
from recording import QuickHome, imported
from stand_in import StandIn, fix, shop, write_suite
from story import Story

NEEDS = None if find_server() else HOW_TO_GET
FAULTS = ("a kill", "Ctrl-C", "a full disk")
NOT_REACHED = 99


def measure(wheel):
    for trial in (_bench_run, _eval_collect, _team_push):
        for fault in FAULTS:
            wrong = []
            for nth in count(1):
                with QuickHome() as home, MonkeyPatch.context() as patch:
                    patch.setattr(tempfile, "tempdir", str(home.path / "tmp"))
                    with trial(home, patch, fault, wrong) as command:
                        reached = _fail(home, command, fault, nth)
                        home.run(*command)
                if not reached:
                    break
            what = f"{fault} in {trial.__name__.replace('_', ' ').strip()}: lost or doubled"
            yield Figure(what, len(wrong), "", 0, f"at each of {nth - 1} writes {wrong or ''}")


def _fail(home, command, fault, nth):
    """Run with a fault at the nth write, and return whether there was such a write."""
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, NOT_REACHED, -signal.SIGKILL), f"no clear message for {fault} at {nth}"
        return code != NOT_REACHED
    code = 1
    try:
        writes = _plant(fault, nth)
        said = home.run(*command, check=False).stderr
        code = NOT_REACHED if next(writes) <= nth else int("unexpected" in said)
    finally:
        os._exit(code)


def _plant(fault, nth):
    writes = count(1)

    def failing(real, full):
        def write(*args):
            if (number := next(writes)) == nth and fault != "a full disk":
                signal.raise_signal(signal.SIGKILL if fault == "a kill" else signal.SIGINT)
            if number >= nth and fault == "a full disk":
                raise full
            return real(*args)

        return write

    os.fsync = failing(os.fsync, OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)))
    full = sqlite3.OperationalError("database or disk is full")
    otlp_ledger.ReceiverLedger.commit = failing(otlp_ledger.ReceiverLedger.commit, full)
    sent_ledger.Ledger._change = sent_ledger._ledger_errors(Path("sent.db"))(
        failing(sent_ledger.Ledger._change, full)
    )
    return writes


@contextmanager
def _bench_run(home, patch, fault, wrong):
    paid, out = home.path / "paid", home.path / "out"

    def work(job):
        with paid.open("a") as file:
            print(0.3 if job.arm.name == "baseline" else 0.15, file=file)
        fix(job)

    StandIn(patch).work = work
    yield "bench", "run", write_suite(shop(home.project)), "--out", out
    result = json.loads((out / "aggregate.json").read_text())
    costs = list(map(float, paid.read_text().split()))
    found = result["complete"], result["arms"]["terse"]["pairs"], result["spent_usd"]
    # With no room to write down what a run cost, the total is unknown, and never too low.
    spends = (approx(sum(costs)), None) if fault == "a full disk" else (approx(sum(costs)),)
    if found not in [(True, 1, spent) for spent in spends] or len(costs) > 3:
        wrong.append((found, costs))


@contextmanager
def _eval_collect(home, patch, _, wrong):
    StandIn(patch).work = lambda job: {"answer": f"{job.prompt} {job.arm.name}"}
    (home.project / "p").write_text('{"id": "a", "prompt": "A"}\n{"id": "b", "prompt": "B"}\n')
    (home.project / "g").write_text("Be terse.")
    yield "eval", "collect", "--prompts=p", "--guidance=g", "--model=sonnet", "--out=out"
    for side in ("baseline", "guarded"):
        lines = (home.project / f"out/{side}.jsonl").read_text().splitlines()
        if [json.loads(line)["response"] for line in lines] != [f"A {side}", f"B {side}"]:
            wrong.append(lines)


@contextmanager
def _team_push(home, patch, _, wrong):
    patch.setattr(outbox, "_BATCH", 1)
    imported(home, *(Story(live=False).prompt().reply() for _ in range(2)))
    with servers(home.path / "server") as (server,), Receiver().serving() as receiver:
        home.run("team", "init", "--clickhouse", server.url("team"))
        yield "team", "push", "--clickhouse", server.url("team"), "--otlp", receiver.url
        [(rows,)] = server.sql(f"SELECT sum(requests) FROM team.{TABLE} FINAL")
        spans = {span.span_id for span in receiver.spans}
        if (found := (rows, receiver.total("ctx_stats.requests"), len(spans))) != (2, 2, 6):
            wrong.append(found)
