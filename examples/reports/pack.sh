#!/bin/sh
# A SessionStart hook: gives the model the start of the README, and reports that as its pack.
# The client sets CLAUDE_CODE_SESSION_ID for a hook, so the report needs no session_id.
[ -f README.md ] || exit 0
head -n 40 README.md

command -v ctx-stats >/dev/null || exit 0
ctx-stats emit <<'JSON'
{"plugin": "readme", "type": "pack", "strategy": "focused",
 "files": [{"path": "README.md", "preloaded": true}],
 "chunks": [{"path": "README.md", "start_line": 1, "end_line": 40}]}
JSON
