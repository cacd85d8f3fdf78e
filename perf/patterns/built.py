"""The patterns that come from data, and examples of those built from a user's words."""

import fnmatch
import re

from ctxstats.clients import driver_interface
from ctxstats.evals.responses import rubric
from ctxstats.events.profile import Profiles
from ctxstats.events.redaction.clues import CLUES
from ctxstats.runtime.memory import hook, learning
from ctxstats.runtime.packs import task_parser
from ctxstats.runtime.permissions.shell_effects import command_pattern


def _compiled(sources, flags=0):
    return [re.compile(source, flags) for source in sources]


_ESCAPED = _compiled(["aab|ab"], re.IGNORECASE)
_GLOB = _compiled([r"\A" + fnmatch.translate("*a*a*a*.b")])

BUILT = {
    "bench.agents.progress.failure_of": _compiled(
        driver_interface._FAILURE_PATTERNS.values(), re.IGNORECASE
    ),
    "bench.suite_checks._line_of": _compiled([r"""\A\s*(?:\[\s*\w+\.)?["']?key["']?\s*[=.\]]"""]),
    "evals.responses.rubric._pattern_problem": [],
    "evals.responses.rubric.phrase_pattern": [rubric.phrase_pattern("does not halt")],
    "events.redaction.clues._follow": _compiled(clue.pattern for clue in CLUES),
    "events.redaction.clues._keywords_in": _compiled([b" curl(?= )"]),
    "runtime.index.excerpts._window": _ESCAPED,
    "runtime.index.exclusions._patterns": _GLOB,
    "runtime.index.ignoring.IgnoreFile": _GLOB,
    "runtime.index.ignoring._rule": _GLOB,
    "runtime.memory.commands.Plain": _compiled(learning._MANIFESTS),
    "runtime.memory.recalling._fits": _compiled(hook._PROMPT_PATTERNS.values(), re.IGNORECASE),
    "runtime.packs.ranking.vocabulary.role_of": _compiled(
        role.path for role in task_parser._vocabulary().roles.values()
    ),
    "runtime.packs.tracing._uses": _compiled([r"(?<!\w)name(?!\w)"]),
    "runtime.permissions.commands.command_pattern": _compiled(
        [r"\A" + command_pattern("git * a * a * b:*").pattern + r"\Z"], re.DOTALL
    ),
    "runtime.permissions.files.FileRules": _ESCAPED,
    # A hook's matcher, which sees only a tool's name.
    "runtime.permissions.guards._matches": [],
    # The price list's own, which see a name of 300 characters at most.
    "signals.price_list._names_exactly": [],
    "signals.price_list._check_patterns": [],
    "store.search._snippet": _ESCAPED,
    "team.exclusion._Entry": _GLOB,
    "views.terminal._breaks": _compiled([r"\A(?:.+?(?: · |$))", r"\n|[^ \n]+ *| +"]),
}


def shipped_in_profiles():
    for name, profile in Profiles.load().by_name.items():
        for source in filter(None, profile.patterns()):
            yield f"profile {name}", re.compile(source, re.MULTILINE), "findall"
