"""Matching a gitignore pattern that a repository wrote, in bounded time."""

from pathspec import RegexPattern

# Each wildcard multiplies the time that a path can take by its length.
_FEW_WILDCARDS = 3
_MOST_SECONDS = 0.05


def covers(pattern: RegexPattern, path: str, *, in_doubt: bool) -> bool:
    """`in_doubt` is the answer if time runs out: the one that keeps the file from the agent."""
    if pattern.regex is None:
        return False
    source = pattern.regex.pattern
    if source.count("*") + source.count("+") <= _FEW_WILDCARDS:
        return pattern.regex.search(path) is not None
    import regex

    try:
        return regex.search(source, path, timeout=_MOST_SECONDS) is not None
    except (TimeoutError, regex.error):
        return in_doubt
