"""Outlines of source files. To add a language, add a table to languages.toml and a query file."""
