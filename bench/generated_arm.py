"""The generated arm, whose plugin is made from the waste in a first pass of the baseline."""

from collections.abc import Iterable

from ctxstats.bench.advice.recipes import generate_plugin
from ctxstats.bench.result_files import read_result, write_result
from ctxstats.bench.results_folder import ResultsFolder, RunRecord
from ctxstats.bench.suite import Arm
from ctxstats.bench.workspace import remove
from ctxstats.clients.registry import agents
from msgspec import Struct
from msgspec.structs import replace

NOTHING_TO_TRY = "The baseline showed no waste that a recipe covers, so this arm was not run."


class GeneratedPlugin(Struct):
    """`generated/advice.json`: the number of recipes in the plugin, its size and its text."""

    recipes: int
    tokens: int
    text: str


def load_generated(folder: ResultsFolder) -> GeneratedPlugin | None:
    return read_result(folder.generated / "advice.json", GeneratedPlugin)


def generate(folder: ResultsFolder, discovery: Iterable[RunRecord]) -> GeneratedPlugin:
    """Write the plugin for the waste in the discovery runs."""
    remove(folder.generated)
    folder.generated.mkdir()
    shared = [report for record in discovery for report in record.reports]
    made = generate_plugin(shared, folder.generated / "plugin")
    plugin = GeneratedPlugin(len(made.recipes), made.tokens, made.text)
    # Written last, so that a resume never uses a half-written plugin.
    write_result(folder.generated / "advice.json", plugin)
    return plugin


def arms_to_run(
    arms: Iterable[Arm], agent: str, folder: ResultsFolder, plugin: GeneratedPlugin | None
) -> list[Arm]:
    """Return the arms, with the plugin added to a generated one.

    With no recipes that arm would equal the baseline, so it is left out.
    """
    if plugin is None:
        return list(arms)
    return [
        _with_plugin(arm, agent, folder, plugin) if arm.generated else arm
        for arm in arms
        if plugin.recipes or not arm.generated
    ]


def _with_plugin(arm: Arm, agent: str, folder: ResultsFolder, plugin: GeneratedPlugin) -> Arm:
    """Give the arm the plugin, or its text as guidance if the client can't load plugins."""
    if not agents()[agent].loads_plugins:
        return replace(arm, guidance="\n\n".join(filter(None, (arm.guidance, plugin.text))))
    return replace(arm, plugin_dir=str((folder.generated / "plugin").absolute()))
