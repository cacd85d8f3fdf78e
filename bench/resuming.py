"""Taking up the results that a folder already holds, if they are of the same experiment."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ctxstats.bench.fingerprint import fingerprint, part_of
from ctxstats.bench.folder import Folder, Protocol, Record
from ctxstats.bench.schedule import Slot
from ctxstats.bench.suite import Suite
from ctxstats.core.errors import UserError
from ctxstats.stats.results import BASELINE


def binding_protocol(suite: Suite, folder: Folder) -> Protocol | None:
    """None while no run has counted: until then the suite may still be mended."""
    protocol = folder.protocol()
    if not protocol or all(record.run.outside_failure for record in folder.records().values()):
        return None
    then, now = protocol.fingerprint, fingerprint(suite, folder.path)
    if changed := [name for name in then | now if then.get(name) != now.get(name)]:
        raise changed_since(folder.path, ", ".join(changed))
    if suite.repeats < protocol.repeats[-1]:
        raise UserError(
            f"{folder.path} was planned with `repeats = {protocol.repeats[-1]}`, and a resume can "
            "only raise that. `ctx-stats bench report` shows the runs so far."
        )
    return protocol


def changed_since(out: Path, what: str) -> UserError:
    return UserError(
        f"The suite has changed since the runs in {out}: {what}. They can't be compared with new "
        "ones. Undo the change, or give another --out."
    )


def spoiled(records: Mapping[Slot, Record]) -> set[Slot]:
    """Both runs of each pair with an outside failure, but not a baseline that another needs."""
    failed = {slot for slot, record in records.items() if record.run.outside_failure}
    found = set(failed)
    for repeat, task in {(slot.repeat, slot.task) for slot in failed}:
        there = {slot for slot in records if (slot.repeat, slot.task) == (repeat, task)}
        sound = {slot.arm for slot in there - failed}
        if BASELINE not in sound or sound == {BASELINE}:
            found |= there
    return found


def cautions(protocol: Protocol, arm: str) -> Iterator[str]:
    """What weakens this arm's verdict. No sentence names a task or an arm: each is shared."""
    if len(protocol.repeats) > 1:
        yield (
            f"Repeats were raised from {protocol.repeats[0]} to {protocol.repeats[-1]} after some "
            "results were in. Each such look makes a false verdict likelier than the interval says."
        )
    if len(protocol.client_versions) > 1:
        yield f"The client changed between runs: {', then '.join(protocol.client_versions)}."
    if part_of(arm) in protocol.drifted:
        yield "The arm's files changed during the benchmark, so its runs may not be alike."
