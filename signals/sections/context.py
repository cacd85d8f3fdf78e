"""How well a plugin's pack fitted the task.

S is the files that it selected, U those that the agent read or edited, and R the relevant ones.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Unpack

from ctxstats.events.reports import Lines, PackReport
from ctxstats.events.types import Client, Injection
from ctxstats.signals.analysis.reported import latest, report_evidence, reports
from ctxstats.signals.analysis.timeline import main_thread, only
from ctxstats.signals.analysis.truth import (
    NO_PACK,
    NO_TRUTH,
    Pack,
    edits_of,
    files_read,
    files_used,
    pack,
    reads_of,
    truth,
)
from ctxstats.signals.declare import (
    NO_CALL,
    About,
    Better,
    Evidence,
    Sheet,
    Signal,
    Type,
    call_evidence,
    signal,
)
from ctxstats.signals.reading import Basis, Reading, estimated, measured, ratio, reported, unknown
from ctxstats.signals.records import Call, Request
from ctxstats.signals.sections.usage import NO_REQUEST, UNMARKED_INJECTIONS

Files = frozenset[str]

_PACKS = report_evidence(PackReport)
_EMPTY_PACK = "The pack selected no file."


@signal(
    "plugin.context_files_selected",
    Type.LIST,
    meaning="The files that the plugin selected.",
    formula="S: every file in the session's pack reports.",
    pitfall="Selected is not pre-loaded: a pack may only name a file.",
    evidence=_PACKS,
)
def context_files_selected(sheet: Sheet) -> Reading:
    packed = sheet.get(pack)
    return reported(sorted(packed.selected)) if packed else unknown(NO_PACK)


def _use_evidence(sheet: Sheet) -> Iterator[Evidence]:
    for call in sheet.session.all(Call):
        if call.edited:
            yield call_evidence(call, f"edited {', '.join(edits_of(sheet, call))}")
        elif call.succeeded and (read := reads_of(sheet, call)):
            yield call_evidence(call, f"read {', '.join(read)}")


@signal(
    "harness.context_files_used_by_agent",
    Type.LIST,
    meaning="The files that the agent read or edited.",
    formula="U: by a file tool, a ctx tool, a patch or a shell command, relative to the project.",
    pitfall="Files that a script or a formatter touches are not seen.",
    evidence=_use_evidence,
)
def context_files_used_by_agent(sheet: Sheet) -> Reading:
    if not sheet.session.all(Call):
        return unknown(NO_CALL)
    return measured(sorted(sheet.get(files_used)))


def _missed(sheet: Sheet) -> list[str]:
    packed = sheet.get(pack)
    return sorted(sheet.get(truth).files - packed.selected) if packed else []


@signal(
    "derived.missed_relevant_files",
    Type.LIST,
    better=Better.LOWER,
    meaning="The relevant files that the pack left out.",
    formula="R − S.",
    pitfall="A gold patch names the files to change, not all those worth reading.",
    evidence=lambda sheet: [Evidence(0, path) for path in _missed(sheet)],
)
def missed_relevant_files(sheet: Sheet) -> Reading:
    if not sheet.get(pack):
        return unknown(NO_PACK)
    return reported(_missed(sheet)) if sheet.get(truth).files else unknown(NO_TRUTH)


def _share_of_files(
    signal_id: str,
    of: Callable[[Sheet, Pack], Files],
    where: Callable[[Sheet, Pack], Files],
    when_empty: str,
    **about: Unpack[About],
) -> Signal:
    """Declare the share of the files `of` that are also among `where`."""

    def evidence(sheet: Sheet) -> Iterator[Evidence]:
        if packed := sheet.get(pack):
            counted = where(sheet, packed)
            yield from (Evidence(0, path, path in counted) for path in sorted(of(sheet, packed)))

    @signal(signal_id, Type.RATIO, evidence=evidence, **about)
    def share(sheet: Sheet) -> Reading:
        packed = sheet.get(pack)
        if packed is None:
            return unknown(NO_PACK)
        below = of(sheet, packed)
        return ratio(len(below & where(sheet, packed)), len(below), when_empty, Basis.REPORTED)

    return share


context_precision = _share_of_files(
    "derived.context_precision",
    of=lambda _, packed: packed.selected,
    where=lambda sheet, _: sheet.get(files_used),
    when_empty=_EMPTY_PACK,
    better=Better.HIGHER,
    meaning="Share of the selected files that the agent used.",
    formula="S∩U ÷ S.",
    pitfall="A tiny pack scores well, so read it with recall.",
)

context_recall = _share_of_files(
    "derived.context_recall",
    of=lambda sheet, _: sheet.get(files_used),
    where=lambda _, packed: packed.selected,
    when_empty="The agent used no file.",
    better=Better.HIGHER,
    meaning="Share of the files that the agent used which the pack had selected.",
    formula="S∩U ÷ U.",
    pitfall="A pack of everything scores well, so read it with precision.",
)

context_relevant_recall = _share_of_files(
    "derived.context_relevant_recall",
    of=lambda sheet, _: sheet.get(truth).files,
    where=lambda _, packed: packed.selected,
    when_empty=NO_TRUTH,
    better=Better.HIGHER,
    meaning="Share of the relevant files that the pack selected.",
    formula="S∩R ÷ R.",
    pitfall="With one relevant file it is all or nothing.",
)

context_bloat_score = _share_of_files(
    "derived.context_bloat_score",
    of=lambda _, packed: packed.selected,
    where=lambda sheet, packed: packed.selected - sheet.get(files_used),
    when_empty=_EMPTY_PACK,
    better=Better.LOWER,
    meaning="Share of the selected files that the agent never touched.",
    formula="(S − U) ÷ S.",
    pitfall="A pre-loaded file can help without being touched.",
)

file_read_avoidance_ratio = _share_of_files(
    "runtime.file_read_avoidance_ratio",
    of=lambda sheet, packed: packed.preloaded | sheet.get(files_read),
    where=lambda sheet, packed: packed.preloaded - sheet.get(files_read),
    when_empty="No file was pre-loaded or read.",
    better=Better.HIGHER,
    meaning="Share of files that were pre-loaded and then not read.",
    formula="(P − D) ÷ (P ∪ D), where P is the files pre-loaded and D the files read.",
    pitfall="An upper bound: the agent may never have needed them, and a file counts even if "
    "only some of its lines were given. Read it with bloat.",
)


def _overlap(one: Lines, other: Lines) -> bool:
    end = min(one.end_line or math.inf, other.end_line or math.inf)
    return max(one.start_line, other.start_line) <= end


def _chunk_evidence(sheet: Sheet) -> list[Evidence]:
    packed, relevant = sheet.get(pack), defaultdict(list)
    for lines in sheet.get(truth).lines:
        relevant[lines.path].append(lines)
    return [
        Evidence(
            0,
            f"{chunk.path}:{chunk.start_line}-{chunk.end_line or 'end'}",
            counted=not any(_overlap(chunk, lines) for lines in relevant.get(chunk.path, ())),
        )
        for chunk in (packed.chunks if packed and relevant else ())
    ]


@signal(
    "derived.context_noise_ratio",
    Type.RATIO,
    better=Better.LOWER,
    meaning="Share of the pack's chunks that miss every relevant line.",
    formula="Pack chunks that overlap no relevant line range ÷ pack chunks.",
    pitfall="Code near a change is often needed, and still counts as noise.",
    evidence=_chunk_evidence,
)
def context_noise_ratio(sheet: Sheet) -> Reading:
    if not sheet.get(pack):
        return unknown(NO_PACK)
    if not sheet.get(truth).lines:
        return unknown("The relevant lines are unknown. Give `ctx-stats annotate` a --patch.")
    chunks = _chunk_evidence(sheet)
    noise = sum(chunk.counted for chunk in chunks)
    return ratio(noise, len(chunks), "The pack reported no chunk.", Basis.REPORTED)


def _opening_injections(sheet: Sheet) -> list[Injection]:
    return only(Injection, list(sheet.get(main_thread).stretches[0].before_first_turn()))


def pack_evidence(sheet: Sheet) -> Iterator[Evidence]:
    yield from _PACKS(sheet)
    for each in _opening_injections(sheet):
        yield Evidence(each.at, f"~{each.tokens:,} tokens at {each.hook} {each.plugin}".strip())


@signal(
    "harness.context_token_cost",
    Type.TOKENS,
    primary=True,
    better=Better.LOWER,
    meaning="The size of the context that a plugin gave the agent to start with.",
    formula="The reported pack; with no report, or one that was spilled to a file, the injections "
    "before the first turn as the model received them.",
    pitfall="It is paid for again on every turn.",
    evidence=pack_evidence,
)
def context_token_cost(sheet: Sheet) -> Reading:
    sizes = [t.report.tokens for t in reports(sheet, PackReport) if t.report.tokens is not None]
    injections = _opening_injections(sheet)
    if sizes and not any(each.spilled for each in injections):
        return reported(sum(sizes))
    if not injections and not sheet.session.all(Request):
        return unknown(NO_REQUEST)
    if not injections and sheet.get(pack):
        return unknown("The pack's report gives no `tokens`, and the log shows no injection.")
    if not injections and sheet.session.outline.client == Client.CODEX:
        return unknown(UNMARKED_INJECTIONS)
    return estimated(sum(each.tokens for each in injections))


@signal(
    "harness.file_selection_latency_ms",
    Type.MS,
    better=Better.LOWER,
    meaning="The time that it took to build the pack.",
    formula="As the last pack reports it.",
    pitfall="It leaves out the start of the hook's own process.",
    evidence=_PACKS,
)
def file_selection_latency_ms(sheet: Sheet) -> Reading:
    latency = latest(sheet, PackReport, "latency_ms")
    return unknown("No pack reported its latency.") if latency is None else reported(latency)
