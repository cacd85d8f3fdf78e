"""Patterns for the output of test runners, compilers, package managers and logs.

They see only lines that were cut to a few hundred characters, which bounds their time.
"""

import re
from enum import Enum, auto


class LineKind(Enum):
    FAILURE = auto()  # A failure, in the form that a known tool prints.
    WARNING = auto()
    MENTION = auto()  # A line with an error word, in no known form.
    SUMMARY = auto()


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns))


# A line with none of these in lower case has no kind. Finding them is far quicker than a regex.
KEYWORDS = (
    *("err", "fail", "warn", "fatal", "panic", "exception", "traceback", "crit", "deprecat"),
    *("not ", "n't", "cannot", "unable", "denied", "refused", "timed out", "timeout", "no such"),
    *("fault", "abort", "killed", "undefined", "vulnerab", "assert", "severe", "conflict"),
    *("***", "___", "---- ", "✕", "✗", "✖", "×", "●", "⚠", "✘", "❌", "\ne  ", "out of memory"),
    *(" passed", " passing", "tests run", "success", "\nran ", "data race"),
)

# What act, Docker, Compose, Turborepo and GitHub's logs put before each line of a job's own.
PREFIX = re.compile(
    r"^(?:\[[^\]\n]{1,60}\] +\| ?|#\d+ \d+\.\d+ |[\w.-]{1,40}-\d+ +\| |[\w@/-]{1,40}:[a-z]{1,20}: "
    r"|(?:[^\t\n]{1,60}\t){2}\d{4}-[\d-]+T[\d:.]+Z )",
    re.MULTILINE,
)
PASSED = _any(
    r"\S+::.* (?:PASSED|SKIPPED|XFAIL)(?: \(.*\))?\s*(?:\[ *\d+%\])?$",  # pytest
    r"(?:\[gw\d+\] \[ *\d+%\] )?PASSED \S+::",
    r"\S+\.py [.sx]+ *(?:\[ *\d+%\])?$|[.sx]+ *\[ *\d+%\]$",
    r".* \.\.\. (?:ok|ignored|skipped .*|expected failure)$",  # unittest, cargo
    r"\s*(?:[✓✔√○↓] |PASS:? *\S*(?: \(.*\))?$)",  # jest, vitest, mocha
    r"\s*(?:ok +\d|ok +\t|# Subtest: )",  # TAP, go
    r"\s*(?:--- (?:PASS|SKIP): |=== (?:RUN|PAUSE|CONT|NAME) )",
    r"\[ +(?:RUN|OK) +\] |.* Test +#\d+: .* Passed +[\d.]+ sec$",  # googletest, ctest
    r"\[INFO\] Tests run: \d+, Failures: 0, Errors: 0, .* Time elapsed",
)
PROGRESS = _any(
    r"\s*(?:Collecting|Downloading|Downloaded|Using cached|Requirement already satisfied:"
    r"|Obtaining|Preparing|Getting requirements|Installing build|Building wheel|Created wheel"
    r"|Stored in directory:|Attempting uninstall:|Found existing installation:|Uninstalling"
    r"|Compiling|Checking|Fresh|Adding|Unpacking|Selecting previously|Setting up|Fetching"
    r"|Processing triggers|Progress|copying|creating|adding|Get:\d+|Hit:\d+|go: downloading) ",
    r"Processing \S+\.whl| \+ [\w.-]+==\S+$",
    r"npm (?:http|timing|sill|silly|verb|verbose|info) ",
    r"\[ *\d+(?:%|/\d+)\] |g?make(?:\[\d+\])?: (?:Entering|Leaving) |checking .*\.\.\. ",
    r"(?:\S*/)?(?:gcc|g\+\+|cc|c\+\+|clang|clang\+\+|ar|ranlib|libtool:) ",
    r"-- (?:Detecting|Check for|Looking for|Performing Test) ",
    r"\[INFO\](?: *-*$| --- | Download| Running | skip | Copying | Using )",
    r".*(?:[━█]{3}|\[=*>? *\] +\d|\d%\|)|(?:remote: )?[A-Z][a-z]+ [a-z]+: +\d+% \(",
    r"[0-9a-f]{12}: (?:Pull|Wait|Verif|Download|Already|Extract)",
)
_CLOCK = r"\d\d:\d\d:\d\d"
TIME = re.compile(rf"{_CLOCK}(?:[.,]\d+)?")
LOG_LINE = _any(
    rf".{{0,40}}{_CLOCK}.{{0,60}}\b(?i:info|debug|trace|notice|warn|warning|error)\b",
    r"\[?(?:INFO|DEBUG|TRACE)\b",
    r'\{.*"(?:level|severity)":',
)

_FAILURE = _any(
    r"\b(?:FAIL|FAILED|FAILURES?|ERRORS?|FATAL|CRITICAL|SEVERE|PANIC|CONFLICT)\b|\bERR[!_]",
    r"(?<![\w./-])(?i:error|fatal|panic)(?:\[[\w-]+\]| [A-Z]+\d+)?:",
    r"^\s*(?:[✕✗✖×✘] |● (?!Console)|not ok\b|npm error |\d+:\d+ +error |Failure/Error:)|❌",
    r"^(?:E {2,}|E: |_{3,} .* _{3,}$|---- .* ----$)",
    r"^\s*(?:Caused by: |Uncaught )?[\w.$]*(?:Error|Exception)(?: \[\w+\])?(?::|$)",
    r"Traceback \(most|Exception in thread| panicked at |\]?: \*\*\* |\*\*\*Failed|DATA RACE",
    r"undefined reference|Segmentation fault",
    r'\b(?:level|severity)"?[=:] ?"?(?:error|fatal|critical|[56]0\b)|\[(?:error|crit|emerg)\]',
)
_WARNING = _any(
    r"\bWARN(?:ING)?\b|(?<![\w./-])(?i:warn(?:ing)?s?)(?![\w/=-]|\.\w)|\wWarning\b|⚠",
    r"\b(?i:deprecated|vulnerabilit(?:y|ies))\b",
)
_MENTION = re.compile(
    r"(?<![\w./-])(?:err|errors?|fail(?:s|ed|ing|ures?)?|fatal|exception|panic(?:ked)?|cannot"
    r"|can't|could not|couldn't|unable to|denied|refused|timed out|timeout|no such|not found"
    r"|abort(?:ed|ing)?|killed|assertion|undefined|out of memory)(?![\w/-]|\.\w)",
    re.IGNORECASE,
)
_NO_ERRORS = re.compile(
    r"\b(?:0|no) (?:errors?|failed|failures?|warnings?|vulnerabilities)\b"
    r'|\b(?:err|errors?|fail|failed|failures?|warnings?)"?[=: ] ?'
    r'(?:(?:0|null|<?nil|none|false)(?=[,;>})]|$| +\w+[=:])|"")',
    re.IGNORECASE,
)
_SUMMARY = _any(
    r"\b\d+ (?:passed|passing|failed|failing)\b|Tests run: \d|^Ran \d+ tests?",
    r"BUILD SUCCESS|^Successfully (?:installed|built)",
)
NAMES_A_FAILURE = _any(
    r"FAIL|not ok|[✕✗✖×✘●❌]|::|^___|^---- |\.\w+[:(]\d",
    r"^\s*(?:\d+:\d+ +error|\d+\) |[A-Z]+\d+ |Failed )",
)
# Failures that have no error word. Unlike the others, this sees the whole text, in lower case.
DIAGNOSTIC = re.compile(
    r"\n(?:[\w./\\@+-]{1,200}\.\w{1,6}:\d{1,9}:\d{1,9}: (?!note:)"  # most linters
    r"|[a-z]{1,5}\d{3,4} [^\n]{1,600}(?=\n {0,9}--> )"  # ruff
    r"| {0,40}\d{1,4}\) \S"  # mocha, rspec, phpunit, playwright
    r"|rspec \./|would reformat)"
)

# A report that runs from one line up to another, whatever is between.
SECTIONS = tuple(
    (re.compile(opening), re.compile(closing))
    for opening, closing in (
        (r"_{3,} .* _{3,}$", r"_{3,} .* _{3,}$|={3,} "),  # pytest
        (r"=+ warnings summary", r"-- Docs: |={3,} "),
        (r"(?:FAIL|ERROR): \S+ \(", r"={20,}$|Ran \d+ test"),  # unittest
        (r"---- .* ----$", r"---- .* ----$|failures:$"),  # cargo
        (r" *● ", r" *● |(?:PASS|FAIL) |Test Suites: "),  # jest
        (r" *\d+\) ", r" *\d+\) |Finished in |FAILURES!|ERRORS!| *\d+ passing"),  # mocha, rspec
        (r" FAIL  ", r"⎯{3}| FAIL  | Test Files "),  # vitest
        (r"panic: |fatal error: |WARNING: DATA RACE", r"exit status |FAIL\b|={18}"),  # go
        (r".*<<< (?:FAILURE|ERROR)!$", r"\[(?:INFO|ERROR|WARNING)\]"),  # maven
    )
)
# Lines that continue a diagnostic, though they are not indented.
CONTINUATION = _any(
    r" *\d* *\|| *(?:-->|= (?:note|help))",
    r"(?:\S+: )?(?:note|help|hint):|Caused by|During handling|The above exception",
)


def classify_line(line: str) -> LineKind | None:
    if PASSED.match(line):  # First, since a test that passed may have any name.
        return None
    rest = _NO_ERRORS.sub("", line)
    if _FAILURE.search(rest):
        return LineKind.FAILURE
    if _SUMMARY.search(line):
        return LineKind.SUMMARY
    if _WARNING.search(rest):
        return LineKind.WARNING
    return LineKind.MENTION if _MENTION.search(rest) else None


def is_routine(line: str) -> bool:
    return bool(PASSED.match(line) or PROGRESS.match(line))
