"""The command line. Each command parses its options, calls a lower layer and prints.

A command is a module with `configure(parser)`, `run(args)` and perhaps an `EPILOG` for its help.
`run` returns an exit code, or None for 0. A command may also be a package that lists such modules
in `ACTIONS`. It is named in `main.py`, has examples in `examples.py`, and is imported only to run.
"""
