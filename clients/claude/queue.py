"""Reads the client's queue: what was typed, or what ended, while the agent was working.

Newer clients log each queued message again as they hand it to the model. Older ones (2.1.42) log
only that it joined the queue and left it, so there a prompt is taken from those two lines.
"""

from msgspec import Struct
from msgspec.json import decode

from ...events.collector import TextKind, prompt_name
from ...events.log_entry import Envelope, LogEntry
from ...events.measures import estimate_tokens
from ...events.types import Prompt
from . import wire
from .background import add_notifications
from .prompts import is_slash_command, typed_text


class Queue(Struct, omit_defaults=True):
    """The prompts that only the queue has logged. Their words stay out of this stored state."""

    waiting: dict[str, int] = {}
    """The tokens of each waiting prompt, by the name of its text."""
    taken: list[Prompt] = []
    """The prompts that have left the queue since the last reply."""
    logs_deliveries: bool = False

    def read(self, line: wire.Line, entry: LogEntry) -> None:
        """Read one `queue-operation` line."""
        if line.operation == "enqueue":
            content = decode(line.content, type=str | list[wire.Block] | None)
            self._enqueue(wire.text_of(content), entry)
        elif line.operation == "remove" and line.reason in (None, "absorbed_mid_turn"):
            self.taken += [_prompt(*each, entry.envelope) for each in self.waiting.items()]
            self.waiting.clear()
        elif line.operation != "dequeue":
            # The user took it back, as to edit it.
            self.waiting.clear()

    def _enqueue(self, text: str, entry: LogEntry) -> None:
        prompt = typed_text(text)
        if prompt is None:
            read_notifications(text, entry)
        elif not (self.logs_deliveries or is_slash_command(prompt)):
            # A slash command waits for the end of the turn, and then has a line of its own.
            self.waiting[prompt_name(prompt)] = estimate_tokens(text)
            entry.collector.pending_prompts[prompt_name(prompt)] = prompt

    def note_delivery(self) -> None:
        """Note that this client logs each delivery itself, so the queue's lines are not needed."""
        self.logs_deliveries, self.waiting, self.taken = True, {}, []

    def note_message(self, prompt: str, *, is_typed: bool) -> None:
        """Drop a message that has its own line. If a typed one never waited, the queue is empty."""
        name = prompt_name(prompt)
        self.taken = [each for each in self.taken if each.text != name]
        if self.waiting.pop(name, None) is None and is_typed:
            self.waiting.clear()

    def add_taken(self, entry: LogEntry) -> None:
        """Record the prompts that the model is now answering, and that no other line has logged."""
        for prompt in self.taken:
            entry.add(prompt)
            text = entry.collector.pending_prompts.get(prompt.text, "")
            entry.collector.add_text(entry.session, TextKind.PROMPT, prompt.text, prompt.at, text)
        self.taken.clear()


def _prompt(name: str, tokens: int, envelope: Envelope) -> Prompt:
    # A queue's line has no id, so this makes one that a fork's copy of the line shares.
    identity = f"queued:{name}:{envelope['at']}"
    return Prompt(id=identity, tokens=tokens, text=name, **envelope | {"line": identity})


def read_notifications(text: str, entry: LogEntry) -> None:
    add_notifications(text, entry.collector, entry.session, entry.at, entry.agent, entry.position)
