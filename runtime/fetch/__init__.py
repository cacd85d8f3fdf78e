"""The engine of `ctx_fetch`: a guarded download, turned into Markdown, captured and cached."""

from ctxstats.runtime.fetch.pages import Page, fetch

__all__ = ["Page", "fetch"]
