"""The model of a scripted session, which is also the proxy that refuses all other addresses."""

import json
import re
import time
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from ...core.loopback_server import Response, Server, as_json
from ...events.moments import Moment
from ...events.token_pieces import estimate_by_pieces
from .messages_api import Block, reply
from .stream_output import Observations

MARK = "This session is scripted."
"""It ends the main thread's system prompt, and so tells its requests from all others."""
SUBAGENT_MARK = "This subagent is scripted."
"""It is the system prompt of an agent whose requests are wanted too."""

_APPROVAL = {"type": "text", "text": '{"ok": true}'}  # What a hook of type `prompt` asks for.
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
_BILLING_HEADER = "x-anthropic-billing-header:"  # The provider takes this line off.
_HOOK_TEXT = re.compile(r"^(Pre|Post)ToolUse:\S+ hook (?!error|blocking error)", re.MULTILINE)


class _Block(Struct):
    text: str = ""
    content: "str | list[_Block]" = ""
    is_error: bool = False
    cache_control: dict[str, Any] | None = None


class _Message(Struct):
    role: str
    content: str | list[_Block]


class _Body(Struct):
    model: str
    messages: list[_Message]
    system: str | list[_Block] = ""
    tools: list[dict[str, Any]] = []
    stream: bool = False


def _texts(content: str | list[_Block]) -> Iterator[str]:
    if isinstance(content, str):
        yield from filter(None, [content])
    else:
        for block in content:
            yield from _texts(block.text or block.content)


def _has_mark(body: _Body, mark: str) -> bool:
    return any(mark in text for text in _texts(body.system))


class ModelRequest:
    """A request that has one of our marks. The client waits until `answer` is called."""

    def __init__(self, at: float, body: _Body) -> None:
        self.at, self._body = at, body
        self.answers: SimpleQueue[Block | None] = SimpleQueue()
        self.billed_tokens = 1

    def answer(self, block: Block, billed_tokens: int = 1) -> None:
        """Send the reply. The client takes `billed_tokens` for the size of its context."""
        self.billed_tokens = billed_tokens
        self.answers.put(block)

    @property
    def is_subagents(self) -> bool:
        return _has_mark(self._body, SUBAGENT_MARK)

    @property
    def model(self) -> str:
        return self._body.model

    @property
    def cache_lifetime(self) -> str | None:
        """The lifetime that its last mark for the cache asks for, or None if it has no mark."""
        contents = (self._body.system, *(message.content for message in self._body.messages))
        blocks = (block for each in contents if isinstance(each, list) for block in each)
        marks = [block.cache_control for block in blocks if block.cache_control]
        return str(marks[-1].get("ttl", "5m")) if marks else None

    @property
    def tools(self) -> set[str]:
        return {str(tool.get("name")) for tool in self._body.tools}

    @property
    def tokens(self) -> int:
        """The estimated size of all that it sends. A deferred tool's schema is not billed."""
        body = self._body
        loaded = (tool for tool in body.tools if not tool.get("defer_loading"))
        texts = [json.dumps(tool, ensure_ascii=False) for tool in loaded]
        texts += (text for text in _texts(body.system) if not text.startswith(_BILLING_HEADER))
        texts += (text for message in body.messages for text in _texts(message.content))
        return sum(map(estimate_by_pieces, texts))

    @property
    def new_tokens(self) -> int:
        """The estimated size of what follows the model's last reply."""
        return sum(map(estimate_by_pieces, _texts(self._new_blocks())))

    @property
    def tool_error(self) -> str | None:
        """The text of the result that it brings, if that is an error."""
        return " ".join(_texts([block for block in self._new_blocks() if block.is_error])) or None

    def hook_tokens(self) -> dict[Moment, int]:
        """Return the estimated size of what hooks added before and after the last call."""
        found = dict.fromkeys((Moment.BEFORE_CALL, Moment.AFTER_CALL), 0)
        for text in _texts(self._new_blocks()):
            marks = list(_HOOK_TEXT.finditer(text))
            for mark, end in zip(
                marks, [*(each.start() for each in marks[1:]), None], strict=False
            ):
                moment = Moment.BEFORE_CALL if mark[1] == "Pre" else Moment.AFTER_CALL
                own = text[mark.start() : end].partition("</system-reminder>")[0]
                found[moment] += estimate_by_pieces(own)
        return found

    def _new_blocks(self) -> list[_Block]:
        blocks: list[_Block] = []
        for message in self._body.messages:
            if message.role == "assistant":
                blocks = []
            else:
                content = message.content
                blocks += [_Block(content)] if isinstance(content, str) else content
        return blocks


class ScriptedModel(Server):
    """Passes the marked requests to `on_request`, and answers any other by itself."""

    def __init__(self, on_request: Callable[[ModelRequest], None], seen: Observations) -> None:
        super().__init__()
        self._on_request, self._seen = on_request, seen
        self._open: set[ModelRequest] = set()

    def environment(self) -> dict[str, str]:
        """Return the variables that send the client here, and any program that obeys a proxy."""
        proxies = dict.fromkeys(_PROXY_VARIABLES, self.url) | {
            "NO_PROXY": "127.0.0.1,localhost,::1"
        }
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "dummy-key-for-the-script",
            **proxies,
            **{name.lower(): value for name, value in proxies.items()},
        }

    def release(self) -> None:
        """Let go of the requests that were never answered, and of this model's own socket."""
        for request in list(self._open):
            request.answers.put(None)
        self.listener.close()

    def respond(self, path: str, body: bytes) -> Response:
        at = time.monotonic()
        if path.startswith(f"{self.url}/"):  # A program that ignores NO_PROXY.
            path = path.removeprefix(self.url)
        if not path.startswith("/"):
            self._seen.note_host(_host_of(path))
            return Response("text/plain", "No network while ctx-stats measures.\n", 403)
        if "count_tokens" in path:
            return as_json({"input_tokens": len(body) // 4})
        try:
            sent = msgspec.json.decode(body, type=_Body)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return Response("application/json", "{}", 404)
        request = ModelRequest(at, sent)
        if request.is_subagents or _has_mark(sent, MARK):
            block = self._ask(request)
        else:
            self._seen.side_requests += 1
            block = _APPROVAL
        usage = {"input_tokens": request.billed_tokens, "output_tokens": 1}
        return reply(sent.model, [block] if block else [], usage, stream=sent.stream)

    def _ask(self, request: ModelRequest) -> Block | None:
        self._open.add(request)
        self._on_request(request)
        block = request.answers.get()
        self._open.discard(request)
        return block


def _host_of(target: str) -> str:
    """Return the host in a request to a proxy, without a path or a user, which hold secrets."""
    try:
        return urlsplit(target if "://" in target else f"//{target}").hostname or ""
    except ValueError:
        return ""
