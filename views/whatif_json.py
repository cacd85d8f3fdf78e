"""The JSON of `whatif`, and of the changes that `advise` gives."""

from ..queries.whatif import Replay, Scenario
from ..replay.scenarios import Outcome
from . import scenario_text as text
from .json_output import Entry, lower_bound_entry


def whatif_json(replay: Replay) -> Entry:
    has_sessions = bool(replay.sessions)
    return {
        "sessions": replay.sessions,
        "sessions_left_out": sum(replay.left_out.values()),
        "left_out": [{"reason": why, "sessions": n} for why, n in replay.left_out.items()],
        "billed_usd": _usd(replay.billed_usd) if has_sessions else None,
        "replayed_usd": _usd(replay.replayed_usd) if has_sessions else None,
        "carried_over_usd": _usd(replay.carried_over_usd) if has_sessions else None,
        "sessions_near_bill": replay.sessions_near,
        **lower_bound_entry(replay.lower_bound_reasons),
        "scenarios": list(map(scenario_entry, replay.scenarios)),
        "windows": list(map(_window_entry, replay.windows)),
    }


def scenario_entry(scenario: Scenario) -> Entry:
    outcome, clients = scenario.outcome, scenario.clients
    low, high = outcome.saving_range
    # It has one id and one setting only if it is one change to one client.
    is_single = len(scenario.changes) == len(clients) == 1 and scenario.is_only_settings
    change = scenario.changes[0] if is_single else None
    return {
        "name": text.scenario_name(scenario),
        "id": change and text.change_id(change, clients[0]),
        "options": text.scenario_options(scenario),
        "clients": clients,
        "sessions": scenario.sessions,
        "cost_usd": _usd(outcome.cost_usd),
        "low_usd": _usd(outcome.low_usd),
        "high_usd": _usd(outcome.high_usd),
        "basis": outcome.basis,
        "saving_usd": _usd(outcome.saving_usd),
        "saving_low_usd": _usd(low),
        "saving_high_usd": _usd(high),
        "compactions": outcome.compactions,
        "assumptions": list(text.assumptions(scenario)),
        "setting": change and text.setting_of(scenario.as_in_settings(change), clients[0]),
        "commands": text.apply_commands(scenario),
        "trial": text.trial_command(scenario),
        "limits": [
            {
                "client": each.client,
                "window_minutes": each.window_minutes,
                "points_saved": round(each.saved.points, 2),
                "error": round(each.saved.error, 2),
                "sessions": each.sessions,
            }
            for each in scenario.limits
        ],
    }


def _window_entry(outcome: Outcome) -> Entry:
    return {
        "client": outcome.plan.client,
        "compact_at": outcome.plan.compact_at,
        "cost_usd": _usd(outcome.cost_usd),
        "compactions": outcome.compactions,
    }


def _usd(dollars: float) -> float:
    return round(dollars, 6) + 0.0
