"""`ctx-stats fix`: make a change that `advise` or `whatif` names, and take it back."""

ACTIONS = {
    "apply": "check a change on your Claude Code, and put it in its settings",
    "undo": "take a fix back, and leave all else as it is",
    "list": "each fix, and whether it is still in force (the default)",
}
DEFAULT_ACTION = "list"
