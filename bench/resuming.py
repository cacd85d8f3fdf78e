"""Decide whether a results folder can be resumed, and which of its runs must be repeated.

A resume is allowed only while every part of the suite that affects results has the same hash.
"""

import hashlib
import os
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..core.errors import UserError
from ..stats.results import BASELINE
from .results_folder import Manifest, ResultsFolder, RunRecord, Slot
from .suite import Suite

_NOT_HASHED = {".git", "node_modules", "__pycache__", ".DS_Store"}
_MARKERS = {".in_use", ".orphaned_at"}  # The client keeps these in an installed plugin.
_MAX_FILES = 100_000  # A plugin's folder with more is refused.
_KEYS = ("commit", "snapshot", "agent", "model", "measure", "allowed_tools")


def suite_hashes(suite: Suite, out: Path) -> dict[str, str]:
    """Return the hash of each part of the suite, keyed by the part's name in messages.

    Files count by content, so a suite may be moved. The names and hashes are stored, so they are
    part of the results' format.
    """
    parts: dict[str, object] = {f"`{key}`": getattr(suite, key) for key in _KEYS}
    content_hash = partial(_content_hash, out=out)
    for task in suite.tasks:
        parts[f"task '{task.id}'"] = replace(task, gold_patch=content_hash(task.gold_patch))
    for arm in suite.arms:
        parts[f"arm '{arm.name}'"] = arm.with_paths(
            partial(content_hash, left_out=_NOT_HASHED | _MARKERS) if arm.plugin else content_hash
        )
    return {name: _hash(part) for name, part in parts.items()}


def _content_hash(path: str | None, out: Path, left_out: set[str] = _NOT_HASHED) -> str | None:
    """Return the hash of a file or of a plugin's folder, leaving out the results folder `out`."""
    if path is None or os.path.isfile(path):
        return path and _file_hash(Path(path))
    found = {}
    for folder, folders, files in os.walk(path):
        skipped = [name for name in folders if Path(folder, name).resolve() == out.resolve()]
        folders[:] = set(folders) - left_out - set(skipped)
        for file in (Path(folder, name) for name in set(files) - left_out):
            if file.is_file():
                found[ascii(str(file.relative_to(path)))] = _file_hash(file)
        if len(found) > _MAX_FILES:
            problem = f"{path} has more than the limit of {_MAX_FILES:,} files."
            raise UserError(problem, "Name the plugin's own folder.")
    return _hash(found)


def _file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _hash(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def manifest_to_resume(suite: Suite, folder: ResultsFolder) -> Manifest | None:
    """Return the folder's manifest, or raise UserError if the suite no longer matches it.

    Returns None while no run has counted, since the suite may still be corrected until then.
    """
    manifest = folder.manifest()
    if not manifest or all(record.run.outside_failure for record in folder.records().values()):
        return None
    before, now = manifest.fingerprint, suite_hashes(suite, folder.path)
    if changed := [name for name in before | now if before.get(name) != now.get(name)]:
        raise suite_changed_error(folder.path, ", ".join(changed))
    if suite.repeats < manifest.repeats[-1]:
        raise UserError(
            f"{folder.path} was planned with `repeats = {manifest.repeats[-1]}`, and a resume can "
            "only raise that. `ctx-stats bench report` shows the runs so far."
        )
    return manifest


def suite_changed_error(out: Path, what: str) -> UserError:
    return UserError(
        f"The suite has changed since the runs in {out}: {what}. They can't be compared with new "
        "ones. Undo the change, or give another --out."
    )


def runs_to_repeat(records: Mapping[Slot, RunRecord]) -> set[Slot]:
    """Return both runs of each pair with an outside failure, except a baseline still in use."""
    failed = {slot for slot, record in records.items() if record.run.outside_failure}
    found = set(failed)
    for repeat, task in {(slot.repeat, slot.task) for slot in failed}:
        same_round = {slot for slot in records if (slot.repeat, slot.task) == (repeat, task)}
        valid = {slot.arm for slot in same_round - failed}
        if BASELINE not in valid or valid == {BASELINE}:
            found |= same_round
    return found


def resume_warnings(manifest: Manifest, arm: str) -> Iterator[str]:
    """Yield the changes that weaken this arm's verdict. None names a task or an arm."""
    if len(manifest.repeats) > 1:
        yield (
            f"Repeats were raised from {manifest.repeats[0]} to {manifest.repeats[-1]} after some "
            "results were in. Each such look makes a false verdict likelier than the interval says."
        )
    if len(manifest.client_versions) > 1:
        yield f"The client changed between runs: {', then '.join(manifest.client_versions)}."
    if f"arm '{arm}'" in manifest.drifted:
        yield "The arm's files changed during the benchmark, so its runs may not be alike."
