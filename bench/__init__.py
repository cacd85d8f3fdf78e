"""A/B experiments on a plugin: benchmarks, trials on everyday work, and advice to try in them.

`runner.py` runs a `Suite` on a `Testbed`, and keeps its state in an `Experiment`. The verdicts come
from `stats/`.
"""
