"""A run of every command that prints JSON, and the structs for what that run leaves empty."""

import json
import shutil
import time
from unittest import mock

import judging
import pytest
import stand_in
from busy_story import busy_story
from ctxstats.bench.forecast import Plan
from ctxstats.bench.history.search import Candidate
from ctxstats.cli.guard.status import session_entry
from ctxstats.core.protocol import Hello
from ctxstats.core.stages import Stage
from ctxstats.daemon import demo
from ctxstats.doctor.runtime_checks import Fault
from ctxstats.evals.collection import Failure
from ctxstats.evals.judges.calibration import Agreement
from ctxstats.evals.judges.requests import Skipped
from ctxstats.events.moments import Moment
from ctxstats.guard.caps import Caps
from ctxstats.guard.rules import Allowance, Spent
from ctxstats.guard.standings import Standing
from ctxstats.guard.status import SessionStatus
from ctxstats.queries.board import Board
from ctxstats.queries.explain import EvidenceItem
from ctxstats.queries.limit_report import LimitReport
from ctxstats.queries.overview import Suggestion
from ctxstats.queries.parts import PartUsage
from ctxstats.queries.plugin_details import PluginDetails, SessionBill
from ctxstats.queries.plugin_forecast import Forecast
from ctxstats.queries.waste import Ranking
from ctxstats.replay.proof import Proof
from ctxstats.runtime.handoff import Handoff
from ctxstats.runtime.session.plan_timeline import PlanTimeline
from ctxstats.signals import totals as answers
from ctxstats.signals.analysis.context.snapshot import Snapshot
from ctxstats.signals.bill import PLACES, Bill, DelayFigure
from ctxstats.signals.catalogue import SIGNALS
from ctxstats.signals.declare import Type
from ctxstats.signals.finding_kinds import FINDING_KINDS
from ctxstats.signals.gaps import Reason
from ctxstats.signals.plugin_measurement import Delay, PluginMeasurement
from ctxstats.signals.report import Hit, Report
from ctxstats.signals.usage_limits import Limit
from ctxstats.stats.cohort_comparison import Comparison, StrategyFit
from ctxstats.stats.cohort_sums import LeftOut
from ctxstats.stats.results import Aggregate
from ctxstats.store.prune_history import PruneRecord
from ctxstats.team import sender
from ctxstats.team.clickhouse.usage_query import NO_GAP
from ctxstats.views import json_output
from ctxstats.views.bill_text import details_entry
from ctxstats.views.compare_screen import comparison_entry
from ctxstats.views.json_output import limit_entry
from ctxstats.views.limit_entries import limits_json
from ctxstats.views.measure_screen import measurement_entry
from ctxstats.views.watch.json_stream import ChangeStream
from installing import CHECKOUT
from msgspec.structs import asdict, replace
from past_commits import Library
from story import Story

from .shapes import UNTYPED, specimen

SESSION = "258c7280-0000-4000-8000-000000000000"
_OF_COHORTS = "derived.context_fit_by_strategy"


def history(recorder):
    home = recorder.home
    # Commands only ask its version, so the record does not depend on a client being installed.
    client = home.path / ".local/bin/claude"
    client.parent.mkdir(parents=True)
    client.write_text("#!/bin/sh\necho '2.1.358 (Claude Code)'\n")
    client.chmod(0o755)
    busy_story(SESSION, live=False, at=time.time() - 7200).write(home.path / ".claude")
    (home.path / ".claude/projects/broken.jsonl").write_text("{\n")
    recorder.json("import")
    recorder.fill("import", ".skipped[].line", 1)
    recorder.fill("import", ".to_come", Stage.NOTHING.to_come)
    recorder.json("annotate", SESSION, "--task", "cart", "--tag", "arm=a")


def questions(recorder):
    report = specimen(Report)
    limits = [limit_entry(each) for each in _limits()]
    whole = json_output.report_entry(report)
    with mock.patch.object(demo, "record_sample", return_value=report):
        recorder.json("demo")
    for name in ("show", "export"):
        recorder.json(name, SESSION)
        recorder.fill_keys(name, "", whole)
    recorder.shapes["show"].add((".findings[].kind", f"= {kind}") for kind in FINDING_KINDS)
    recorder.json("export --all")
    recorder.fill("export --all", ".sessions", [whole])
    recorder.json("export --share", SESSION)
    recorder.json("export --events", SESSION)
    recorder.json("sessions")
    recorder.fill("sessions", ".sessions", [whole["session"]])
    recorder.json("ctx-stats")
    overview = {
        "running": [whole["session"]],
        "limits": limits,
        "look": specimen(Suggestion)._asdict(),
    }
    recorder.fill_keys("ctx-stats", "", overview)
    pruned = [asdict(specimen(PruneRecord)) | {"before": "", "last_at": ""}]
    recorder.fill("ctx-stats", ".store.pruned", pruned)
    recorder.json("read")
    recorder.fill("read", ".around", "")
    recorder.json("search", "cart")
    recorder.fill("search", ".pruned", {"sessions": 1, "before": "", "by": pruned})
    recorder.fill("search", ".hits", [json_output.hit_entry(specimen(Hit))])
    for name in ("usage", "usage --by tool", "usage --by branch", "usage --by part"):
        recorder.json(name)
        recorder.fill_keys(name, "", {"limits": limits, "unpriced": [specimen(answers.Unpriced)]})
    recorder.fill("usage --by part", ".rows", [specimen(PartUsage)])
    recorder.fill("usage --by part", ".previous", {"since": "", "until": "", "cost_usd": 1})
    recorder.json("show --at last", SESSION)
    recorder.fill_keys("show --at last", "", json_output.request_json(report, specimen(Snapshot)))
    for name in ("usage", *(f"usage --by {by}" for by in ("tool", "session", "part", "branch"))):
        recorder.csv(name)
    recorder.json("limits")
    recorder.fill_keys("limits", "", limits_json(specimen(LimitReport)))
    recorder.fill_keys("limits", ".windows[]", {"caveat": ""})
    recorder.json("projects")
    recorder.fill_keys("projects", ".projects[]", {"remotes": ["example.com/acme/shop"]})
    recorder.json("plugins")
    recorder.fill("plugins", ".lower_bound_reasons", [specimen(Reason)])
    bill = replace(specimen(Bill), delays=dict.fromkeys(PLACES.values(), specimen(DelayFigure)))
    details = replace(
        specimen(PluginDetails),
        bill=bill,
        trend={"": bill},
        costliest=[SessionBill("", "", 1, bill)],
    )
    recorder.fill_keys("plugins", "", details_entry(details))
    recorder.json("plugins measure")
    recorder.fill("plugins measure", ".plugins", [_measurement()])
    signal = recorder.json("signals")["signals"]
    recorder.json("explain", "cache_breaks", SESSION)
    for each in signal:
        recorder.fill_keys("explain", ".signal", each)
    recorder.fill("explain", ".evidence", [json_output.timed_entry(specimen(EvidenceItem))])


def _measurement():
    delay = specimen(Delay)
    measured = replace(
        specimen(PluginMeasurement),
        delays=dict.fromkeys(Moment, delay),
        injected_tokens=dict.fromkeys(Moment, 1),
    )
    return measurement_entry(measured, specimen(Forecast))


def signal_values(recorder):
    """Record the keys inside the signal values that are not plain numbers."""
    story = (
        busy_story(SESSION)
        .prompt("Never round twice")
        .compact(summary="Nothing.", durationMs=9)
        .reply()
    )
    analysis = story.analysis()
    for signal in SIGNALS.values():
        if signal.type in (Type.LATENCY, Type.RANGE, Type.TABLE) and signal.id != _OF_COHORTS:
            recorder.value(signal.id, analysis.read(signal).value)
    recorder.fill("signal runtime.compaction_cost", ".value[].summary_usd", 1)


def _limits():
    return [specimen(Limit), replace(specimen(Limit), per_hour=None)]


def watching(recorder):
    board, changes = replace(specimen(Board), limits=_limits()), ChangeStream()
    empty = replace(board, sessions=[], limits=[], connected=False)
    recorder.stream("watch", lambda: [changes.lines(each) for each in (board, empty, board)])
    for path in (".session", ".sessions[]"):
        recorder.fill("watch", f"{path}.signals", {"*": UNTYPED})


def comparisons(recorder):
    recorder.json("compare", "--plugin", "context-mode")
    recorder.fill_keys("compare", "", _comparison())
    recorder.json("advise")
    recorder.fill_keys("advise", "", asdict(specimen(Ranking)))
    noisy = Story(live=False).metered().prompt().bash("pytest", "word" * 9_000).reply()
    recorder.home.run("import", noisy.write(recorder.home.path / ".claude"))
    recorder.json("advise --plugin", "recipes")
    long = Story(live=False, cwd="/code/long", at=time.time() - 3_600).metered().prompt()
    for _ in range(40):
        long.read("cart.py", "word" * 9_000)
    recorder.home.run("import", long.write(recorder.home.path / ".claude"))
    recorder.json("advise")
    recorder.json("whatif")
    recorder.json("ctx-stats")
    limit = {"client": "", "window_minutes": 1, "points_saved": 1.0, "error": 1.0, "sessions": 1}
    for command, key in (("advise", ".changes[]"), ("whatif", ".scenarios[]")):
        recorder.fill_keys(command, key, {"limits": [limit]})
        recorder.fill(command, f"{key}.setting", {"*": UNTYPED})
    recorder.fill_keys("whatif", "", {"left_out": [{"reason": "", "sessions": 1}]})


def _comparison():
    return comparison_entry(specimen(Comparison), [specimen(StrategyFit)])


def health(recorder):
    recorder.json("config")
    recorder.json("doctor")
    listed = recorder.home.path / "list.json"
    model = {"id": "claude-opus-99", "match": {"equals": "claude-opus-99"}, "prices": {}}
    anthropic = {"id": "anthropic", "name": "", "api_pattern": "", "models": [model]}
    listed.write_text(json.dumps([anthropic]))
    recorder.json("prices update", "--from", listed)
    changes = {"newly_priced": ["claude-opus-99"], "unpriced": [specimen(answers.Unpriced)]}
    recorder.fill_keys("prices update", "", changes)
    recorder.json("prices")
    with mock.patch("ctxstats.daemon.control.status", return_value=specimen(Hello)):
        recorder.json("daemon status")


def runtime(recorder):
    (recorder.home.project / "cart.py").write_text("def total(items):\n    return sum(items)\n")
    recorder.json("pack", "total", "--strategy", "focused")
    recorder.fill("pack", ".gaps", [""])
    recorder.json("runtime status")
    faults = [specimen(Fault)._asdict()]
    state = {"faults": faults, "degraded": [""], "other_projects": [""], "plugin_scope": ""}
    recorder.fill_keys("runtime status", "", state)
    recorder.json("runtime plan", SESSION)
    plan = {
        k: list(map(json_output.timed_entry, v)) for k, v in asdict(specimen(PlanTimeline)).items()
    }
    recorder.fill_keys("runtime plan", "", plan | {"plan": plan["versions"][0]})
    recorder.json("runtime handoff", SESSION)
    recorder.fill_keys("runtime handoff", ".handoff", asdict(specimen(Handoff)) | {"next": ""})
    for text in ("Prices are in euros", "Prices are in cents"):
        recorder.json("runtime memory add", text, "--topic", "prices", "--file", "cart.py")
    recorder.json("runtime memory list")
    learned = {"changed_files": [""], "error": "", "remedy": "", "session_id": ""}
    recorder.fill_keys("runtime memory add", ".fact", learned)
    recorder.fill_keys("runtime memory list", ".facts[]", learned)
    recorder.json("runtime memory forget", "--all")


def guard(recorder):
    recorder.json("guard status")
    spent = Spent(1.0, "", 1)
    status = SessionStatus(Standing("", b"", spent, 1, True, 1), specimen(Caps), Allowance(), [])
    state = {"project": "", "caps": asdict(status.caps), "other_projects": [""]}
    state |= {"sessions": [session_entry(status) | {"stopped_by": [""]}]}
    state |= {"limits": [{"window_minutes": 1, "used": 0.5}]}
    recorder.fill_keys("guard status", "", state | {"faults": [specimen(Fault)._asdict()]})


def fixes(recorder):
    recorder.json("fix apply", "compact-at:120k", "--yes", "--no-check")
    recorder.json("fix list")
    recorder.json("fix undo", "compact-at:120k", "--yes")
    measured = {"undone_at": "", "tokens_removed": 1}
    recorder.fill_keys("fix apply", "", {"finding": "", "warnings": [""], "fix": measured})
    recorder.fill_keys("fix list", "", {"fixes": [measured]})
    proof = asdict(specimen(Proof)) | {"predicted_usd": 1.0}
    recorder.fill_keys("fix list", ".fixes[]", {"predicted_share": 1.0, "proof": proof})
    recorder.fill_keys("fix undo", "", {"left": [""], "fix": measured})


def benchmarks(recorder):
    suite = stand_in.write_suite(stand_in.shop(recorder.home.path / "shop"))
    with pytest.MonkeyPatch.context() as patch:
        stand_in.StandIn(patch)
        recorder.json("bench run --dry-run", suite, "--max-cost", "5")
        recorder.json("bench run --rehearse", suite)
        recorder.json("bench run", suite, "--out", "results")
    recorder.fill_keys("bench run --dry-run", "", asdict(specimen(Plan)))
    shared = recorder.json("bench report", "results", "--share", "--monthly-spend", "100")
    rows = [f"cart,{arm},1,1,1" for arm in ("baseline", "terse")]
    table = recorder.home.path / "runs.csv"
    table.write_text("\n".join(["task,arm,repeat,passed,cost_usd", *rows]))
    recorder.json("bench judge", table)
    for name in ("bench run", "bench report", "bench judge"):
        recorder.fill_keys(name, "", asdict(specimen(Aggregate)))
    (arm,) = shared["arms"]
    recorder.fill("bench report", f".arms.{arm}.monthly_saving_usd", (1, 1))
    recorder.fill("bench run --rehearse", ".problems", {"*": ""})
    library = Library(recorder.home.path / "library")
    library.add("tax")
    recorder.json("bench init", "--from-history", "2", cwd=library.path)
    recorder.fill_keys("bench init", "", {"file": None, "repeats": None, "ended_by": None})
    recorder.fill("bench init", ".dropped", [specimen(Candidate)])


def evals(recorder):
    example = CHECKOUT / "examples/causal-halting"
    files = [f"--{name}={example}/{name}.jsonl" for name in ("prompts", "baseline", "guarded")]
    recorder.json("eval responses", *files, f"--rubric={example}/rubric.toml", "--min=case_count=0")
    recorder.fill_keys("eval responses", "", {"reasons": {"*": ""}, "warnings": [""]})
    case = recorder.home.project / "corpus/one"
    shutil.copytree(min((example / "corpus").iterdir()), case)
    recorder.json(
        "eval corpus",
        case.parent,
        "--analyzer",
        "cat",
        "--min=accuracy=0",
        maps=(".labels", ".confusion", ".confusion.*"),
    )
    words = ("--model", "opus", "--out", "answers", "--guidance", example / "rubric.toml")
    recorder.json("eval collect", files[0], *words, "--dry-run")
    recorder.fill_keys("eval collect", "", {"failures": [specimen(Failure)], "stopped": ""})
    recorder.fill("eval collect", ".lower_bound_reasons", [specimen(Reason)])


def judges(recorder):
    session = judging.worked().spool(recorder.home).id
    recorder.json("eval judge", session, "--dry-run")
    with pytest.MonkeyPatch.context() as patch:
        judging.answer_with(patch, [judging.level(0.75, judging.STEP)])
        recorder.json("eval judge", session, "--signal", "plan", "--yes")
    recorder.fill("eval judge", ".skipped", [specimen(Skipped)])
    recorder.fill("eval judge", ".results[].reason", "")
    recorder.json("eval calibrate", maps=(".judges[].pending[].passages",))
    recorder.fill("eval calibrate", ".judges[].agreement", specimen(Agreement))


def team(recorder):
    """Record the team commands' output, with stand-ins for the server's answers."""
    recorder.lines("team push --dry-run --clickhouse", "clickhouse://127.0.0.1:1/team")
    gaps = {"gaps·at": [1]} | {f"gaps·{name}": [""] for name in ("agent_type", "model", "reason")}
    recorder.fill_keys("team push --dry-run --clickhouse", "", gaps | {"unlogged_usd": 1})
    recorder.lines("team push --dry-run --otlp", "http://127.0.0.1:1")
    with mock.patch.object(sender.Sender, "push", return_value=sender.PushResult("otlp")):
        recorder.json("team push", "--otlp", "http://receiver.invalid")
    totals = specimen(answers.Totals)
    with (
        mock.patch("ctxstats.cli.team.usage.open_scanner"),
        mock.patch("ctxstats.team.clickhouse.usage_query.unpriced_models") as unpriced,
        mock.patch("ctxstats.team.clickhouse.usage_query.all_gaps", return_value=NO_GAP),
        mock.patch("ctxstats.team.clickhouse.usage_query.rows_and_totals") as ask,
    ):
        unpriced.return_value = [specimen(answers.Unpriced)]
        for name, row in (("", answers.UsageRow), (" --by tool", answers.ToolUsage)):
            ask.return_value = [specimen(row)], totals
            recorder.json(f"team usage{name}")
            recorder.csv(f"team usage{name}")
    with mock.patch("ctxstats.team.clickhouse.compare_query.gather", return_value=[]):
        for name in ("signals", "compare"):
            with mock.patch(f"ctxstats.cli.team.{name}.open_scanner"):
                recorder.json(f"team {name}")
    recorder.fill("team compare", "", _comparison())
    recorder.fill("team signals", ".left_out", dict.fromkeys(LeftOut, 1))
    recorder.fill("team signals", ".lower_bound_reasons", [specimen(Reason)])
    pooled = dict.fromkeys(("numerator", "denominator", "value"), 1)
    recorder.fill_keys("team signals", ".signals[]", pooled)
    recorder.fill("team signals", ".signals[].value", {"*": 1})


ALL = (
    history,
    questions,
    signal_values,
    watching,
    comparisons,
    health,
    runtime,
    guard,
    fixes,
    benchmarks,
    evals,
    judges,
    team,
)
