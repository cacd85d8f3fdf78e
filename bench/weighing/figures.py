"""Turns the samples with a plugin, and those without, into its measurement."""

import time
from collections.abc import Sequence
from statistics import fmean, median

from ...events.inventory import Extension
from ...events.moments import Moment
from ...signals.plugin_measurement import Delay, PluginMeasurement, call_hooks
from ...stats.cohort_intervals import Estimate
from ...stats.timings import as_delay, less, typical, with_drift
from .sampling import Samples

_NOISE_TOKENS = 3
_MAX_NAMED = 3


def unmeasured(plugin: Extension, *faults: str) -> PluginMeasurement:
    """Return a measurement with no figure yet. Each fault is worded to follow "It"."""
    return PluginMeasurement(
        name=plugin.name,
        version=plugin.version,
        revision=plugin.revision,
        at=time.time(),
        problem=" ".join(f"It {fault}." for fault in faults) or None,
    )


def measurement(
    plugin: Extension, samples: Samples, baseline: Samples, timeout: float
) -> PluginMeasurement:
    seen = samples.seen
    if seen.load_fault:
        return unmeasured(plugin, seen.load_fault)
    server_faults = seen.server_faults(timeout)
    faults = [*samples.faults, *server_faults, *seen.hook_faults.values()]
    faults += _wishes(samples, baseline)
    if call_hooks(plugin.hooks) and samples.prompts and not samples.covering:
        faults.append(f"has hooks only for tools that can't be tried: {_matchers(plugin)}")
    found = unmeasured(plugin, *faults)
    found.client_version = baseline.seen.client_version
    found.injected_tokens, found.call_tokens = _injected_in_calls(samples)
    if samples.prompt_tokens:
        added = median(samples.prompt_tokens) - median(baseline.prompt_tokens)
        found.injected_tokens |= {Moment.PROMPT: round(added)} if added > _NOISE_TOKENS else {}
    if not server_faults:
        _add_tokens(found, samples, baseline)
        found.server_start_ms = round(samples.server_wait_ms) if seen.servers else None
    found.delays = _delays(samples, baseline)
    _add_call_delays(found, samples, baseline)
    return found


def _add_tokens(found: PluginMeasurement, samples: Samples, baseline: Samples) -> None:
    if samples.first_tokens is None or baseline.first_tokens is None:
        return
    added = found.tokens_per_request = max(samples.first_tokens - baseline.first_tokens, 0)
    # The client cuts a long text, so a hook may have printed more than a request holds.
    room = added - found.injected_tokens.get(Moment.PROMPT, 0)
    if (at_start := min(samples.start_tokens, room)) > 0:
        found.injected_tokens[Moment.START] = at_start
    if samples.loaded_tokens is not None and baseline.loaded_tokens is not None:
        found.deferred_tokens = max(samples.loaded_tokens - baseline.loaded_tokens - added, 0)
    elif not samples.seen.servers:
        found.deferred_tokens = 0


def _injected_in_calls(samples: Samples) -> tuple[dict[Moment, int], dict[str, int]]:
    """Return what hooks add to a call, by moment and by tool. A hint given once is left out."""
    usual = {
        (tool, moment): tokens
        for tool, calls in samples.call_tokens.items()
        for moment in calls[0]
        if (tokens := median(each[moment] for each in calls))
    }
    by_moment = {
        moment: round(fmean(n for (_, other), n in usual.items() if other == moment))
        for _, moment in usual
    }
    by_tool = {
        tool: round(sum(n for (other, _), n in usual.items() if other == tool)) for tool, _ in usual
    }
    return by_moment, by_tool


def _added(timings: Sequence[float], without: Sequence[float]) -> Estimate | None:
    if min(len(timings), len(without)) < 2:
        return None
    return with_drift(less(typical(timings), typical(without)), typical(without))


def _delays(samples: Samples, baseline: Samples) -> dict[Moment, Delay]:
    prompt = _added(samples.prompts, baseline.prompts)
    start = _added(samples.starts, baseline.starts)
    added = {
        Moment.START: start and prompt and less(start, prompt),
        Moment.PROMPT: prompt,
        Moment.STOP: _added(samples.stops, baseline.stops),
    }
    return {moment: as_delay(each) for moment, each in added.items() if each}


def _add_call_delays(found: PluginMeasurement, samples: Samples, baseline: Samples) -> None:
    by_tool = {
        tool: as_delay(added)
        for tool in samples.calls
        if (added := _added(samples.timings_of(tool), baseline.calls.get(tool, ())))
    }
    found.call_delays = {tool: delay for tool, delay in by_tool.items() if samples.covering[tool]}
    found.delay_per_call = next(iter(by_tool.values()), None)


def _wishes(samples: Samples, baseline: Samples) -> list[str]:
    """Return what the plugin asked for beyond what the client does by itself, and was denied."""
    seen, usual, wishes = samples.seen, baseline.seen, []
    if hosts := sorted(seen.hosts - usual.hosts):
        more = ", …" if hosts[_MAX_NAMED:] else ""
        wishes.append(f"wants the network ({', '.join(hosts[:_MAX_NAMED])}{more})")
    elif seen.unrouted and not usual.unrouted:
        wishes.append("wants the network")
    if seen.side_requests and not usual.side_requests:
        wishes.append("asks a model itself, which adds a cost and a wait that are not measured")
    return wishes


def _matchers(plugin: Extension) -> str:
    return ", ".join(sorted({hook.matcher for hook in call_hooks(plugin.hooks)})[:_MAX_NAMED])
