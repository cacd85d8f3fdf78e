"""What recorded sessions would have cost under other settings. All of it is pure.

`history` holds the sessions' traces, and `engine` bills one thread again under a `plan`.
`scenarios` gives a plan's cost its range, `levers` finds the plans that are worth trying, and
`proof` measures a change that was made.
"""
