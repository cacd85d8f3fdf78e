#!/usr/bin/env python3
"""A UserPromptSubmit hook: gives the model the files that the prompt names, and reports them."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

began = time.monotonic()
hook = json.load(sys.stdin)
words = set(hook["prompt"].split())
files = [file for file in sorted(Path(hook["cwd"]).glob("*.py")) if file.name in words]
chunks = [{"path": str(file), "text": file.read_text(errors="replace")} for file in files]
for chunk in chunks:
    print(f"{chunk['path']}:\n{chunk['text']}")

report = {
    "session_id": hook["session_id"],
    "plugin": "named-files",
    "type": "pack",
    "files": [{"path": str(file), "preloaded": True} for file in files],
    "chunks": chunks,
    "latency_ms": (time.monotonic() - began) * 1000,
}
if files and shutil.which("ctx-stats"):
    subprocess.run(["ctx-stats", "emit"], input=json.dumps(report), text=True, timeout=5)
