"""What the runtime adds to a call and to the first request, beside what context-mode adds.

Our figures include the recorder, without which the runtime does not run.

Calls are timed as in call_overhead.py, in 5 rounds of 15 calls of each kind. Tokens are the bytes ÷
4 that the first request gains.
"""

import json
import socket
import subprocess
from statistics import median

from ctxstats.hooks.install.script_files import runtime_hook_command
from harness import Figure, interleaved, milliseconds
from real_sessions import WAIT_FOR_SERVERS, bash
from rig import Model

ROUNDS, CALLS, WARM_UP_CALLS = 5, 15, 3
KINDS = {
    "an ordinary call": "echo {n}",
    "a call that routing looks at": "echo {n} > out.txt",
    "a call whose 600 lines are digested": "bin/make {n}",
}
_WAYS = {"tools deferred": "true", "every tool loaded": "false"}
_MAKE = """#!/bin/sh
seq -f 'Compiling src/module_%g.c' 600
echo "cart.c:$1:5: warning: unused variable"
"""


def measure(wheel):
    with wheel.home() as bare, wheel.home() as ours, wheel.home() as peers:
        ours.run("runtime", "enable")
        for home in (bare, ours, peers):
            (home.project / "bin").mkdir()
            (home.project / "bin/make").write_text(_MAKE)
            (home.project / "bin/make").chmod(0o755)
        yield from _tokens(bare, ours, peers)
        yield from _times(bare, ours, peers)
        yield _fallback(ours)


def _tokens(bare, ours, peers):
    for way, search in _WAYS.items():
        plain, with_us = (_first_request(home, search) for home in (bare, ours))
        theirs = _first_request(peers, search, context_mode=True)
        assert b"ctx_execute" in with_us and b"ctx_execute" in theirs, "tools were not on offer"
        we_add, they_add = ((len(request) - len(plain)) / 4 for request in (with_us, theirs))
        beside = f"we add {we_add:,.0f} tokens and context-mode {they_add:,.0f}, as bytes ÷ 4"
        yield Figure(f"share of its tokens, {way}", 100 * we_add / they_add, "%", 25, beside)


def _first_request(home, tool_search, **options):
    model, env = Model(), WAIT_FOR_SERVERS | {"ENABLE_TOOL_SEARCH": tool_search}
    home.claude(model, "Say hello", env=env, **options)
    return json.dumps(model.bodies()[0], ensure_ascii=False, separators=(",", ":")).encode()


def _times(bare, ours, peers):
    plain, *others = interleaved(
        ROUNDS,
        lambda: _calls_ms(bare),
        lambda: _calls_ms(ours, digests=CALLS),
        lambda: _calls_ms(peers, context_mode=True),
    )
    for kind in KINDS:
        we_add, they_add = (
            median(slower[kind] - base[kind] for slower, base in zip(arm, plain, strict=True))
            for arm in others
        )
        own = median(base[kind] for base in plain)
        beside = f"we add {we_add:.1f} ms and context-mode {they_add:.0f} ms to a call of {own:.0f}"
        yield Figure(f"share of its time, {kind}", 100 * we_add / they_add, "%", 20, beside)


def _calls_ms(home, digests=0, **options):
    commands = [command.format(n=n) for n in range(CALLS) for command in KINDS.values()]
    model = Model(map(bash, ["true"] * WARM_UP_CALLS + commands))
    home.claude(model, "Count", env=WAIT_FOR_SERVERS, **options)
    made = sum(result.startswith("[Digest of") for result in model.results())
    assert digests / 2 <= made <= digests, f"{made} results were digested, not {digests}"
    gaps = model.gaps_ms()[WARM_UP_CALLS:]
    return {kind: median(gaps[index :: len(KINDS)]) for index, kind in enumerate(KINDS)}


def _fallback(home):
    """Time the hook against a socket that takes the request and never answers."""
    home.run("daemon", "stop")
    command = ["/bin/sh", "-c", runtime_hook_command(home.paths, "PreToolUse")]
    call = {"session_id": "s", "tool_name": "Bash", "tool_input": {"command": "pytest"}}
    options = {"input": json.dumps(call).encode(), "env": home.env, "check": True}
    with socket.socket(socket.AF_UNIX) as mute:
        mute.bind(str(home.paths.runtime_socket))
        mute.listen()
        times = [milliseconds(lambda: subprocess.run(command, **options)) for _ in range(20)]
    assert len(list(home.paths.spool.glob("report-*"))) >= len(times), "failures went unreported"
    beside = f"the slowest of {len(times)}; the median is {median(times):.0f} ms"
    return Figure("a call held up by a stuck runtime", max(times), " ms", 200, beside)
