"""Every rule, and the order of what they find."""

from collections.abc import Callable, Iterator

from ctxstats.signals.declare import Analysis
from ctxstats.signals.findings.compactions import unrestored_compactions
from ctxstats.signals.findings.keys import exposed_keys
from ctxstats.signals.findings.slowness import slow_hooks, slow_servers
from ctxstats.signals.findings.spending import (
    broken_cache,
    fought_redirects,
    loops,
    oversized_results,
    repeated_reads,
)
from ctxstats.signals.findings.start_up import heavy_start, unused_servers
from ctxstats.signals.report import Finding

_RULES: list[Callable[[Analysis], Iterator[Finding]]] = [
    broken_cache,
    oversized_results,
    repeated_reads,
    loops,
    fought_redirects,
    unrestored_compactions,
    slow_hooks,
    slow_servers,
    unused_servers,
    heavy_start,
]


def findings(analysis: Analysis) -> list[Finding]:
    """Return an exposed key first, then the costliest. Those that cost only time come last."""
    found = [each for rule in _RULES for each in rule(analysis)]
    found.sort(key=lambda finding: (-(finding.cost_usd or 0), finding.kind, finding.summary))
    return [*exposed_keys(analysis), *found]
