"""What a scripted model says, whichever API it speaks.

A script is a list of steps. A step may also be a function of the request's body, called while
the client waits: it returns a step, or None to go on to the next one. What it raises is raised
again when the client has finished.
"""

import base64
import json
import time
from dataclasses import dataclass
from itertools import pairwise

from ctxstats.core.loopback_server import Server

_SIGNATURE_HEADER = bytes(range(200))


@dataclass(frozen=True)
class Tokens:
    """`input` excludes the cache; `cache_write_1h` and `reasoning` are parts, not extras."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    reasoning: int = 0
    extra: dict | None = None
    """More fields of the API's `usage`, as it spells them."""


@dataclass(frozen=True)
class Step:
    blocks: tuple
    usage: Tokens | None = None


@dataclass
class Request:
    at: float  # On the monotonic clock.
    kind: str  # main, subagent, compact or side.
    body: dict
    usage: Tokens | None = None


def tool(name, /, **arguments):
    return {"type": "tool_use", "name": name, "input": arguments}


def say(text):
    return {"type": "text", "text": text}


def think(text, hidden=False):
    """A thinking block. As the provider's does, its signature carries the whole text."""
    signature = base64.b64encode(_SIGNATURE_HEADER + text.encode()).decode()
    return {"type": "thinking", "thinking": "" if hidden else text, "signature": signature}


def thought_of(block):
    return base64.b64decode(block["signature"]).removeprefix(_SIGNATURE_HEADER).decode()


def step(*blocks, usage=None):
    """One reply. With no meter, and no `usage` here or on the model, four bytes are a token."""
    return Step(blocks, usage)


class ScriptedModel(Server):
    def __init__(self, script=(), usage=None):
        super().__init__()
        self.script = list(script)
        self.usage = usage
        self.requests = []
        self.failures = []

    def bodies(self, kind="main"):
        return [request.body for request in self.requests if request.kind == kind]

    def gaps_ms(self):
        """Time between consecutive main requests: one tool call and its hooks each."""
        times = [request.at for request in self.requests if request.kind == "main"]
        return [(later - earlier) * 1000 for earlier, later in pairwise(times)]

    def play(self, kind, steps, body):
        """Record the request, and take the blocks and usage of its reply from `steps`."""
        request = Request(time.monotonic(), kind, body)
        self.requests.append(request)
        chosen = self._next(steps, body)
        request.usage = self._usage(request, chosen)
        return chosen.blocks, request.usage

    def _usage(self, request, reply):
        return reply.usage or self.usage or _estimate(request.body, reply.blocks)

    def _next(self, steps, body):
        while steps and not self.failures:
            chosen = steps.pop(0)
            try:
                chosen = chosen(body) if callable(chosen) else chosen
            except BaseException as failure:  # noqa: BLE001 - pytest's outcomes are no Exceptions
                self.failures.append(failure)
                break
            if isinstance(chosen, Step):
                return chosen
        return step(say("Done."))


def _estimate(body, blocks):
    prompt = len(json.dumps(body)) // 4
    read, written = prompt * 8 // 10, prompt // 10
    return Tokens(prompt - read - written, len(json.dumps(blocks)) // 4, read, written)
