"""Telling from a check's output that it failed, since a pipe hides its exit code."""

import re

_LAST_CHARACTERS = 4_000
_COUNT = r"(?<![\d.])[1-9]\d{0,6} (?:failed|failing|errors?)\b"

# A passing test's name can hold any words, and a linter counts the errors that it fixed.
_HARMLESS_LINE = re.compile(
    r"^[ \t]*(?:[✓✔√]|ok |--- PASS|=== RUN).*|^.*(?: PASSED\b| \.\.\. ok$|, 0 remaining\)).*",
    re.MULTILINE,
)
# In a summary, a count stands apart: `1 failed, 2 passed`, but not `got 3 failed logins`.
_FAILING_SUMMARY = re.compile(
    rf"(?:(?<!\w )|(?<=Found )){_COUNT}(?! (?!in |and |generated)\w)"
    r"|^(?:FAIL(?:ED|URES?)?\b|--- FAIL|BUILD FAILED|npm ERR!|error\[E\d+\]:)|: error TS\d",
    re.MULTILINE,
)
# Code under test prints these too.
_ERROR = re.compile(rf"{_COUNT}|^Traceback \(most|^error:", re.MULTILINE)
_PASSING_SUMMARY = re.compile(r"\b[1-9]\d{0,6} pass(?:ed|ing)\b|^(?:OK\b|PASS$|ok\s)", re.MULTILINE)


def reports_failure(output: str) -> bool:
    """Return whether it has a failing summary, or an error that no passing summary follows."""
    end = output[-_LAST_CHARACTERS:]
    if not (_ERROR.search(end) or _FAILING_SUMMARY.search(end)):
        return False
    after_passing = _PASSING_SUMMARY.split(end)[-1]
    return bool(
        _FAILING_SUMMARY.search(_HARMLESS_LINE.sub("", end))
        or _ERROR.search(_HARMLESS_LINE.sub("", after_passing))
    )
