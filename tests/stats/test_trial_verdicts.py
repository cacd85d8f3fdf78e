"""A trial's verdict, on made-up costs."""

import random

import pytest
from ctxstats.stats.cohort_quality import QualitySign
from ctxstats.stats.cohort_tosses import Spend, Tosses
from ctxstats.stats.cohort_trial import trial_result
from ctxstats.stats.cohort_usual_cost import Kind

SHOP, BLOG = Kind(project="shop"), Kind(project="blog")
SONNET, OPUS = Kind(model="sonnet"), Kind(model="opus")


def tosses_of(spends, **options):
    tosses = Tosses(**options)
    for spend in spends:
        tosses.add(spend)
    return tosses


def pairs(count, on, off, kind=SHOP):
    """Tosses that take turns, with costs a tenth above and below each side's mean."""
    sides = ((True, on), (False, off))
    noises = [0.9, 1.1] * (count // 2)
    return [Spend(kind, is_on, [usd * noise]) for noise in noises for is_on, usd in sides]


def is_ever(verdicts, draw, seed):
    dice, tosses = random.Random(seed), Tosses()
    for _ in range(150):
        is_on = dice.random() < 0.5
        kind, usd = dice.choice([(SHOP, 1), (BLOG, 20)])
        tosses.add(Spend(kind, is_on, [usd * draw(dice, is_on)]))
        if trial_result(tosses).verdict in verdicts:
            return True
    return False


def test_looking_after_every_toss_does_not_tell_identical_sides_apart():
    def draw(dice, _):
        return dice.lognormvariate(0, 1)

    assert sum(is_ever({"improved", "regressed"}, draw, seed) for seed in range(40)) <= 2


def test_a_side_that_is_cheaper_as_a_rule_but_has_runaways_is_not_credited():
    def draw(dice, is_on):
        return dice.gauss(1, 0.05) * (0.9 * (10 if dice.random() < 0.02 else 1) if is_on else 1)

    assert not any(is_ever({"improved"}, draw, seed) for seed in range(20))


@pytest.mark.parametrize(
    ("factor", "verdict"),
    [(0.7, "improved"), (1.4, "regressed"), (1, "neutral"), (0.97, "inconclusive")],
)
def test_verdicts(factor, verdict):
    result = trial_result(tosses_of(pairs(1200, factor, 1)))
    assert (result.verdict, result.evidence, result.adjustment) == (verdict, "repeated", "none")
    assert result.effect.change == pytest.approx(factor - 1)
    assert bool(result.more_tosses_needed) == (verdict == "inconclusive")


def test_a_few_tosses_are_a_first_pass():
    result = trial_result(tosses_of([Spend(SHOP, n < 2, [4]) for n in range(9)]))
    assert (result.verdict, result.evidence) == ("inconclusive", "first pass")
    assert (result.more_tosses_needed, result.more_usd_needed) == (3, 12)


def test_the_forecast_is_about_what_it_then_takes():
    early = trial_result(tosses_of(pairs(20, 1.4, 2)))
    total = 20 + early.more_tosses_needed / 2
    verdicts = [trial_result(tosses_of(pairs(int(total * x), 1.4, 2))).verdict for x in (0.8, 1.1)]
    assert verdicts == ["inconclusive", "improved"]
    assert early.more_usd_needed == pytest.approx(1.7 * early.more_tosses_needed)


def mixed(*runs):
    spends = [spend for run in runs for spend in run]
    random.Random(1).shuffle(spends)
    return spends


def test_a_costly_project_does_not_drown_the_rest():
    spends = mixed(pairs(140, 0.7, 1), pairs(10, 70, 100, BLOG))
    assert trial_result(tosses_of(spends)).verdict == "improved"
    unsorted = (spend._replace(kind=SHOP) for spend in spends)
    assert trial_result(tosses_of(unsorted)).verdict == "inconclusive"


def test_a_saving_in_cheap_projects_is_not_credited_if_the_dollars_rise():
    result = trial_result(tosses_of(mixed(pairs(200, 0.5, 1), pairs(30, 130, 100, BLOG))))
    assert (result.verdict, result.effect.interval[1] < 0) == ("inconclusive", True)
    assert "dollars" in result.reason


def test_splitting_the_same_work_into_more_sessions_is_no_saving():
    spends = [Spend(SHOP, True, [1, 1, 1]), Spend(SHOP, False, [3])] * 50
    assert trial_result(tosses_of(spends)).verdict == "inconclusive"


@pytest.mark.parametrize(("known_usd", "verdict"), [(30, "inconclusive"), (3, "improved")])
def test_a_saving_that_comes_of_leaving_out_lower_bounds_is_not_credited(known_usd, verdict):
    spends = pairs(60, 2, 4) + [Spend(SHOP, True, [], [known_usd])] * 20
    assert trial_result(tosses_of(spends)).verdict == verdict


@pytest.mark.parametrize(("count", "changes_model"), [(3, True), (30, False)])
def test_a_model_that_the_coin_chose_is_not_taken_out(count, changes_model):
    earlier = [Spend(SONNET, None, [1]), Spend(OPUS, None, [5])] * 20
    spends = [Spend(OPUS, True, [5]), Spend(SONNET, False, [1])] * count
    tosses = tosses_of(earlier + spends, changes_model=changes_model)
    assert tosses.adjustment == "none"


@pytest.mark.parametrize(("factor", "verdict"), [(0.5, "inconclusive"), (2, "regressed")])
def test_a_worse_sign_of_quality_withholds_only_credit(factor, verdict):
    sign = QualitySign(id="derived.tool_error_rate", ci95=(0.1, 0.2), is_worse=True, worst=0.2)
    assert trial_result(tosses_of(pairs(100, factor, 1)), [sign]).verdict == verdict


def test_free_sessions_give_no_verdict():
    result = trial_result(tosses_of(mixed(pairs(10, 0, 0), pairs(10, 0, 0, BLOG))))
    assert (result.verdict, result.effect.change) == ("inconclusive", None)
