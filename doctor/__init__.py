"""The checks of `ctx-stats doctor`, which follow an event from the hook to the store."""
