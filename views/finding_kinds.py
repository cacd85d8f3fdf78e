"""Each kind of finding in words that hold nothing of any one session."""

from typing import NamedTuple


class Wording(NamedTuple):
    summary: str
    action: str


KINDS = {
    "exposed_key": Wording("A key that went to the model", "Rotate it."),
    "cache_breaks": Wording(
        "Cache breaks", "Compact before a long pause, and switch models only at the start."
    ),
    "oversized_results": Wording(
        "Oversized tool results", "Ask for less: a filter, a quiet flag, or a range of lines."
    ),
    "rereads": Wording(
        "Rereads of unchanged lines", "Tell the agent not to read again what it already has."
    ),
    "failing_loop": Wording("A command failing in a loop", "Step in at the second failure."),
    "fought_redirects": Wording(
        "Redirects that the agent fought", "Let those commands through in the plugin's settings."
    ),
    "no_restore": Wording(
        "A compaction with no restore", "Keep standing instructions in the project's memory file."
    ),
    "slow_hook": Wording("Slow hooks", "Narrow their matchers, or make them asynchronous."),
    "slow_server": Wording("A slow MCP server", "See which of its tools is slow."),
    "unused_server": Wording(
        "An MCP server loaded and never used", "Turn it off where it is not needed."
    ),
    "heavy_start": Wording("Heavy start-up text", "Trim memory files, skills and servers."),
}
