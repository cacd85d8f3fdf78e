"""The `packs` part: the files and lines that fit a task, within a token budget.

`ranker` orders the files by the `evidence` for each. `builder` then chooses one of the
`strategies`, which fills a `draft`. No model and no network is used.
"""
