"""A benchmark's report: its content, its plots, its formats and its shareable form."""
