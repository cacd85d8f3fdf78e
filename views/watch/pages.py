"""The pages that open over the screen of `watch`, made of the other commands' screens."""

from rich.text import Text

from ...core.formatting import counted, dot_joined, milliseconds, time_of_day
from ...core.sanitize import one_line
from ...queries.board import BoardCall, BoardSession
from ...queries.lookups import Lookups
from ...signals.catalogue import SIGNALS
from ...signals.declare import Signal
from ...signals.report import Finding, Hit
from ..conversation_screen import HIT_MARK, ConversationLines
from ..explain_screen import show_explanation
from ..session_screen import show_session
from ..session_text import finding_line
from ..terminal import Screen

_MAX_EVIDENCE = 200


class Page(Screen):
    """A `Screen` that collects its lines instead of printing them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width, self.has_edge = width, True
        self.lines: list[Text] = []
        self.first_line = 0  # Where it opens.

    def _print(self, text: Text) -> None:
        text.rstrip()
        self.lines.append(text)


def session_page(watched: BoardSession, page: Page) -> None:
    show_session(page, watched.report, watched.short_id, every_signal=False)


def call_page(lookups: Lookups, session: str, call: BoardCall, page: Page) -> None:
    facts = dot_joined(
        time_of_day(call.at, seconds=True),
        call.outcome or "no result yet",
        None if call.duration_ms is None else milliseconds(call.duration_ms),
        f"~{counted(call.result_tokens, 'token')} back" if call.result_tokens else None,
        "in a subagent" if call.by_subagent else None,
    )
    page.line(Text.assemble((one_line(call.tool), "bold"), (f" · {facts}", "dim")))
    for title, kind in [("INPUT", "command"), ("RESULT", "result")][: 2 if call.outcome else 1]:
        page.line()
        page.line(title, "bold cyan")
        if text := lookups.text(session, f"{kind}:{call.id}"):
            page.verbatim(text.replace("\r\n", "\n").expandtabs(4))
        else:
            page.note("Its text is not stored.")


def signal_page(lookups: Lookups, watched: BoardSession, signal: Signal, page: Page) -> None:
    show_explanation(page, signal, lookups.explain(watched.id, signal), _MAX_EVIDENCE)
    page.line()
    name = signal.id.partition(".")[2]
    page.next_step("In a shell:", f"ctx-stats explain {name} {watched.short_id}")


def finding_page(lookups: Lookups, watched: BoardSession, finding: Finding, page: Page) -> None:
    page.line(finding_line(finding), "bold yellow")
    page.line(finding.action)
    for clue in finding.evidence:
        page.block(f"  {time_of_day(clue.at, seconds=True)}", [one_line(clue.note)], style="dim")
    page.line()
    signal_page(lookups, watched, SIGNALS[finding.signal], page)


def hit_page(lookups: Lookups, hit: Hit, page: Page) -> None:
    outline, messages, own = lookups.around(hit)
    page.lines += ConversationLines(page.width, is_styled=True).page(outline, messages, own)
    page.first_line = next((n for n, line in enumerate(page.lines) if line.plain == HIT_MARK), 0)
    page.next_step("All of it, in a shell:", f"ctx-stats read --around {hit.id}")
