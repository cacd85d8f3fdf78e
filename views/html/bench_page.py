"""The page of a benchmark."""

from ctxstats.stats.power import NEUTRAL_WITHIN
from ctxstats.views.bench.account import LEFT_OUT, MEANS, SCOPE, Account
from ctxstats.views.bench.lines import shared_axis
from ctxstats.views.html.render import render


def bench_page(told: Account, *, shared: bool) -> str:
    axis = shared_axis(told)
    return render(
        "bench.html",
        shared=shared,
        title=told.title,
        facts=told.facts,
        answer=told.answer,
        figures=[],
        arms=told.arms,
        axis=axis,
        band=NEUTRAL_WITHIN,
        remarks=[f"{SCOPE} {MEANS}", LEFT_OUT if shared else ""],
    )
