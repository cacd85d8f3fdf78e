"""The engine of `ctx_fetch`: a guarded download, turned into Markdown, captured and cached."""
