"""The words for a row of a breakdown, for its cost and for a period."""

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime

from ..core.formatting import time_of_day
from ..queries.breakdown import Cost, Subject
from ..signals.bill import Bill
from ..store.filters import Filters
from ..views.cost_text import marked_estimate, marked_money
from ..views.labels import model_name, tool_name
from ..views.part_names import KIND_NAMES
from ..views.period_text import bill_name, day_name


def cost_words(cost: Cost) -> str:
    if cost.usd is None and cost.is_lower_bound:
        return "unknown"
    return (marked_estimate if cost.is_estimate else marked_money)(cost.usd, cost.is_lower_bound)


def subject_name(subject: Subject, labels: Mapping[str, str]) -> str:
    """Return the name of a row. `labels` are the projects', by folder."""
    dimension, key = subject
    if not key:
        return f"unknown {dimension}"
    if dimension == "branch":
        # The key may come from an address.
        with suppress(ValueError, TypeError, RecursionError):
            project, branch = json.loads(key)
            return f"{labels.get(project, project or 'unknown project')} · {branch or 'no branch'}"
    if dimension == "plugin":
        kind, _, name = key.partition(":")
        return bill_name(Bill(kind=kind, name=name))  # type: ignore[arg-type]
    if dimension == "part":
        return next((name for kind, name in KIND_NAMES.items() if kind == key), key)
    if dimension == "tool":
        return tool_name(key)
    return model_name(key) if dimension == "model" else labels.get(key, key)


def period_words(filters: Filters) -> str:
    since, until = filters.since, filters.until
    if until is None:
        return "all time" if since is None else f"since {_moment(since)}"
    # A period that ends at midnight is named by its last day.
    end = day_name(date.fromtimestamp(until - 1)) if _is_midnight(until) else _moment(until)
    return f"until {end}" if since is None else " to ".join(dict.fromkeys((_moment(since), end)))


def _moment(at: float) -> str:
    day = day_name(date.fromtimestamp(at))
    return day if _is_midnight(at) else f"{day} {time_of_day(at)}"


def _is_midnight(at: float) -> bool:
    return datetime.fromtimestamp(at).time() == datetime.min.time()
