"""A benchmark's results, in the terminal, as Markdown and as a page."""
