"""Signals of how well a plugin's context pack fitted the task."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Unpack

from ...events.reports import Lines, PackReport
from ...events.types import Injection
from ..analysis.context.charges import Charges
from ..analysis.plugin_reports import as_evidence, latest, report_evidence, sent_reports
from ..analysis.task_files import (
    NO_GROUND_TRUTH,
    NO_PACK,
    Pack,
    edits_of,
    files_read,
    files_used,
    ground_truth,
    pack,
    reads_of,
)
from ..analysis.timeline import main_thread, only
from ..declare import About, Analysis, Better, Evidence, Signal, Type, call_evidence, signal
from ..reading import (
    NO_CALL,
    NO_REQUEST,
    Basis,
    Reading,
    estimated,
    measured,
    ratio,
    reported,
    unknown,
)
from .configuration import injection_evidence
from .token_usage import UNMARKED_INJECTIONS

Files = Callable[[Analysis, Pack], frozenset[str]]

_PACKS = report_evidence(PackReport)
_EMPTY_PACK = "The pack selected no file."


@signal(
    "plugin.context_files_selected",
    Type.LIST,
    meaning="The files that the plugin selected.",
    formula="Every file in the session's pack reports. With none, those in the results and "
    "injections that a profile calls a pack.",
    pitfall="A selected file is not always pre-loaded: a pack may only name it.",
    evidence=_PACKS,
)
def context_files_selected(analysis: Analysis) -> Reading:
    packed = analysis.get(pack)
    return Reading(sorted(packed.selected), basis=packed.basis) if packed else unknown(NO_PACK)


def _use_evidence(analysis: Analysis) -> Iterator[Evidence]:
    for call in analysis.calls:
        if call.edited:
            yield call_evidence(call, f"edited {', '.join(edits_of(analysis, call))}")
        elif call.succeeded and (read := reads_of(analysis, call)):
            yield call_evidence(call, f"read {', '.join(read)}")


@signal(
    "harness.context_files_used_by_agent",
    Type.LIST,
    meaning="The files that the agent read or edited.",
    formula="The files touched by a file tool, a ctx tool, a patch or a shell command, relative "
    "to the project.",
    pitfall="Files that a script or a formatter touches are not seen.",
    evidence=_use_evidence,
)
def context_files_used_by_agent(analysis: Analysis) -> Reading:
    return measured(sorted(analysis.get(files_used))) if analysis.calls else unknown(NO_CALL)


def _missed(analysis: Analysis) -> list[str]:
    packed = analysis.get(pack)
    return sorted(analysis.get(ground_truth).files - packed.selected) if packed else []


@signal(
    "derived.missed_relevant_files",
    Type.LIST,
    better=Better.LOWER,
    meaning="The relevant files that the pack left out.",
    formula="The task's relevant files, minus the selected files.",
    pitfall="A reference patch names the files to change, not all those worth reading.",
    evidence=lambda analysis: [Evidence(0, path) for path in _missed(analysis)],
)
def missed_relevant_files(analysis: Analysis) -> Reading:
    if not (packed := analysis.get(pack)):
        return unknown(NO_PACK)
    if not analysis.get(ground_truth).files:
        return unknown(NO_GROUND_TRUTH)
    return Reading(_missed(analysis), basis=packed.basis)


def _share_of_files(
    signal_id: str, of: Files, where: Files, when_empty: str, **about: Unpack[About]
) -> Signal:
    """Declare the share of the files `of` that are also in `where`."""

    def evidence(analysis: Analysis) -> Iterator[Evidence]:
        if packed := analysis.get(pack):
            counted = where(analysis, packed)
            yield from (Evidence(0, path, path in counted) for path in sorted(of(analysis, packed)))

    def share(analysis: Analysis) -> Reading:
        if not (packed := analysis.get(pack)):
            return unknown(NO_PACK)
        below = of(analysis, packed)
        return ratio(len(below & where(analysis, packed)), len(below), when_empty, packed.basis)

    about["evidence"] = evidence
    return signal(signal_id, Type.RATIO, **about)(share)


context_precision = _share_of_files(
    "derived.context_precision",
    of=lambda _, packed: packed.selected,
    where=lambda analysis, _: analysis.get(files_used),
    when_empty=_EMPTY_PACK,
    better=Better.HIGHER,
    team_position=20,
    meaning="Share of the selected files that the agent used.",
    formula="Selected files that were used ÷ selected files.",
    pitfall="A tiny pack scores well, so read it with recall.",
)

context_recall = _share_of_files(
    "derived.context_recall",
    of=lambda analysis, _: analysis.get(files_used),
    where=lambda _, packed: packed.selected,
    when_empty="The agent used no file.",
    better=Better.HIGHER,
    team_position=21,
    meaning="Share of the files that the agent used which the pack had selected.",
    formula="Used files that were selected ÷ used files.",
    pitfall="A pack of everything scores well, so read it with precision.",
)

context_relevant_recall = _share_of_files(
    "derived.context_relevant_recall",
    of=lambda analysis, _: analysis.get(ground_truth).files,
    where=lambda _, packed: packed.selected,
    when_empty=NO_GROUND_TRUTH,
    better=Better.HIGHER,
    team_position=22,
    meaning="Share of the relevant files that the pack selected.",
    formula="Relevant files that were selected ÷ relevant files.",
    pitfall="With one relevant file it is all or nothing.",
)

context_bloat_score = _share_of_files(
    "derived.context_bloat_score",
    of=lambda _, packed: packed.selected,
    where=lambda analysis, packed: packed.selected - analysis.get(files_used),
    when_empty=_EMPTY_PACK,
    better=Better.LOWER,
    team_position=18,
    meaning="Share of the selected files that the agent never touched.",
    formula="Selected files that were not used ÷ selected files.",
    pitfall="A pre-loaded file can help without being touched.",
)


def _preloaded_or_read(analysis: Analysis, packed: Pack) -> frozenset[str]:
    # Unless its profile says so, an inferred pack may or may not have held the files' text.
    is_known = packed.preloaded or packed.basis is Basis.REPORTED
    return packed.preloaded | analysis.get(files_read) if is_known else frozenset()


file_read_avoidance_ratio = _share_of_files(
    "runtime.file_read_avoidance_ratio",
    of=_preloaded_or_read,
    where=lambda analysis, packed: packed.preloaded - analysis.get(files_read),
    when_empty="No file is known to have been pre-loaded.",
    better=Better.HIGHER,
    team_position=17,
    meaning="Share of files that were pre-loaded and then not read.",
    formula="Pre-loaded files that were not read ÷ files that were pre-loaded or read.",
    pitfall="An upper bound: the agent may never have needed them, and a file counts even if "
    "only some of its lines were given. Read it with bloat.",
)


def _overlap(one: Lines, other: Lines) -> bool:
    end = min(one.end_line or math.inf, other.end_line or math.inf)
    return max(one.start_line, other.start_line) <= end


def _chunk_evidence(analysis: Analysis) -> Iterator[Evidence]:
    packed, relevant = analysis.get(pack), defaultdict(list)
    for lines in analysis.get(ground_truth).lines:
        relevant[lines.path].append(lines)
    for chunk in packed.chunks if packed and relevant else ():
        is_noise = not any(_overlap(chunk, lines) for lines in relevant[chunk.path])
        yield Evidence(0, f"{chunk.path}:{chunk.start_line}-{chunk.end_line or 'end'}", is_noise)


@signal(
    "derived.context_noise_ratio",
    Type.RATIO,
    better=Better.LOWER,
    team_position=19,
    meaning="Share of the pack's chunks that miss every relevant line.",
    formula="Pack chunks that overlap no relevant line range ÷ pack chunks.",
    pitfall="Code near a change is often needed, and still counts as noise.",
    evidence=_chunk_evidence,
)
def context_noise_ratio(analysis: Analysis) -> Reading:
    if not (packed := analysis.get(pack)):
        return unknown(NO_PACK)
    if not analysis.get(ground_truth).lines:
        return unknown("The relevant lines are unknown. Give `ctx-stats annotate` a --patch.")
    noise = [chunk.counted for chunk in _chunk_evidence(analysis)]
    return ratio(sum(noise), len(noise), "The pack names no lines.", packed.basis)


def _opening_injections(analysis: Analysis) -> list[Injection]:
    return only(Injection, main_thread(analysis).segments[0].opening)


def pack_evidence(analysis: Analysis) -> list[Evidence]:
    return [
        *(as_evidence(event) for event, _ in sent_reports(analysis, PackReport)),
        *(injection_evidence(analysis, each) for each in _opening_injections(analysis)),
    ]


@signal(
    "harness.context_token_cost",
    Type.TOKENS,
    primary=True,
    better=Better.LOWER,
    team_position=25,
    meaning="The size of the context that a plugin gave the agent to start with.",
    formula="The size that the pack's report gives. With no report, or if the client saved the "
    "pack to a file for being too long, the size of the injections before the first turn.",
    pitfall="It is paid for again on every turn.",
    evidence=pack_evidence,
)
def context_token_cost(analysis: Analysis) -> Reading:
    sent = sent_reports(analysis, PackReport)
    sizes = [each.report.tokens for each in sent if each.report.tokens is not None]
    injections = _opening_injections(analysis)
    if sizes and not any(each.spilled for each in injections):
        return reported(sum(sizes))
    if not injections and not analysis.requests:
        return unknown(NO_REQUEST)
    if not injections and sent:
        return unknown("The pack's report gives no `tokens`, and the log shows no injection.")
    if not injections and analysis.session.hides_hook_text:
        return unknown(UNMARKED_INJECTIONS)
    return estimated(sum(map(analysis.get(Charges).tokens, injections)))


@signal(
    "harness.file_selection_latency_ms",
    Type.MS,
    better=Better.LOWER,
    team_position=57,
    meaning="The time that it took to build the pack.",
    formula="As the last pack reports it.",
    pitfall="It leaves out the start of the hook's own process.",
    evidence=_PACKS,
)
def file_selection_latency_ms(analysis: Analysis) -> Reading:
    latency = latest(analysis, PackReport, "latency_ms")
    return unknown("No pack reported its latency.") if latency is None else reported(latency)
