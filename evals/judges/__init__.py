"""The `llm-judge.*` signals: what a judge reads, how it is asked, and how it is checked."""
