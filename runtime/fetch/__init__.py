"""What `ctx_fetch` does: a guarded download, converted to Markdown, captured and cached."""
