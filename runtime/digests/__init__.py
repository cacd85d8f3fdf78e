"""A long shell result, replaced by what matters in it and a handle to the rest."""

from ctxstats.runtime.digests.answering import answer, shortened

__all__ = ["answer", "shortened"]
