"""What a measured plugin would have cost in the user's recent Claude Code sessions."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from sqlite3 import Connection
from statistics import fmean

from msgspec import Struct, field

from ..clients.claude import CLIENT_ID
from ..events.inventory import Hook
from ..events.moments import Moment
from ..signals.analysis.context.fit import ENOUGH_WEIGHT, pooled
from ..signals.model_names import PUBLIC_SCALES, family_of
from ..signals.plugin_measurement import PluginMeasurement, call_hooks
from ..signals.report import Details, Report
from ..store.filters import Filters
from ..store.sessions import load_report

DAYS = 30


class Month(Struct):
    """The sessions of the last `DAYS` days, each whole. A price is that of one estimated token."""

    sessions: int = 0
    unpriced_sessions: int = 0
    cost_usd: float = 0
    prompts: int = 0
    calls: Counter[str] = field(default_factory=Counter)
    """By tool."""
    standing_usd: float = 0
    """For a token at the start of every agent's context."""
    start_usd: float = 0
    """For a token at the start of the main thread's only."""
    prompt_usd: float = 0
    """For a token beside every prompt."""
    call_usd: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    """For a token beside every call, by tool."""


class Forecast(Struct, kw_only=True):
    cost_usd: float | None = None
    waiting_seconds: float | None = None
    covered_calls: int | None = None
    reason: str | None = None
    """Why a figure is missing."""


def last_month(db: Connection, now: float) -> Month:
    where, values = Filters(since=now - DAYS * 86_400).where_sessions()
    query = f"""
    SELECT s.number, s.id FROM sessions s
    WHERE {where} AND client = ? AND helper_of IS NULL AND requests
    """
    month, scales = Month(), _own_scales(db)
    for number, session in db.execute(query, [*values, CLIENT_ID]).fetchall():
        report = load_report(db, session)
        family = family_of(report.session.model or "")
        _add_session(month, db, number, report, scales.get(family) or PUBLIC_SCALES.get(family, 1))
    return month


def _own_scales(db: Connection) -> dict[str, float]:
    """Return the billed tokens for each estimated one, for the models of which the bills tell."""
    samples = defaultdict(list)
    for family, scale, weight in db.execute("SELECT family, scale, weight FROM fits WHERE weight"):
        samples[family].append((scale, weight))
    fits = {family: pooled(each) for family, each in samples.items()}
    return {family: scale for family, (scale, weight) in fits.items() if weight >= ENOUGH_WEIGHT}


def _add_session(month: Month, db: Connection, number: int, report: Report, scale: float) -> None:
    details = report.details
    prompts = details.effort.prompts if details.effort else len(details.prompts)
    query = """
    SELECT tool, count(*), total(carry_usd / nullif(result_tokens, 0))
    FROM calls WHERE session = ? GROUP BY tool
    """
    calls = db.execute(query, (number,)).fetchall()
    month.sessions += 1
    month.prompts += prompts
    month.calls.update({tool: count for tool, count, _ in calls})
    if details.standing_token_usd is None:
        month.unpriced_sessions += 1
        return
    query = "SELECT avg(agent_type IS NULL) FROM requests WHERE session = ? AND NOT unlogged"
    [(main_share,)] = db.execute(query, (number,))
    month.cost_usd += report.session.cost_usd or 0
    month.standing_usd += scale * details.standing_token_usd
    month.start_usd += scale * details.standing_token_usd * (main_share or 0)
    # A token beside a prompt or a result stays as long as that does, and costs the same.
    month.prompt_usd += scale * prompts * _mean_prompt_price(db, number, details)
    for tool, _, price in calls:
        month.call_usd[tool] += scale * price


def _mean_prompt_price(db: Connection, number: int, details: Details) -> float:
    """Return what a token beside a prompt cost: about as much as one in the next result did."""
    query = """
    SELECT at, carry_usd / result_tokens FROM calls
    WHERE session = ? AND agent_type IS NULL AND carry_usd AND result_tokens ORDER BY at
    """
    results = db.execute(query, (number,)).fetchall()
    # After the last call, the prompts' own average has to do.
    own = (p.cost_usd / p.tokens for p in details.input_parts if p.kind == "prompts" and p.tokens)
    prices = [*(price for _, price in results), next(own, 0.0)]
    times = [at for at, _ in results]
    return fmean([prices[bisect_left(times, each.at)] for each in details.prompts] or [0])


def forecast(month: Month, measured: PluginMeasurement, hooks: Sequence[Hook]) -> Forecast:
    if not month.sessions:
        return Forecast(reason=f"No Claude Code session is recorded in the last {DAYS} days.")
    on_calls = call_hooks(hooks)
    covered = [tool for tool in month.calls if any(hook.matches(tool) for hook in on_calls)]
    is_priced = month.unpriced_sessions < month.sessions
    found = Forecast(
        cost_usd=_dollars(month, measured, covered) if is_priced else None,
        waiting_seconds=_seconds(month, measured, covered),
        covered_calls=sum(month.calls[tool] for tool in covered),
    )
    if not is_priced:
        found.reason = "The models of these sessions have no price."
    elif found.cost_usd is None or found.waiting_seconds is None:
        found.reason = "A figure that it needs could not be measured."
    return found


def _dollars(month: Month, measured: PluginMeasurement, covered: list[str]) -> float | None:
    if measured.tokens_per_request is None:
        return None
    at_start, at_prompt = (
        measured.injected_tokens.get(m, 0) for m in (Moment.START, Moment.PROMPT)
    )
    listed = max(measured.tokens_per_request - at_start - at_prompt, 0)
    dollars = listed * month.standing_usd + at_start * month.start_usd
    dollars += at_prompt * month.prompt_usd
    # A tool that was not tried is taken to get what all that were tried got.
    tried = measured.call_delays
    least = min((measured.call_tokens.get(tool, 0) for tool in tried), default=0)
    for tool in covered:
        tokens = measured.call_tokens.get(tool, 0) if tool in tried else least
        dollars += tokens * month.call_usd.get(tool, 0)
    return round(dollars, 6)


def _seconds(month: Month, measured: PluginMeasurement, covered: list[str]) -> float | None:
    counts = {
        Moment.START: month.sessions,
        Moment.PROMPT: month.prompts,
        Moment.STOP: month.prompts,
    }
    waits = [(measured.delays.get(moment), count) for moment, count in counts.items()]
    waits += [
        (measured.call_delays.get(tool, measured.delay_per_call), month.calls[tool])
        for tool in covered
    ]
    if not all(delay for delay, _ in waits):
        return None
    # Noise would add up over a month's calls, so a delay that may be none counts as none.
    return round(sum(d.ms * count for d, count in waits if d and d.low_ms) / 1000, 1)
