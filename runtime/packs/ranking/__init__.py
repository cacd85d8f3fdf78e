"""Which of a project's files a task is likely to need, and why. See docs/ranking.md."""

from .model import Definition, Frame, Ranked, Ranking
from .ranker import rank

__all__ = ["Definition", "Frame", "Ranked", "Ranking", "rank"]
