"""The arm whose plugin is made from the waste that a pass of the baseline showed."""

from collections.abc import Iterable

from ctxstats.bench.advice import generate_plugin
from ctxstats.bench.folder import Folder, Record
from ctxstats.bench.result_files import read, write
from ctxstats.bench.suite import Arm
from ctxstats.bench.workspace import remove
from msgspec import Struct
from msgspec.structs import replace

NOTHING_TO_TRY = "The baseline showed no waste that a recipe covers, so this arm was not run."


class Advice(Struct):
    recipes: int
    tokens: int
    text: str


def saved_advice(folder: Folder) -> Advice | None:
    return read(folder.generated / "advice.json", Advice)


def make_advice(folder: Folder, discovery: Iterable[Record]) -> Advice:
    remove(folder.generated)
    folder.generated.mkdir()
    shared = [report for record in discovery for report in record.reports]
    made = generate_plugin(shared, folder.generated / "plugin")
    advice = Advice(len(made.recipes), made.tokens, made.text)
    # Last, so that a resume never takes up half a plugin.
    write(folder.generated / "advice.json", advice)
    return advice


def arms_to_run(
    arms: Iterable[Arm], agent: str, folder: Folder, advice: Advice | None
) -> list[Arm]:
    """With no recipe, a generated arm is the baseline again, and not worth paying for."""
    if advice is None:
        return list(arms)
    return [
        _advised(arm, agent, folder, advice) if arm.generated else arm
        for arm in arms
        if advice.recipes or not arm.generated
    ]


def _advised(arm: Arm, agent: str, folder: Folder, advice: Advice) -> Arm:
    if agent == "codex":
        return replace(arm, guidance="\n\n".join(filter(None, (arm.guidance, advice.text))))
    return replace(arm, plugin_dir=str((folder.generated / "plugin").absolute()))
