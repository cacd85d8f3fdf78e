"""The arm whose plugin is made from the waste that a pass of the baseline showed."""

from collections.abc import Iterable

from ctxstats.bench.advice.recipes import generate_plugin
from ctxstats.bench.result_files import read_result, write_result
from ctxstats.bench.results_folder import ResultsFolder, RunRecord
from ctxstats.bench.suite import Arm
from ctxstats.bench.workspace import remove
from msgspec import Struct
from msgspec.structs import replace

NOTHING_TO_TRY = "The baseline showed no waste that a recipe covers, so this arm was not run."


class GeneratedPlugin(Struct):
    recipes: int
    tokens: int
    text: str


def load_generated(folder: ResultsFolder) -> GeneratedPlugin | None:
    return read_result(folder.generated / "advice.json", GeneratedPlugin)


def generate(folder: ResultsFolder, discovery: Iterable[RunRecord]) -> GeneratedPlugin:
    remove(folder.generated)
    folder.generated.mkdir()
    shared = [report for record in discovery for report in record.reports]
    made = generate_plugin(shared, folder.generated / "plugin")
    advice = GeneratedPlugin(len(made.recipes), made.tokens, made.text)
    # Last, so that a resume never takes up half a plugin.
    write_result(folder.generated / "advice.json", advice)
    return advice


def arms_to_run(
    arms: Iterable[Arm], agent: str, folder: ResultsFolder, advice: GeneratedPlugin | None
) -> list[Arm]:
    """With no recipe, a generated arm is the baseline again, and not worth paying for."""
    if advice is None:
        return list(arms)
    return [
        _with_plugin(arm, agent, folder, advice) if arm.generated else arm
        for arm in arms
        if advice.recipes or not arm.generated
    ]


def _with_plugin(arm: Arm, agent: str, folder: ResultsFolder, advice: GeneratedPlugin) -> Arm:
    if agent == "codex":
        return replace(arm, guidance="\n\n".join(filter(None, (arm.guidance, advice.text))))
    return replace(arm, plugin_dir=str((folder.generated / "plugin").absolute()))
