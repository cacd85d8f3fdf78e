"""How near `whatif` comes to the real Claude Code, rerun with that setting on the rig's meter."""

from harness import Figure
from reruns import long_work, rerun, work_with_extras, work_with_pauses

_MODELS = ("claude-sonnet-4-5", "claude-opus-5-5")
_SEEDS = (11, 12)
_CASES = {
    "--compact-at": [
        (long_work, "--compact-at 80k", {}),
        (long_work, "--compact-at 120k", {}),
        (long_work, "--compact-at 150k", {"autoCompactWindow": 110_000}),
    ],
    "--cache": [
        (work_with_pauses, "--cache 1h", {}),
        (work_with_pauses, "--cache 5m", {"promptCacheTtl": "1h"}),
    ],
    "--without": [
        (work_with_extras, f"--without {name}", {}) for name in ("CLAUDE.md", "audit", "scout")
    ],
}


def measure(wheel):
    for lever, cases in _CASES.items():
        found = []
        for work, options, start in cases:
            for model, seed in zip(_MODELS, _SEEDS, strict=True):
                found.append(
                    each := rerun(wheel.home, work, options, model=model, seed=seed, start=start)
                )
                low, high = each.scenario["low_usd"], each.scenario["high_usd"]
                print(
                    f"    {options}, {model}: ${each.before_usd:.3f} became ${each.after_usd:.3f}; "
                    f"predicted ${each.scenario['cost_usd']:.3f} ({low:.3f} to {high:.3f})"
                )
        worst = 100 * max(abs(each.error) for each in found)
        yield Figure(f"{lever}: the worst error", worst, "%", 5, f"in {len(found)} reruns")
        outside = sum(not each.is_in_range for each in found)
        yield Figure(f"{lever}: reruns outside the range", outside, "", 0, f"of {len(found)}")
