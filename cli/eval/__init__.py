"""`ctx-stats eval`: checks of a plugin's answers."""

ACTIONS = {
    "responses": "score answers with a plugin and without, by its rubric",
    "collect": "get those answers, by running the prompts through the agent",
    "corpus": "check a deterministic analyzer against labelled cases",
    "judge": "have a model score sessions' packs, plans, claims and handoffs",
    "calibrate": "score a sample yourself, and see how far the judges agree",
}
