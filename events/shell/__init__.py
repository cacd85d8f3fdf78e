"""What a shell command does: the files it reads and edits, and whether it searches or verifies."""

from ctxstats.events.shell.analysis import analyse
from ctxstats.events.shell.effects import EVERYTHING, Effects, FileRead
from ctxstats.events.shell.patches import patched_files

__all__ = ["EVERYTHING", "Effects", "FileRead", "analyse", "patched_files"]
