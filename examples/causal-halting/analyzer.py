"""Says whether a design lets an observation of a run steer that same run.

Usage: python3 analyzer.py DESIGN.json. It prints a `classification` and the reason for it.
"""

import json
import sys
from pathlib import Path

REQUIRED = {
    "executions": ("id",),
    "observations": ("result", "target_exec"),
    "controls": ("result", "timing"),
}
TIMINGS = (
    "during_observed_execution",
    "after_observed_execution",
    "future_execution",
    "external_controller",
    "unknown",
)


def wrong_shape(design: object) -> str | None:
    if not isinstance(design, dict):
        return "The design is not an object."
    if not isinstance(design.get("uncertain", []), list):
        return "`uncertain` is not a list."
    for part, keys in REQUIRED.items():
        if not isinstance(design.get(part), list):
            return f"`{part}` is not a list."
        for item in design[part]:
            if not (isinstance(item, dict) and all(isinstance(item.get(k), str) for k in keys)):
                return f"Each of `{part}` needs {' and '.join(keys)}."
    for control in design["controls"]:
        if control["timing"] not in TIMINGS:
            return f"There is no timing called {control['timing']}."
    return None


def dangling_reference(design: dict) -> str | None:
    runs = [execution["id"] for execution in design["executions"]]
    results = [observation["result"] for observation in design["observations"]]
    for item in design["observations"] + design["controls"]:
        if item.get("target_exec") not in (None, *runs):
            return f"There is no execution called {item['target_exec']}."
        if item["result"] not in results:
            return f"No observation gives {item['result']}."
    return None


def feedback(design: dict) -> str | None:
    watched = {(each["result"], each["target_exec"]) for each in design["observations"]}
    for control in design["controls"]:
        result, target = control["result"], control.get("target_exec")
        if control["timing"] == "during_observed_execution" and (result, target) in watched:
            return f"{result} is about {target}, and steers it while it runs."
    return None


def open_question(design: dict) -> str | None:
    if design.get("uncertain"):
        return "The design lists what it is unsure of."
    for control in design["controls"]:
        if control["timing"] == "unknown":
            return f"It is not known when {control['result']} is acted on."
        if control.get("target_exec") is None and control["timing"] != "external_controller":
            return f"It is not known what {control['result']} steers."
    return None


# The first that gives a reason decides.
RULES = (
    ("parse_error", wrong_shape),
    ("parse_error", dangling_reference),
    ("causal_paradox", feedback),
    ("insufficient_info", open_question),
)


def classify(source: bytes) -> tuple[str, str]:
    try:
        design = json.loads(source)
    except ValueError as error:
        return "parse_error", f"The design is not JSON: {error}."
    for classification, rule in RULES:
        if reason := rule(design):
            return classification, reason
    return "valid_acyclic", "No result steers the run that it is about."


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    classification, reason = classify(Path(sys.argv[1]).read_bytes())
    print(json.dumps({"classification": classification, "reason": reason}))
