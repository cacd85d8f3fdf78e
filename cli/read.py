"""`ctx-stats read`: a session's conversation, with what each step cost."""

import argparse
import sys

from ..core.errors import UserError
from ..core.paths import Paths
from ..core.stages import Stage
from ..queries.conversation import Outline, outline
from ..queries.conversation_texts import messages, messages_in_steps
from ..queries.search import find_hit
from ..settings.loading import Settings
from ..views.conversation_text import message_entries
from . import options
from .console import CommandStore, new_screen, read_store

_AROUND = 15  # The entries on each side of a hit, where no pager can open at it.


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_session(parser)
    parser.add_argument(
        "--around", metavar="HIT", help="open at a search hit, by the id that `search` prints"
    )
    parser.add_argument("--full", action="store_true", help="unfold calls, thinking and summaries")
    options.add_filters(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    paths = Paths.from_environment()
    rules = Settings.load(paths).rules
    with read_store(needs=Stage.TOTALS) as store:
        found, index = _chosen(args, store)
        entries, hit = found.entries, None if index is None else found.entries[index].id
        near = entries if index is None else entries[max(index - _AROUND, 0) : index + _AROUND + 1]
        if args.json:
            head = {"session_id": found.session.id, "around": hit, "other_usd": found.other_usd}
            head["left_out"] = len(entries) - len(near)
            rows = message_entries(messages(store.db, found, near, rules))
            store.print_json(**head, messages=list(rows))
            return
        short_id = store.short_id(found.session.id)

    from ..views.conversation_screen import HIT_MARK, ConversationLines
    from .pager import can_open_at_a_line, page

    screen, shown = new_screen(), entries if can_open_at_a_line() else near
    texts = messages_in_steps(paths, found, shown, rules, None if args.full else {hit or ""})
    layout = ConversationLines(screen.width, is_styled=sys.stdout.isatty())
    page(layout.page(found, texts, hit), HIT_MARK if hit else None)
    if len(shown) < len(entries):
        screen.next_step("The whole conversation:", f"ctx-stats read {short_id}")


def _chosen(args: argparse.Namespace, store: CommandStore) -> tuple[Outline, int | None]:
    """Return the session's outline, and the index of the entry to open at."""
    db = store.db
    hit = find_hit(db, args.around) if args.around else None
    if hit and options.named_sessions([args.session or hit.session], args, db) != [hit.session]:
        raise UserError(f"That hit is in the session {hit.session}. Leave out SESSION.")
    session = hit.session if hit else options.chosen_session(args.session, args, db)
    store.complete(session)
    found = outline(db, session)
    if hit:
        return found, found.index_near(hit.key, hit.at)
    index = found.index_of(args.around) if args.around else None
    if args.around is not None and index is None:
        raise UserError(
            f"No stored text has the id {args.around}, and no entry of this session.",
            "`ctx-stats search` prints each hit's id.",
        )
    return found, index
