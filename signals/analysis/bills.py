"""What each plugin, hook and MCP server cost in one session. Every figure adds across sessions."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from ...events.inventory import TRIED_TOOLS, Hook
from ...events.measures import content_hash
from ...events.moments import MOMENTS, Moment
from ...events.profile import EXPERIMENT
from ...events.reports import ErrorReport, UsageReport
from ...events.types import HookRun, Injection, ToolsOffered, Usage
from ..bill import PLACES, Bill, Party, SharedText, WaitKind, Waits
from ..bill_sums import merged
from ..declare import Analysis
from ..display_names import RECORDER, hook_name
from ..plugin_measurement import call_hooks
from ..prices import PICO
from ..records import UNKNOWN_PLUGIN, Call, by_position, dollars_of
from .attribution import cost_parts, standing_token_usd
from .completeness import billed_requests, gaps
from .context.charges import Charges
from .delays import TIMED_EVENTS, hook_waits
from .owners import Owner, Owners
from .plugin_reports import reports
from .presence import plugins
from .redirects import redirects, spent
from .timeline import threads

_HOLD_NOTHING_UP = {"Notification", "InstructionsLoaded"}


class _Bills:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.owners = analysis.get(Owners)
        self.all: dict[Owner, Bill] = {}

    def of(self, owner: Owner) -> Bill:
        if owner not in self.all:
            self.all[owner] = Bill(kind=owner.kind, name=owner.name)
        return self.all[owner]

    def of_profile(self, name: str) -> Bill:
        return self.of(self.owners.profiled(name))

    def of_server(self, server: str) -> Bill:
        """Return a server's bill, which for a plugin's own server is the plugin's."""
        bill = self.of(self.owners.of_server(server))
        bill.server_sessions = 1
        return bill

    def of_prefix(self, name: str) -> Bill:
        """Return the bill for a prefix of skills' names: a plugin's, or a folder's of commands."""
        plugin = Owner("plugin", name)
        return self.of(plugin if plugin in self.all else Owner("skills", name))

    def has_waits(self, owner: Owner) -> bool:
        """Return whether all its hooks are known. Without an inventory, a plugin's may not be."""
        return owner in self.owners.extensions or (owner.kind == "hook" and owner.label != RECORDER)

    def party(self, owner: Owner, tried_as: str = "") -> Party:
        return Party(owner.label, self.of(owner).revision or "", tried_as)


def bills(analysis: Analysis) -> list[Bill]:
    """Return the session's bills. A plugin's helper session is billed whole to that plugin."""
    session = analysis.session
    if session.info.helper_of == EXPERIMENT:
        return []
    if helper_of := session.info.helper_of:
        bill = Bill(kind="plugin", name=helper_of, sessions=0, helper_sessions=1)
        bill.helper_usd = dollars_of(analysis.get(billed_requests))
        bill.unpriced_sessions = int(bool(analysis.get(gaps)))
        return [bill]

    found = _Bills(analysis)
    for plugin in analysis.get(plugins):
        found.of_profile(plugin)
    for offer in session.all(ToolsOffered):
        found.of_server(offer.server)
    _add_inventory(found)
    _add_calls(found)  # Before the parts, so that a server makes its plugin known to its skills.
    _add_parts(found)
    _add_injections(found)
    _add_runs(found)
    _add_waits(found)
    _add_standing_price(found)
    _add_redirects(found)
    _add_reports(found)
    if any(request.cost is None for request in analysis.requests):
        for bill in found.all.values():
            bill.unpriced_sessions = 1
    return [found.all[key].rounded() for key in sorted(found.all)]


def _add_inventory(found: _Bills) -> None:
    for owner, extensions in found.owners.extensions.items():
        # A plugin may also put hooks of its own into the settings.
        bill, latest = found.of(owner), max(reversed(extensions), key=lambda e: e.kind == "plugin")
        bill.version, bill.source = latest.version or None, latest.source or None
        bill.problem = latest.problem or None
        bill.revision = latest.revision if latest.kind == "plugin" else None
        bill.moments = sorted({h.moment for each in extensions for h in each.hooks if h.moment})
        blocking = (h for each in extensions for h in each.hooks if not (h.is_async or h.moment))
        bill.untimed_events = sorted({hook.event for hook in blocking} - _HOLD_NOTHING_UP)
        if latest.kind == "plugin":
            bill.commands = sorted({content_hash(h.log_name) for h in latest.hooks})


def _add_parts(found: _Bills) -> None:
    """Add the parts of the context that are named after a plugin or a server."""
    for part in found.analysis.get(cost_parts):
        name, tokens = part.name or "", part.tokens or 0
        plugin, colon, _ = name.partition(":")
        if part.kind == "mcp_server" and name:
            bill = found.of_server(name)
            bill.listed_tokens += tokens
        elif name and (part.kind == "skills" or (part.kind == "skill" and colon)):
            bill = found.of_prefix(plugin)
            bill.listed_tokens += tokens if part.kind == "skills" else 0
            bill.skill_tokens += tokens if part.kind == "skill" else 0
        elif part.kind == "injection" and name not in ("", UNKNOWN_PLUGIN):
            bill = found.of_profile(name)
        else:
            continue
        bill.add_carry(part.cost_usd)


def _texts(found: _Bills) -> Iterator[tuple[Injection | Call, Moment | None, tuple[Owner, ...]]]:
    """Yield each injection and each hook's refusal of a call, with who could have written it."""
    for each in sorted(found.analysis.session.all(Injection), key=by_position):
        yield each, MOMENTS.get(each.hook), found.owners.of_injection(each)
    for call in found.analysis.calls:
        if call.output and call.output.by_hook:
            # No measurement provokes a refusal, so it has no moment to be settled at.
            yield call, None, found.owners.of_refusal(call)


def _add_injections(found: _Bills) -> None:
    charges = found.analysis.get(Charges)
    shared: dict[tuple[Moment | None, tuple[Owner, ...]], list[Injection | Call]] = defaultdict(
        list
    )
    for each, moment, possible in _texts(found):
        if len(possible) == 1:
            bill = found.of(possible[0])
            bill.injected_tokens += charges.tokens(each)
            bill.refusals += isinstance(each, Call)
            # What a plugin injected is a part of the context, and is in its bill already.
            if bill.kind != "plugin" or isinstance(each, Call):
                bill.add_carry(charges.carry(each))
        elif possible:
            shared[moment, possible].append(each)
    for (moment, possible), texts in shared.items():
        tokens = sum(map(charges.tokens, texts))
        rounds = len({_round_of(each, found.analysis) for each in texts})
        usd = round(sum(charges.carry(each) or 0 for each in texts), 9)
        for owner in possible:
            others = tuple(found.party(each) for each in possible if each != owner)
            text = SharedText(found.party(owner), moment, others, rounds, len(texts), tokens, usd)
            found.of(owner).shared_text.append(text)


def _round_of(text: Injection | Call, analysis: Analysis) -> tuple[str, int]:
    """Return the agent, and the number of its request that first held the text."""
    turns = analysis.get(threads)[text.agent].turns
    return text.agent, bisect_right(turns, text.position or 0, key=lambda turn: turn.position)


def _add_standing_price(found: _Bills) -> None:
    """Let a measurement add start-up text that the log does not show, such as an output style."""
    for owner, extensions in found.owners.extensions.items():
        bill = found.of(owner)
        # A server that the log does not show had failed, and added nothing.
        if bill.revision and not (bill.listed_tokens or any(each.servers for each in extensions)):
            bill.standing_usd = found.analysis.get(standing_token_usd) or 0


def _add_runs(found: _Bills) -> None:
    for run in found.analysis.session.all(HookRun):
        # The recorder is no plugin. It is listed only if it held the session up, or failed.
        if not (run.duration_ms or run.failed) and hook_name(run.command) == RECORDER:
            continue
        possible = found.owners.of_run(run)
        if len(possible) > 1:
            for owner in possible:
                found.of(owner).shared_errors += run.failed
            continue
        bill = found.of(possible[0])
        bill.hook_runs += 1
        bill.errors += run.failed
        if run.duration_ms is not None:
            bill.timed_runs += 1
            bill.hook_ms += run.duration_ms
            if not (run.hook in TIMED_EVENTS and found.has_waits(possible[0])):
                bill.other_hook_ms += run.duration_ms


def _add_waits(found: _Bills) -> None:
    @cache
    def party(owner: Owner, event: str, subject: str) -> Party:
        hooks = (hook for each in found.owners.extensions.get(owner, ()) for hook in each.hooks)
        return found.party(owner, _tried_as([h for h in hooks if h.moment], event, subject))

    for wait in found.analysis.get(hook_waits):
        tool = wait.subject if PLACES[wait.moment] == "call" else ""
        for owner, told, ms, others in wait.shares:
            if found.has_waits(owner):
                own, *theirs = (party(each, wait.event, wait.subject) for each in (owner, *others))
                kind = WaitKind(own, wait.moment, tool, told, tuple(theirs))
                found.of(owner).waits.append(Waits(kind, 1, ms or 0))
    for bill in found.all.values():
        bill.waits = merged(bill.waits)


def _tried_as(hooks: list[Hook], event: str, subject: str) -> str:
    """Return the tool or moment at which a measurement runs the hooks of this wait, or ""."""

    def run(of: list[Hook], name: str) -> set[Hook]:
        return {hook for hook in of if not name or hook.matches(name)}

    if PLACES[moment := MOMENTS[event]] != "call":
        own = [hook for hook in hooks if hook.event == event]
        return moment if run(own, subject) == run(own, subject and "startup") else ""
    own = call_hooks(hooks)
    tried = sorted(TRIED_TOOLS, key=lambda tool: tool != subject)
    alike = (tool for tool in tried if run(own, tool) == run(own, subject))
    return next(alike, "") if any(hook.event == event for hook in own) else ""


def _add_calls(found: _Bills) -> None:
    charges = found.analysis.get(Charges)
    for call in found.analysis.calls:
        if call.input.server and call.valid:
            _add_server_call(found.of_server(call.input.server), call, charges)
        plugin, colon, _ = call.input.spawns.partition(":")
        if colon and call.valid:
            found.of_prefix(plugin).agent_runs += 1


def _add_server_call(bill: Bill, call: Call, charges: Charges) -> None:
    bill.calls += 1
    bill.result_tokens += charges.tokens(call)
    if carry := charges.carry(call):
        bill.result_usd = (bill.result_usd or 0) + carry
    bill.errors += bool(call.output and call.output.server_broke)
    # Only the client's own durations: timestamps would count a permission prompt.
    if call.ran and (ms := call.duration_ms) is not None:
        bill.timed_calls += 1
        bill.call_ms += ms
    if call.output and call.output.searched and (call.input.role or call.output.searched.is_guess):
        bill.searches += 1
        bill.estimated_searches += call.output.searched.is_guess
        bill.search_hits += call.output.searched.hits > 0
    if call.output and call.output.fetched:
        bill.fetches += call.output.fetched.fresh + call.output.fetched.cached
        bill.fetch_hits += call.output.fetched.cached


def _add_redirects(found: _Bills) -> None:
    everyone = found.analysis.get(redirects)
    for plugin in {redirect.plugin for redirect in everyone} - {UNKNOWN_PLUGIN}:
        own = [redirect for redirect in everyone if redirect.plugin == plugin]
        bill = found.of_profile(plugin)
        bill.redirects, bill.fought_redirects = len(own), sum(r.fought for r in own)
        bill.redirect_turns, bill.redirect_usd = spent(own)


def _add_reports(found: _Bills) -> None:
    analysis = found.analysis
    for _, error in reports(analysis, ErrorReport):
        found.of_profile(error.plugin).errors += 1
    for event, report in reports(analysis, UsageReport):
        bill = found.of_profile(report.plugin)
        usage = Usage(
            input=report.input_tokens,
            output=report.output_tokens,
            cache_read=report.cache_read_tokens,
            cache_write=report.cache_write_tokens,
        )
        bill.own_model_tokens += usage.context + usage.output
        if rates := analysis.session.config.prices.rates(report.model, event.at, usage):
            bill.own_model_usd = (bill.own_model_usd or 0) + rates.cost(usage) / PICO
        else:
            bill.unpriced_sessions = 1
