"""The screens and JSON of `eval judge` and `eval calibrate`."""

from collections import defaultdict
from collections.abc import Iterator

from ...core.formatting import counted, money
from ...core.sanitize import one_line
from ...events.redaction import redact
from ...signals.external import MIN_CALIBRATION_SCORES, VOID_REASONS
from ...views.terminal import Column, Screen
from .calibration import Agreement, JudgedScore, ScoreGroup, pending_scores
from .definitions import JUDGES, Judge
from .requests import ANSWER_TOKENS, JudgePlan, JudgeRequest, JudgeResult


def plan_summary(plan: JudgePlan) -> str:
    tokens = sum(request.tokens for request in plan.requests)
    usd, priced_as = plan.forecast.usd, plan.forecast.priced_as
    cost = f"The cost is unknown: {priced_as} has no list price."
    if usd is not None:
        cost = (
            f"Likely cost: ~{money(usd)} at the list price of {priced_as}, if an answer takes "
            f"{ANSWER_TOKENS:,} tokens."
        )
    requests = counted(len(plan.requests), "request")
    return f"{requests} to {plan.model}, with ~{tokens:,} tokens of rubrics and sessions.\n{cost}"


def show_plan(screen: Screen, plan: JudgePlan, *, in_full: bool) -> None:
    """Print the planned and skipped requests. `in_full` adds every word that would be sent."""
    for request in plan.requests if in_full else ():
        screen.line(f"{plan.short_ids[request.session]} {request.judge.signal}", "bold")
        screen.verbatim(f"{request.judge.instructions}\n\n{request.prompt}\n")
    screen.line(plan_summary(plan) if plan.requests else "There is nothing to judge.")
    if plan.requests:
        screen.line()
        columns = [Column("SESSION"), Column("JUDGE"), Column("TOKENS", True)]
        rows = [
            [plan.short_ids[each.session], each.judge.name, f"~{each.tokens:,}", _sizes(each)]
            for each in plan.requests
        ]
        screen.table([*columns, Column("PASSAGES", min_width=20)], rows)
    skipped: dict[tuple[str, str], list[str]] = defaultdict(list)
    for each in plan.skipped:
        skipped[JUDGES[each.signal].name, each.reason].append(plan.short_ids[each.session_id])
    if skipped:
        screen.line()
    for (name, reason), ids in skipped.items():
        which = ", ".join(ids) if len(ids) <= 3 else counted(len(ids), "session")
        screen.note(f"Not asked: {name} of {which}. {reason}")


def _sizes(request: JudgeRequest) -> str:
    sections = request.passages.sections.items()
    return ", ".join(f"{name} {len(passages)}" for name, passages in sections if passages)


def _why_no_score(result: JudgeResult) -> str | None:
    if result.report:
        return VOID_REASONS[result.report.void] if result.report.void else None
    cause = "It timed out." if result.attempt.timed_out else one_line(result.attempt.message, 200)
    return f"The client got no answer. {cause}"


def _spent(results: list[JudgeResult]) -> float | None:
    known = [each.usd for each in results if each.usd is not None]
    return round(sum(known), 6) if len(known) == len(results) else None


def show_results(screen: Screen, plan: JudgePlan, results: list[JudgeResult]) -> None:
    screen.line()
    for request, each in zip(plan.requests, results, strict=False):
        score = each.report.score if each.report else None
        result = f"none. {_why_no_score(each)}" if score is None else f"{score:.2f} (uncalibrated)"
        label = one_line(plan.short_ids[request.session]) + f"  {request.judge.name:<26}"
        screen.block(label, [result], len(label), "")
    if (usd := _spent(results)) is not None:
        screen.line()
        screen.line(f"It cost {money(usd)}, by the client's own count.")
    if report := next((each.report for each in results if each.report), None):
        about = f"{JUDGES[report.signal].name} {plan.short_ids[report.session_id]}"
        screen.next_step("Its reasons:    ", f"ctx-stats explain {about}")
        screen.next_step("Check the judge:", "ctx-stats eval calibrate")


def judging_json(
    plan: JudgePlan, results: list[JudgeResult], *, in_full: bool
) -> dict[str, object]:
    requests = [
        {"session_id": each.session, "signal": each.judge.signal, "tokens": each.tokens}
        | ({"instructions": each.judge.instructions, "prompt": each.prompt} if in_full else {})
        for each in plan.requests
    ]
    return {
        "model": plan.model,
        "requests": requests,
        "skipped": plan.skipped,
        "likely_cost": plan.forecast,
        "results": list(map(_result_json, plan.requests, results)),
        "cost_usd": _spent(results),
    }


def _result_json(request: JudgeRequest, result: JudgeResult) -> dict[str, object]:
    report = result.report
    return {
        "session_id": request.session,
        "signal": request.judge.signal,
        "score": report.score if report else None,
        "reason": _why_no_score(result),
        "model": report.model if report else None,
        "rubric": request.judge.version,
        "rationale": redact(report.note) if report else None,
        "quotes": report.quotes if report else (),
    }


def show_case(screen: Screen, judge: Judge, case: JudgedScore) -> None:
    """Print what the judge read and its rubric, but not its score."""
    for name, passages in case.passages.sections.items() if case.passages else ():
        if not passages:
            continue
        screen.line()
        screen.line(name.upper(), "bold cyan")
        for passage in passages:
            screen.line(passage.source, "dim", indent=2)
            screen.line(passage.text, indent=4)
    screen.line()
    screen.line("RUBRIC", "bold cyan")
    screen.line(judge.rubric, indent=2)
    screen.line()


def show_groups(screen: Screen, groups: list[ScoreGroup], min_sample: int) -> None:
    """Print how far each judge agrees with the user, or how much of its sample is left."""
    for group in groups:
        screen.line(f"{group.judge.name} · {group.model} · rubric {group.rubric}", "bold")
        for line in _group_lines(group):
            screen.line(line, indent=2)
    if left := [case for _, case in pending_scores(groups)]:
        more = f" --at-least {min_sample}" if min_sample else ""
        screen.line()
        screen.next_step("Give yours:", f"ctx-stats eval calibrate{more} --score {left[0].id}=…")


def _group_lines(group: ScoreGroup) -> Iterator[str]:
    if agreement := group.agreement():
        yield from _agreement_lines(agreement, len(group.cases))
    else:
        sample = f"{group.sample_size}, from {counted(len(group.cases), 'score')}"
        yield f"You have scored {len(group.scored)} of a sample of {sample}."
    if group.unreadable:
        yield (
            f"{counted(group.unreadable, 'score')} can't be drawn: the text or the rubric has "
            "changed since, or is gone. `ctx-stats eval judge` scores what there is now."
        )


def _agreement_lines(found: Agreement, scores: int) -> Iterator[str]:
    yield (
        f"It agreed with you on {found.agreed} of {found.checked}, drawn from "
        f"{counted(scores, 'score')}. Its true rate may be anywhere from {found.low:.0%} to "
        f"{found.high:.0%} (95% interval)."
    )
    yield f"Mean gap {found.mean_gap:.2f}; its mean minus yours {found.bias:+.2f}."
    if found.checked < MIN_CALIBRATION_SCORES:
        has_more = scores > found.checked
        how = f"Pass --at-least {MIN_CALIBRATION_SCORES}" if has_more else "Judge more first"
        yield f"That is too few to tell a good judge from a poor one. {how}."


def group_json(group: ScoreGroup) -> dict[str, object]:
    return {
        "signal": group.judge.signal,
        "model": group.model,
        "rubric": group.rubric,
        "scores": len(group.cases),
        "sample_size": group.sample_size,
        "scored": len(group.scored),
        "unreadable": group.unreadable,
        "agreement": group.agreement(),
        "rubric_text": group.judge.rubric if group.rubric == group.judge.version else None,
        "pending": [
            {"id": case.id, "passages": case.passages.as_table}
            for case in group.pending()
            if case.passages
        ],
    }
