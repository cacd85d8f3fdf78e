"""Every rule, and the order of what they find."""

from collections.abc import Callable, Iterator

from ..declare import Sheet
from ..report import Finding
from .compactions import unrestored_compactions
from .keys import exposed_keys
from .slowness import slow_hooks, slow_servers
from .spending import broken_cache, fought_redirects, loops, oversized_results, repeated_reads
from .start_up import heavy_start, unused_servers

_RULES: list[Callable[[Sheet], Iterator[Finding]]] = [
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


def findings(sheet: Sheet) -> list[Finding]:
    """Return an exposed key first, then the costliest. Those that cost only time come last."""
    found = [each for rule in _RULES for each in rule(sheet)]
    found.sort(key=lambda finding: (-(finding.cost_usd or 0), finding.kind, finding.summary))
    return [*exposed_keys(sheet), *found]
