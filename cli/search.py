"""`ctx-stats search`: find text in any session."""

import argparse
import re
import time

from ctxstats.cli import options
from ctxstats.cli.console import is_recording, read_store
from ctxstats.queries.search import search
from ctxstats.queries.sessions import count_sessions
from ctxstats.queries.storage import gap_entry, gap_note
from ctxstats.store.filters import Filters
from ctxstats.views.json_output import hit_entry

_KINDS = ("prompt", "reply", "command", "result", "error", "summary")
_DEFAULT_LIMIT = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="+", metavar="TEXT", help='words, or a "phrase" in quotes')
    parser.add_argument("--kind", choices=_KINDS, action="append", help="only this kind of text")
    parser.add_argument("--file", help="only sessions that read or edited this file")
    options.add_filters(parser)
    options.add_limit(parser, f"at most this many hits (default: {_DEFAULT_LIMIT})")
    options.add_json(parser)
    parser.set_defaults(prepare=_dashes_as_text)
    parser.epilog = "Text that is one of these options goes after --:  ctx-stats search -- --json"


def _dashes_as_text(words: list[str], parser: argparse.ArgumentParser) -> list[str]:
    """`--force` and `-rf` are text here, and argparse takes a word with a space in it for text."""

    def is_option(word: str) -> bool:
        name = "-n" if re.fullmatch(r"-n\d+", word) else word.partition("=")[0]
        return word == "--" or name in parser._option_string_actions

    return [f" {word}" if word.startswith("-") and not is_option(word) else word for word in words]


def run(args: argparse.Namespace) -> int:
    text, limit = " ".join(word.strip() for word in args.text), args.limit or _DEFAULT_LIMIT
    with read_store() as store:
        filters, kinds = options.filters_of(args, store.db), tuple(args.kind or ())
        hits = search(
            store.db, text, filters, time.time(), kinds=kinds, file=args.file, limit=limit + 1
        )
        hits, more = hits[:limit], len(hits) > limit
        if args.json:
            entries = [hit_entry(hit) for hit in hits]
            store.print_json(hits=entries, more=more, pruned=gap_entry(store.db, filters))
            return 0

        from ctxstats.views.listings import show_hits, show_nothing
        from ctxstats.views.terminal import Screen

        screen = Screen()
        show_hits(screen, hits, store.short_id)
        if more:
            screen.note(f"These are the best {limit}. Raise --limit, or narrow the search.")
        elif not (hits or count_sessions(store.db, Filters())):
            show_nothing(screen, recording=is_recording())
        elif not hits:
            screen.line(f"Nothing found for: {text}")
            screen.note("Of a long result, only the start, the end and the error lines are kept.")
        if note := gap_note(store.db, filters):
            screen.line(note, "dim" if hits else "yellow")
    return 0
