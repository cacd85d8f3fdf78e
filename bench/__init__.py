"""A/B benchmarks: the same tasks with a plugin and without, and advice to try in one."""
