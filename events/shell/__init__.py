"""What a shell command does: the files it reads and edits, its searches and its checks.

`bash` and `powershell` parse a command into a `Script`. `analysis` walks it and adds up what each
program does, as `reads`, `edits`, `searches`, `git_commands` and `verification` tell.
"""
