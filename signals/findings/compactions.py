"""Findings about what a compaction did not carry over."""

from collections import Counter
from collections.abc import Iterator

from ctxstats.core.formatting import compact, counted
from ctxstats.signals.analysis.recovery import recoveries
from ctxstats.signals.analysis.repeats import rework
from ctxstats.signals.declare import Analysis
from ctxstats.signals.findings.grounds import REPEATED_TOKENS, carry_of, finding, matters, sized
from ctxstats.signals.records import Request
from ctxstats.signals.report import Finding, FindingEvidence
from ctxstats.signals.sections import compaction, compaction_price


def unrestored_compactions(analysis: Analysis) -> Iterator[Finding]:
    """With no plugin there is never a restore, which matters only if something was lost."""
    losses = analysis.read(compaction_price.compaction_losses).value or []
    lost_by = Counter(row["compaction"] for row in losses if row["kind"] != "file")
    pairs = zip(analysis.get(recoveries), analysis.get(rework), strict=True)
    for number, (kept, repeats) in enumerate(pairs, start=1):
        lost = lost_by[number]
        tokens, cost = sum(each.tokens for each in repeats), carry_of(analysis, repeats)
        redone = tokens >= REPEATED_TOKENS and matters(analysis, cost)
        went_on = any(isinstance(step, Request) for step in kept.after.steps)
        if kept.restored is False:
            signal, summary = compaction.restore_success, "A snapshot never reached the model whole"
            action = (
                "Check the plugin's SessionStart hook, and that it prints under 10,000 characters."
            )
        elif not kept.restored and went_on and (lost or redone):
            signal, summary = compaction_price.compaction_losses, "A compaction had no restore"
            summary += (
                f", and lost {counted(lost, 'instruction or error', 'instructions or errors')}"
                if lost
                else ""
            )
            action = "Paste back what was lost, and keep lasting rules in CLAUDE.md."
        else:
            continue
        summary += f"; ~{compact(tokens)} tokens were read again" if redone else ""
        clues = [FindingEvidence(kept.compaction.at, "the compaction"), *sized(analysis, repeats)]
        yield finding("no_restore", signal, summary, action, cost if repeats else None, clues)
