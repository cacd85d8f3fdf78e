"""`ctx-stats runtime`: the opt-in context runtime."""

ACTIONS = {
    "enable": "turn the runtime on, or some of its parts",
    "disable": "turn it off, or some of its parts",
    "status": "which parts are on, and what keeps any from working",
    "plan": "a session's plan, with its versions, milestones and blockers",
    "memory": "list, add to or forget what is remembered of a project",
    "handoff": "where a session stopped: goal, done, open, failing and next",
    "serve": "the runtime's MCP server, which Claude Code starts",
}
