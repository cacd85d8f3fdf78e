"""The patterns that come from data, and examples of those built from a user's words."""

import fnmatch
import re

from ctxstats.clients import driver_interface, registry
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
    "bench.agents._user_environment": _compiled(
        registry.load_driver(agent).SESSION_VARIABLES for agent in registry.agents()
    ),
    "clients.driver_interface.classify_failure": _compiled(
        driver_interface._FAILURE_PATTERNS.values(), re.IGNORECASE
    ),
    "bench.suite_checks._line_of": _compiled([r"""\A\s*(?:\[\s*\w+\.)?["']?key["']?\s*[=.\]]"""]),
    "evals.responses.rubric.phrase_pattern": [rubric.phrase_pattern("does not halt")],
    "events.redaction.clues._values_after": _compiled(clue.pattern for clue in CLUES),
    "events.redaction.clues._keywords_in": _compiled([b" curl(?= )"]),
    "runtime.index.finder._window": _ESCAPED,
    "runtime.index.file_listing._exclusion_patterns": _GLOB,
    "runtime.index.file_listing._IgnoreFile": _GLOB,
    "runtime.index.file_listing._read_ignore_rules": _GLOB,
    "runtime.memory.learning._Command": _compiled(learning._MANIFESTS),
    "runtime.memory.hook._is_relevant": _compiled(hook._PROMPT_PATTERNS.values(), re.IGNORECASE),
    "runtime.packs.task_parser.role_of": _compiled(
        role.path for role in task_parser._vocabulary().roles.values()
    ),
    "runtime.packs.strategies._uses": _compiled([r"(?<!\w)name(?!\w)"]),
    "runtime.permissions.shell_effects.command_pattern": _compiled(
        [r"\A" + command_pattern("git * a * a * b:*").pattern + r"\Z"], re.DOTALL
    ),
    "runtime.permissions.file_rules.FileRules": _ESCAPED,
    # The price list's own, which see a name of 300 characters at most.
    "signals.price_list._names_exactly": [],
    "signals.price_list._check_patterns": [],
    "signals.session_info.SessionInfo": _compiled(
        app.sandbox.own_folders for app in registry.host_apps()
    ),
    "queries.search._snippet": _ESCAPED,
    "team.exclusion._Pattern": _GLOB,
    "views.terminal._breaks": _compiled([r"\A(?:.+?(?: · |$))", r"\n|[^ \n]+ *| +"]),
}


def shipped_in_profiles():
    for name, profile in Profiles.load().by_name.items():
        for source in filter(None, profile.patterns()):
            yield f"profile {name}", re.compile(source, re.MULTILINE), "findall"
