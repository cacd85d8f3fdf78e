"""What a file defines and imports. A new language is a row of `languages.toml` and a query."""

from os import PathLike, fspath

from ctxstats.runtime.outline.headings import headings
from ctxstats.runtime.outline.model import Import, Outline, Symbol
from ctxstats.runtime.outline.syntax import language_of, parse

__all__ = ["Import", "Outline", "Symbol", "language_of", "outline", "symbols"]

_MARKDOWN = (".md", ".markdown", ".mdx")


def outline(path: str | PathLike[str], text: str) -> Outline:
    """Empty for a language that we don't know. Lines end at `\\n` and count from 1."""
    name = fspath(path)
    if name.lower().endswith(_MARKDOWN):
        return Outline(headings(text), [])
    language = language_of(name)
    return parse(language, text) if language else Outline([], [])


def symbols(path: str | PathLike[str], text: str) -> list[Symbol]:
    """In the file's order, each before those that it holds."""
    return outline(path, text).symbols
