#!/bin/sh
# Print each tool call that fails, as it happens.
#
# `ctx-stats watch --json` prints one JSON object per line, each with "schema": 1, a `type` and
# the time `at`. Expect new types and keys.
#
#   type      when                                       keys
#   state     first                                      sessions (the running ones, each with its
#                                                        findings), limits, connected, problem
#   session   one starts, changes or ends                session
#   call      a call starts, and when it has an outcome  session_id, call
#   finding   a new one turns up                         session_id, finding
#   limits    a usage limit changes                      limits
#   gone      a running session is forgotten, or has     session_id
#             been silent for too long
#   daemon    the daemon stops or returns, or the store  connected, problem
#             can't be read
#
# A `session` has the keys of `sessions --json`, and running, state_since, call_in_flight,
# usd_per_hour and signals (the runtime signals that are not lists). A `call` has id, at, tool,
# text, by_subagent, outcome, duration_ms and result_tokens.
#
# A `state` is null without hooks, or one of those in docs/daily-use.md.
#
# Changes that come close together are merged, so a quick call may appear only once, with its
# outcome. A slow reader skips states in between, but still gets every call of a running session,
# and never delays recording.
#
# `watch` starts the daemon. If the daemon stops, `watch` waits for it, and nothing is lost. It ends
# silently on Ctrl-C (exit code 130), and within a second of its reader closing the pipe (141).

ctx-stats watch --json | jq -r --unbuffered 'select(.call.outcome == "failed") | .call.text'
