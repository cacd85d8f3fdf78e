"""Working out what a shell command does: the files it reads and edits, its searches and checks.

`parser` and `powershell` reduce a command to a `Script`. `analysis` walks that and adds up the
effects of each program, which `reads`, `edits`, `searches`, `git` and `verification` know.
"""
