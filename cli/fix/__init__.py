"""`ctx-stats fix`: make a change that `advise` or `whatif` names, and take it back."""

ACTIONS = {
    "apply": "check a change on your Claude Code, and put it in its settings",
    "undo": "take a fix back, and leave all else as it is",
    "list": "each fix, and what it has saved (the default)",
}
DEFAULT_ACTION = "list"
