"""`eval responses`: score two sets of answers to labelled prompts by a rubric."""
