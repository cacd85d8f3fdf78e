"""`ctx-stats team`: many machines' numbers together."""

ACTIONS = {
    "init": "create the team's tables in ClickHouse",
    "push": "send shareable summaries to ClickHouse or an OpenTelemetry receiver",
    "usage": "where the team's tokens and dollars went",
    "signals": "each signal, pooled over the team's sessions",
    "compare": "two cohorts of the team's sessions, side by side",
    "retire": "stop trying to reach a server that is gone for good",
}
