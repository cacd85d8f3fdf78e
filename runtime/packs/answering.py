"""The `packs` part: the first prompt that states a task gets the files that fit it."""

import os
import re
import time

from ctxstats.clients.claude.hook_protocol import MAX_CONTEXT_LENGTH
from ctxstats.events.hook_messages import HookPoint, HookResponse
from ctxstats.events.measures import estimate_tokens
from ctxstats.events.reports import Chunk, ConfigReport, PackFile, PackReport
from ctxstats.events.types import MAIN
from ctxstats.runtime.allowance import allowance
from ctxstats.runtime.occasion import Occasion
from ctxstats.runtime.packs import indexes
from ctxstats.runtime.packs.building import build
from ctxstats.runtime.packs.model import Order, Pack
from ctxstats.runtime.parts import PLUGIN, Part
from ctxstats.runtime.permissions.sessions import permissions_of

_TRIES = 3
"""After so many tasks with no pack, the agent has found its own way."""
_COMMAND = re.compile(r"/[\w:-]+(?:\s|$)")
_CODE = re.compile(r"\w[._/]\w|[a-z][A-Z]|`|[\u3040-\u9fff\uac00-\ud7af]{4}")
_SMALL_TALK = re.compile(
    "hi|hello|hey|there|thanks|thank|you|please|yes|no|ok|okay|good|morning|afternoon|evening"
    "|how|are|go|on|ahead|continue|carry|keep|going|do|it|claude"
)
_LEAST_WORDS = 3
_TAKE_TRY = """
INSERT INTO packed VALUES (:session, :at, 1)
ON CONFLICT (session) DO UPDATE SET tries = tries + 1 WHERE tries < :most
"""


def answer(occasion: Occasion) -> HookResponse:
    question = occasion.question
    if question.moment is not HookPoint.PROMPTED:
        return _begin(occasion)
    if question.agent != MAIN or not states_a_task(question.prompt) or not _takes_try(occasion):
        return HookResponse()
    began = time.perf_counter()
    pack = _pack(occasion)
    if pack.text:
        _close(occasion)
    milliseconds = round((time.perf_counter() - began) * 1000, 1)
    return HookResponse(context=pack.text, reports=(_report(occasion, pack, milliseconds),))


def states_a_task(prompt: str) -> bool:
    """Not a greeting or a bare command: it has a few words of substance, or a name from code."""
    text = _COMMAND.sub("", prompt[:2_000], count=1) if _COMMAND.match(prompt) else prompt[:2_000]
    words = re.findall(r"\w+", text.lower())
    telling = [word for word in words if not _SMALL_TALK.fullmatch(word)]
    return bool(_CODE.search(text)) or (len(words) >= _LEAST_WORDS and len(telling) > 1)


def _begin(occasion: Occasion) -> HookResponse:
    question, chosen = occasion.question, occasion.site.config.runtime.pack_strategy
    if question.moment is HookPoint.RESUMED:
        _close(occasion)
    elif chosen != "bypass":
        indexes.warm(occasion.site)
    if chosen == "auto":
        return HookResponse()
    report = ConfigReport(session_id=question.session, plugin=PLUGIN, strategy=chosen)
    return HookResponse(reports=(report,))


def _takes_try(occasion: Occasion) -> bool:
    values = {"session": occasion.question.session, "at": occasion.now, "most": _TRIES}
    with occasion.site.db() as db:
        return db.execute(_TAKE_TRY, values).rowcount > 0


def _close(occasion: Occasion) -> None:
    row = (occasion.question.session, occasion.now, _TRIES)
    with occasion.site.db() as db:
        db.execute("INSERT OR REPLACE INTO packed VALUES (?, ?, ?)", row)


def _pack(occasion: Occasion) -> Pack:
    site, question = occasion.site, occasion.question
    chosen = site.config.runtime.pack_strategy
    if chosen == "bypass":
        return Pack("bypass", "runtime.pack_strategy asks for no pack.")
    if (rules := permissions_of(occasion)) is None:
        return Pack("bypass", "The session's start was missed, so its deny rules are not known.")
    if reasons := rules.reasons_against("ctx_read"):
        return Pack("bypass", f"No file is given, since {reasons[0]}.")
    folder = os.path.realpath(question.cwd or site.top)
    order = Order(
        question.prompt,
        _budget(occasion),
        None if chosen == "auto" else chosen,
        may_read=lambda path: rules.may_read(site.top / path),
        spelling=lambda path: os.path.relpath(site.top / path, folder),
        is_unasked=True,
    )
    try:
        with indexes.at_once(site) as index:
            return build(index.tree, order)
    except indexes.NoIndexError as error:
        return Pack("bypass", str(error))


def _budget(occasion: Occasion) -> int:
    """Where the client's limit binds, the other parts keep their share of that too."""
    total, ours = occasion.site.config.runtime.context_tokens, allowance(Part.PACKS, occasion)
    limit = MAX_CONTEXT_LENGTH // 4 - 1
    return ours if total <= limit else ours * limit // total


def _report(occasion: Occasion, pack: Pack, milliseconds: float) -> PackReport:
    """Only what the agent was given counts as selected."""
    given = [file for file in pack.files if file.shown != "nothing"]
    keeps_text = occasion.site.config.store.text
    return PackReport(
        session_id=occasion.question.session,
        plugin=PLUGIN,
        note=pack.reason,
        files=tuple(PackFile(path=file.path, preloaded=bool(file.passages)) for file in given),
        chunks=tuple(
            Chunk(
                path=file.path,
                start_line=first,
                end_line=last,
                text=text if keeps_text else "",
                tokens=estimate_tokens(text),
            )
            for file in given
            for first, last, text in file.passages
        ),
        strategy=pack.strategy,
        tokens=pack.tokens,
        latency_ms=milliseconds,
    )
