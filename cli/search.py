"""`ctx-stats search`: find text in any session."""

import argparse
import re
import time
from typing import get_args

from ..core.stages import Stage
from ..queries.search import SearchRequest, TextKind, search
from ..queries.sessions import count_sessions
from ..views.json_output import search_json
from . import options
from .console import new_screen, read_store, show_nothing

_KINDS = get_args(TextKind)
_DEFAULT_LIMIT = 20
EPILOG = "To search for one of these options, put -- first:  ctx-stats search -- --json"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="+", metavar="TEXT", help='words, or a "phrase" in quotes')
    parser.add_argument("--kind", choices=_KINDS, action="append", help="only this kind of text")
    parser.add_argument("--file", help="only sessions that read or edited this file")
    options.add_filters(parser)
    options.add_limit(parser, f"at most this many hits (default: {_DEFAULT_LIMIT})")
    options.add_json(parser)
    parser.set_defaults(prepare=_dashes_as_text)


def _dashes_as_text(words: list[str], parser: argparse.ArgumentParser) -> list[str]:
    """Put a space before words such as `--force`, which makes argparse take them for text."""

    def is_option(word: str) -> bool:
        name = "-n" if re.fullmatch(r"-n\d+", word) else word.partition("=")[0]
        return word == "--" or name in parser._option_string_actions

    return [f" {word}" if word.startswith("-") and not is_option(word) else word for word in words]


def run(args: argparse.Namespace) -> None:
    text = " ".join(word.strip() for word in args.text)
    request = SearchRequest(text, args.limit or _DEFAULT_LIMIT, tuple(args.kind or ()), args.file)
    with read_store(needs=Stage.SIGNALS if args.file else Stage.SEARCH) as store:
        results = search(store.db, options.filters_of(args, store.db), request, time.time())
        if args.json:
            store.print_json(**search_json(results))
        elif results.hits or count_sessions(store.db):
            from ..views.listings import show_search

            narrow = "Raise --limit, or narrow the search."
            show_search(new_screen(), text, results, store.short_id, narrow)
        else:
            show_nothing()
