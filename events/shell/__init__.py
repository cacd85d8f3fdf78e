"""What a shell command does: the files it reads and edits, and whether it searches or verifies."""

from .analysis import analyse
from .effects import EVERYTHING, Effects, FileRead
from .patches import patched_files

__all__ = ["EVERYTHING", "Effects", "FileRead", "analyse", "patched_files"]
