"""The rules that find a session's problems. A healthy session has none."""

from collections.abc import Iterator
from itertools import islice

from ..declare import Analysis, Evidence
from ..finding_kinds import FINDING_KINDS
from ..report import Finding, FindingEvidence
from ..sections import privacy
from . import context_cost, lost_work, slowness
from .match import Match

_MAX_EVIDENCE = 5
_MAX_NAMED_KEYS = 3


def findings(analysis: Analysis) -> list[Finding]:
    """Return an exposed key first, then the costliest. Those that cost only time come last."""
    found = []
    for kind in FINDING_KINDS:
        for signal, summary, action, cost, evidence in _RULES[kind](analysis):
            shown = [FindingEvidence(e.at, e.note) for e in islice(evidence, _MAX_EVIDENCE)]
            found.append(Finding(kind, summary, action, cost, signal.id, shown))
    found.sort(key=lambda f: (f.kind != "exposed_key", -(f.cost_usd or 0), f.kind, f.summary))
    return found


def whole_evidence(analysis: Analysis, finding: Finding) -> list[Evidence]:
    """Return all of a finding's evidence, of which it keeps only the start."""
    matches = _RULES[finding.kind](analysis) if finding.kind in _RULES else ()
    return [
        each for match in matches if match.summary == finding.summary for each in match.evidence
    ]


def _exposed_key(analysis: Analysis) -> Iterator[Match]:
    """Name each key's kind and where it came from, never its value."""
    keys = list(privacy.key_evidence(analysis))
    if not keys:
        return
    named = "; ".join(key.note for key in keys[:_MAX_NAMED_KEYS])
    more = f"; and {len(keys) - _MAX_NAMED_KEYS} more" if len(keys) > _MAX_NAMED_KEYS else ""
    count, them = ("A key", "it") if len(keys) == 1 else (f"{len(keys)} keys", "them")
    summary = f"{count} went to the model: {named}{more}"
    action = f"Rotate {them}. The client's own log holds {them} too."
    yield Match(privacy.exposed_keys, summary, action, None, keys)


_RULES = {
    "exposed_key": _exposed_key,
    "cache_breaks": context_cost.cache_breaks,
    "long_context": context_cost.long_context,
    "oversized_results": context_cost.oversized_results,
    "rereads": lost_work.rereads,
    "failing_loop": lost_work.failing_loop,
    "fought_redirects": lost_work.fought_redirects,
    "no_restore": lost_work.no_restore,
    "slow_hook": slowness.slow_hook,
    "slow_server": slowness.slow_server,
    "unused_server": context_cost.unused_server,
    "heavy_start": context_cost.heavy_start,
}
