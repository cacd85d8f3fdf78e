"""Signals of whether tasks come out better with the plugin than without."""

from ..declare import Better, Type
from ..external import compared, judged

pass_at_1 = compared(
    "harness.pass_at_1",
    Type.RATIO,
    primary=True,
    better=Better.HIGHER,
    shared=True,
    meaning="Share of runs with the plugin that pass the gate at the first attempt.",
    formula="Runs that pass at once ÷ runs.",
    pitfall="It means something only beside the baseline's rate.",
)

pass_at_1_baseline = compared(
    "harness.pass_at_1_baseline",
    Type.RATIO,
    shared=True,
    meaning="Share of runs without the plugin that pass the gate at the first attempt.",
    formula="Baseline runs that pass at once ÷ baseline runs.",
    pitfall="Near 100%, the tasks leave a plugin no room to help.",
)

agent_outcome_delta = compared(
    "derived.agent_outcome_delta",
    primary=True,
    better=Better.HIGHER,
    shared=True,
    meaning="How much the plugin changes the first-attempt pass rate.",
    formula="`harness.pass_at_1` minus `harness.pass_at_1_baseline`.",
    pitfall="With fewer than three trials in an arm, or a change under five points, it is not "
    "attributed to the plugin.",
)

resolve_rate_delta = compared(
    "derived.resolve_rate_delta",
    better=Better.HIGHER,
    shared=True,
    meaning="How much the plugin changes the share of tasks resolved at any attempt.",
    formula="That share with the plugin, minus the baseline's.",
    pitfall="More attempts cost more: read it with the retry count.",
)

retry_count_delta = compared(
    "derived.retry_count_delta",
    better=Better.LOWER,
    shared=True,
    meaning="How many more attempts a task takes with the plugin.",
    formula="Mean extra attempts with the plugin, minus the baseline's.",
    pitfall="The limit on attempts caps it.",
)

verification_pass_delta = compared(
    "derived.verification_pass_delta",
    better=Better.HIGHER,
    shared=True,
    meaning="How much the plugin changes the share of single tests that pass.",
    formula="That share in the gate's JUnit XML with the plugin, minus the baseline's.",
    pitfall="Tests that passed from the start dilute it.",
)

faithfulness_score = judged(
    "llm-judge.faithfulness_score",
    team_position=64,
    meaning="Share of the agent's factual claims that the injected context supports.",
    formula="A model quotes each claim and its support in that context: supported ÷ claims.",
    pitfall="A claim can be true and still be unsupported.",
)
