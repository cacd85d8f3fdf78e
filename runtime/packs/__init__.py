"""Context packs: the files that fit a task, within a budget. See docs/packs.md."""
