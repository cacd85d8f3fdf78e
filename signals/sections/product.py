"""What the person at the keyboard gets out of it."""

from ctxstats.signals.analysis.timeline import main_thread
from ctxstats.signals.declare import Analysis, Better, Evidence, Type, compared, signal
from ctxstats.signals.reading import Reading, estimated, unknown

task_completion_rate = compared(
    "harness.task_completion_rate",
    Type.RATIO,
    primary=True,
    better=Better.HIGHER,
    meaning="Share of tasks that were resolved.",
    formula="Tasks resolved ÷ tasks, shown beside the baseline's.",
    pitfall="Alone, it measures the tasks and not the plugin.",
)

session_outcome = compared(
    "derived.session_outcome",
    Type.ENUM,
    primary=True,
    meaning="Whether a run `improved`, was `neutral` or `regressed` against its pair.",
    formula="Its gate result against that of the baseline run of the same task.",
    pitfall="Over 5% regressed is a warning, whatever the mean.",
)

time_to_first_edit_delta = compared(
    "derived.time_to_first_edit_delta",
    primary=True,
    better=Better.LOWER,
    meaning="How many more seconds pass before the first edit with the plugin.",
    formula="From the start, the plugin's latency included, less the baseline's.",
    pitfall="An early edit can be a wrong one.",
)

user_effort_delta = compared(
    "derived.user_effort_delta",
    better=Better.LOWER,
    meaning="How many more prompts a task takes with the plugin.",
    formula="Prompts per task with the plugin, less the baseline's.",
    pitfall="A headless run has one prompt an attempt.",
)

per_session_cost_delta = compared(
    "derived.per_session_cost_delta",
    better=Better.LOWER,
    meaning="How many more dollars a session costs with the plugin.",
    formula="Dollars per session, the plugin's overhead included, less the baseline's.",
    pitfall="Sessions differ in size far more than plugins differ in cost.",
)


@signal(
    "derived.agent_hedging_curve",
    Type.LIST,
    better=Better.LOWER,
    meaning="How much each reply of the main thread hedges.",
    formula="Phrases such as “might” and “I think” per 100 words, code left out.",
    pitfall="It knows only English, and honest doubt is better than false certainty.",
    evidence=lambda analysis: [
        Evidence(turn.at, f"{turn.hedges} in {turn.words} words")
        for turn in analysis.get(main_thread).turns
        if turn.words
    ],
)
def agent_hedging_curve(analysis: Analysis) -> Reading:
    turns = [turn for turn in analysis.get(main_thread).turns if turn.words]
    curve = [round(100 * turn.hedges / turn.words, 2) for turn in turns]
    return estimated(curve) if curve else unknown("No reply has any words.")
