"""`ctx-stats guard`: opt-in caps on what a session may spend."""

ACTIONS = {
    "enable": "set caps on cost, the usage limit or subagents",
    "allow": "let a session that was stopped go on",
    "status": "the caps, how each session stands, and what is not guarded",
    "disable": "turn the guard off, or drop one project's own caps",
}
