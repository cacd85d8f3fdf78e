"""The command line. Each command parses its options, calls a lower layer and prints.

A command is a module, or a folder with a module for each action, that has `configure(parser)` and
`run(args)`. It is listed in `main.py`, has examples in `examples.py`, and is imported only when it
runs.
"""
