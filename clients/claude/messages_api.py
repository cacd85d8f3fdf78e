"""The replies of Anthropic's Messages API, as a scripted model sends them to Claude Code."""

from collections.abc import Iterable, Iterator, Mapping
from json import dumps
from typing import Any

from ...core.loopback_server import Response, as_event_stream, as_json, new_id

Block = Mapping[str, Any]


def reply(
    model: str, blocks: Iterable[Block], usage: Mapping[str, Any], *, stream: bool
) -> Response:
    """Return a reply of these blocks. Each call of a tool gets an id, unless it has one."""
    content = [{"id": new_id("toolu"), **b} if b["type"] == "tool_use" else b for b in blocks]
    calls_a_tool = any(block["type"] == "tool_use" for block in content)
    message: dict[str, Any] = {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": "tool_use" if calls_a_tool else "end_turn",
        "stop_sequence": None,
        "usage": dict(usage),
    }
    return as_event_stream(_events(message)) if stream else as_json(message)


def _events(message: dict[str, Any]) -> Iterator[Block]:
    output = message["usage"]["output_tokens"]
    # As from the real API, the first count of output is a placeholder.
    usage = message["usage"] | {"output_tokens": min(output, 1)}
    opening: Block = message | {"content": [], "stop_reason": None, "usage": usage}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(message["content"]):
        yield from _block_events(index, block)
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}


def _block_events(index: int, block: Block) -> Iterator[Block]:
    empty: Block = {}
    deltas = []
    if block["type"] == "text":
        empty, deltas = {"text": ""}, [{"type": "text_delta", "text": block["text"]}]
    elif block["type"] == "thinking":
        empty = {"thinking": "", "signature": ""}
        deltas = [{"type": f"{field}_delta", field: block[field]} for field in empty]
    elif "input" in block:
        arguments = dumps(block["input"])
        empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": arguments}]
    yield {"type": "content_block_start", "index": index, "content_block": {**block, **empty}}
    for delta in deltas:
        yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index}
