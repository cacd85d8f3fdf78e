"""Our readers of free text, each with the inputs that are hardest for it."""

from pathlib import PurePath

from ctxstats.clients.claude.prompts import typed_text
from ctxstats.clients.claude.transcript import TranscriptReader, TranscriptState
from ctxstats.clients.codex.tools import call_input
from ctxstats.core.config import Config
from ctxstats.events.collector import Collector, Rules
from ctxstats.events.edit_prints import print_of_file, prints_of_patch
from ctxstats.events.excerpt import clip, error_line, excerpt
from ctxstats.events.inferred_reports import ContentReader
from ctxstats.events.jsonl import read_lines
from ctxstats.events.measures import count_hedges
from ctxstats.events.plan_steps import plan_from_markdown
from ctxstats.events.profile import Profiles
from ctxstats.events.redaction import redact
from ctxstats.events.redaction.clues import CLUES
from ctxstats.events.redaction.tokens import TOKENS
from ctxstats.events.search_guess import guess_search
from ctxstats.events.shell.analysis import _analyse
from ctxstats.events.shell.patches import patched_files, patched_lines
from ctxstats.events.types import SecretHint
from ctxstats.signals.analysis.instructions import rules_and_revisions
from ctxstats.signals.analysis.statements import Passages, statement_of
from secret_forms import forms

from .pumping import Pump

_RULES = Rules(Profiles.load(), Config())
_ARMOUR = "-----{} PRIVATE KEY-----\n"


def _repeated(units, before=""):
    return [Pump(before, unit, "") for unit in units]


def _read_content(text):
    for profile in _RULES.profiles.by_name.values():
        ContentReader(profile.name, text, keep_words=True).read(profile.content)


def _read_damaged(text):
    collector = Collector(_RULES)
    reader = TranscriptReader(PurePath("a.jsonl"), collector, TranscriptState())
    read_lines(reader, collector, text.encode() + b"}\n")


_FILLINGS = (("", " "), ("a", "\n"), ("q7ZxKw9Vj2Rt5Yb8", ""))
_SECRETS = _repeated(
    [
        *(clue.example.format(value) for clue in CLUES for value in ("", "a1B2c3D4e5 ")),
        *(form.replace("§", value) + end for form in forms("hide ") for value, end in _FILLINGS),
        *(token.prefix for token in TOKENS),
        *(token.example + " " for token in TOKENS[:3]),
        *(_ARMOUR.format(edge) + body for edge in ("BEGIN", "END") for body in ("", "A" * 64)),
        *("a", "a-", "a.", "\\", '"', " "),
    ]
) + _repeated(["A" * 39 + "\n", "A" * 64 + "\n", " "], _ARMOUR.format("BEGIN"))
_SETTINGS = _repeated(["A=b\n", "A=b ", "a", "\n", " ", '"a":"b",', "a:"])
_OUTPUT = _repeated(["error: x\n", "error ", "\n", "E ", "\x1b[", "a", "FAILED a::b\n", "token="])
_COMMANDS = _repeated(
    [
        *(
            "cat a; ",
            "cat a | ",
            "cat a && ",
            "cd a; ",
            "pushd a; ",
            "$(",
            "(",
            "{ ",
            "`",
            "'",
            '"',
        ),
        *(
            "a ",
            "<<E\n",
            "if a; then ",
            "${a:-",
            "[[ ",
            "$((",
            "a=b ",
            "> a ",
            "\\",
            "sudo ",
            "#\n",
        ),
    ]
) + [
    Pump(program, unit, "")
    for program in ("cat ", "sed -i ", "git checkout ", "grep ", "head ", 'echo "', "cat <<E\n")
    for unit in ("a ", "-n ", "../", "$a", "$(a)", "a\n")
]
_POWERSHELL = _repeated(
    ["@'\n", "@'\n\"", "a@'\n'@", "''", '"`', "$(", "{", "cat a; ", "a | "], "cat "
)
_PATCHES = _repeated(
    [
        *("--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n", "diff --git a/a b/a\n", "diff --git ", '"\\'),
        *("*** Update File: a\n", "@@ -1,999999 +1 @@\n", "\n"),
    ]
)
_SCRIPTS = _repeated(['cmd: "ls",', 'cmd: "', "cmd: `", '"*** Begin Patch', "`*** Begin Patch`"])
_RULE = statement_of("Never push tags.")
_PROSE = _repeated(
    ["Never push tags. ", "push tags ", "- no a\n", "Rules:\n", "a, ", "a", " ", "\n", "```", "."]
)
_CONTENT_LINES = [
    "1 1:00a x a_b\n",
    "**Learned**: a.py\n",
    '"a.py": [',
    "a/",
    "a_",
    "aaB",
    "http://",
]
_PLAN_LINES = ["1. `a b`\n", "- a.py\n", "1. ", " ", "## Steps\n", "### 1. a\n", "**a**\n", "# "]

FUNCTIONS = {
    "redact": (redact, _SECRETS),
    "redact, in a .env file": (lambda text: redact(text, SecretHint.ENV_FILE), _SETTINGS),
    "excerpt": (lambda text: excerpt(text, failed=True), _OUTPUT),
    "clip": (lambda text: clip(text, 2_000), _OUTPUT),
    "error_line": (error_line, _OUTPUT),
    "the shell parser": (lambda text: _analyse(text, "/", powershell=False), _COMMANDS),
    "the PowerShell parser": (lambda text: _analyse(text, "/", powershell=True), _POWERSHELL),
    "patched_files": (lambda text: patched_files(text, "/"), _PATCHES),
    "patched_lines": (lambda text: list(patched_lines(text)), _PATCHES),
    "a Codex script": (lambda text: call_input("exec", {"input": text}, "/", _RULES), _SCRIPTS),
    "a damaged line": (_read_damaged, _repeated(["{", "}", '"', "\\", "{}", "\0{", '{"a":'])),
    "typed_text": (typed_text, _repeated(["<ide_a></ide_a>", "<ide_a>", " "])),
    "count_hedges": (count_hedges, _repeated(["`", "```", " might", "i "])),
    "a prompt's rules": (lambda text: list(rules_and_revisions(text)), _PROSE),
    "a summary's statements": (lambda text: Passages([text]).repeat(_RULE), _PROSE),
    "a plugin's content": (_read_content, _repeated(_CONTENT_LINES)),
    "guess_search": (guess_search, _repeated(["[", '{"data":', "no ", "#\n", " "])),
    "written_plan": (plan_from_markdown, _repeated(_PLAN_LINES)),
    "print_of_file": (lambda text: print_of_file("/a", text), _repeated(["1.", "a ", "("])),
    "prints_of_patch": (lambda text: prints_of_patch(text, "/"), _PATCHES),
}
