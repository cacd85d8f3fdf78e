"""`ctx-stats whatif`: what the recorded sessions would have cost under other settings."""

import argparse
import re
import time
from functools import partial

from ..events.changes import LIFETIMES, MAX_TOKENS, Change, Lever, count_of_tokens
from ..queries.times import seconds_in
from ..queries.whatif import Question, Replays
from ..views.whatif_json import whatif_json
from . import options
from .console import new_screen, read_store, show_nothing
from .savings import ThisMachine

EPILOG = """\
With no option it tries every lever and ranks them. Options combine.
A replay can't see lost quality or extra turns: `bench trial` can."""

_SHRINKING = re.compile(r"(.+)=\s*(\d{1,3}(?:\.\d{1,3})?)\s*%", re.ASCII)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    text = "compact when the context reaches this size, such as 120k"
    add("--compact-at", type=_tokens, metavar="TOKENS", help=text)
    add("--cache", choices=LIFETIMES, help="how long the main thread's cache lasts")
    add("--subagent-cache", choices=LIFETIMES, help="how long a subagent's does")
    several = partial(add, action="append", default=[])
    text = "a plugin, MCP server, skill, agent or memory file; may be repeated"
    several("--without", type=options.name, metavar="NAME", help=text)
    text = "the same tokens at this model's price; `sonnet` is the newest"
    add("--model", type=options.name, metavar="M", help=text)
    add("--subagent-model", type=options.name, metavar="M", help="the same, for subagents alone")
    text = "a tool's results, or those of `all`, are so much smaller; or `runtime`, for its digests"
    several("--shrink", type=_shrinking, metavar="TOOL=50%", help=text)
    text = "with --shrink: take off what `plugins measure` found that it adds"
    add("--saver", type=options.name, metavar="PLUGIN", help=text)
    text = "start a new session with a handoff, in place of a cold resume after such a pause"
    add("--fresh-after", type=seconds_in, default=0, metavar="TIME", help=text)
    options.add_filters(parser)
    options.add_limit(parser, "at most this many levers")
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    if args.saver and not args.shrink:
        args.refuse("--saver needs --shrink, to say how much it would save.")
    levers = (each for each in Lever if not each.removes)
    values = {lever: getattr(args, lever.replace("-", "_")) for lever in levers}
    question = Question(
        changes=[Change(lever, value) for lever, value in values.items() if value],
        without=args.without,
        shrink=args.shrink,
        saver=args.saver,
        fresh_after=args.fresh_after,
    )
    is_open = question == Question()
    with read_store() as store:
        filters = options.filters_of(args, store.db)
        replays = Replays(store.db, filters, time.time())
        replay = replays.every_lever() if is_open else replays.answer(question)
        if args.json or not is_open:
            replay.named_as_in(ThisMachine())
        if args.json:
            replay.scenarios = replay.scenarios[: args.limit]
            store.print_json(**whatif_json(replay))
            return
    from ..views import whatif_screen

    screen = new_screen()
    if replay.sessions and is_open:
        whatif_screen.show_levers(screen, replay, args.limit)
    elif replay.sessions:
        whatif_screen.show_scenario(screen, replay)
    elif replay.left_out:
        screen.line("None of these sessions can be replayed.")
        screen.note(*whatif_screen.left_out_notes(replay))
    else:
        show_nothing(filters.is_narrowed)


def _tokens(text: str) -> str:
    if not (tokens := count_of_tokens(text)):
        problem = f"{text!r} is not a number of tokens up to {MAX_TOKENS:,}, such as 120k"
        raise argparse.ArgumentTypeError(problem)
    return Change.compacting_at(tokens).value


def _shrinking(text: str) -> tuple[str, float]:
    if text.strip().lower() == "runtime":
        return "runtime", 1
    found = _SHRINKING.fullmatch(text.strip())
    if not (found and 0 < float(found[2]) <= 100):
        problem = (
            f"{text!r} is neither `runtime` nor a tool and a share up to 100%, such as Bash=50%"
        )
        raise argparse.ArgumentTypeError(problem)
    return found[1].strip(), float(found[2]) / 100
