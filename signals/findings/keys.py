"""The finding that a provider's key went to the model."""

from collections.abc import Iterator

from ctxstats.signals.declare import Analysis
from ctxstats.signals.findings.grounds import finding
from ctxstats.signals.report import Finding, FindingEvidence
from ctxstats.signals.sections import privacy

_MOST_NAMED = 3


def exposed_keys(analysis: Analysis) -> Iterator[Finding]:
    """Name each key's kind and where it came from, never its value."""
    keys = analysis.get(privacy.first_sightings)
    if not keys:
        return
    clues = [
        FindingEvidence(each.at, f"{each.key_name} in {privacy.place_of(analysis, each)}")
        for each in keys
    ]
    named = "; ".join(clue.note for clue in clues[:_MOST_NAMED])
    more = f"; and {len(keys) - _MOST_NAMED} more" if len(keys) > _MOST_NAMED else ""
    count, them = ("A key", "it") if len(keys) == 1 else (f"{len(keys)} keys", "them")
    summary = f"{count} went to the model: {named}{more}"
    action = f"Rotate {them}. The client's own log holds {them} too."
    yield finding("exposed_key", privacy.exposed_keys, summary, action, None, clues)
