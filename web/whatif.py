"""The view What if: levers that redraw the cost, and the advice.

Loading a long history is slow, so the page is drawn first and its parts fill in.
"""

import shlex
from functools import partial

from ..core.paths import from_home
from ..events.changes import LIFETIMES, Change, Lever
from ..queries.sessions import count_sessions
from ..queries.times import seconds_in
from ..queries.whatif import Question, Scenario
from ..replay.plan import REMOVED
from ..store.filters import NO_FILTERS
from ..views import scenario_text, whatif_screen
from .costs import period_words
from .replays import Selection
from .visit import ALL_TIME, Visit, address

_SETTINGS = [lever for lever in Lever if not lever.removes]
_USUAL_SHRINKING = 50
_SLIDER_STEP = 10_000
_WORDS = {"text": scenario_text, "screen": whatif_screen}


def page(visit: Visit) -> str:
    with visit.store() as db:
        period, has_history = period_words(visit.filters(db)), count_sessions(db, NO_FILTERS) > 0
    return visit.render("whatif.html", period=period, has_history=has_history)


def levers(visit: Visit) -> str:
    recorded, choices = visit.site.replays.choices(_selection(visit))
    if not recorded.sessions:
        return visit.render("no_replay.html", notes=list(whatif_screen.left_out_notes(recorded)))
    without = {f"{REMOVED[c.lever]}:{c.value}": from_home(c.value) for c in choices.without}
    without |= {name: name for name in visit.get_all("without") if name not in without}
    chosen = Change.parse(f"compact-at:{size}").tokens if (size := visit.get("compact-at")) else 0
    sizes = [*choices.compaction_sizes, *filter(None, [chosen])]
    return visit.render(
        "levers.html",
        choices=choices,
        without=without,
        lifetimes=LIFETIMES,
        size=chosen,
        # The slider's last step stands for no change.
        slider=sizes and (min(sizes), max(sizes) + _SLIDER_STEP, _SLIDER_STEP),
        shrinking=visit.number("by", _USUAL_SHRINKING, 100),
    )


def answer(visit: Visit) -> str:
    replay = visit.site.replays.answer(_selection(visit), _question(visit))
    given = [f"--{name}={text}" for name, text in visit.given.items() if text not in ("", ALL_TIME)]
    return visit.render("answer.html", replay=replay, filter_options=shlex.join(given), **_WORDS)


def advice(visit: Visit) -> str:
    advised = visit.site.replays.advice(_selection(visit))
    return visit.render("advice.html", advised=advised, link=partial(_address, visit), **_WORDS)


def each_lever(visit: Visit) -> str:
    alone = visit.site.replays.every_lever(_selection(visit))
    return visit.render("each_lever.html", alone=alone, link=partial(_address, visit), **_WORDS)


def _selection(visit: Visit) -> Selection:
    with visit.store(for_page=False) as db:
        return Selection(visit.filters(db), tuple(visit.given.values()), visit.now)


def _question(visit: Visit) -> Question:
    """Read the levers, whose parameters are named like the options of `whatif`."""
    tool, pause = visit.get("shrink"), visit.get("fresh-after")
    return Question(
        changes=[
            Change.parse(f"{each}:{visit.get(each)}") for each in _SETTINGS if visit.get(each)
        ],
        without=visit.get_all("without"),
        shrink=[(tool, visit.number("by", _USUAL_SHRINKING, 100) / 100)] if tool else [],
        fresh_after=seconds_in(pause) if pause else 0,
    )


def _address(visit: Visit, scenario: Scenario) -> str:
    """Return the address at which the levers are set to a scenario."""
    levers = {option[0][2:]: option[1] for _, option in scenario_text.scenario_parts(scenario)}
    if "=" in levers.get("shrink", ""):
        levers["shrink"], _, levers["by"] = levers["shrink"].removesuffix("%").rpartition("=")
    return address("whatif", **visit.given, **levers)
