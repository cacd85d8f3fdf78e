"""Texts in the shapes that other people's plugins give. perf/real_plugins.py runs the real ones."""

import json

CLAUDE_MEM = "mcp__plugin_claude-mem_mcp-search__"

MEMORY_INDEX = """# [shop] recent context, 2026-03-02 9:00am UTC
Mode: Code Development (code)

Legend: x
### Mar 1, 2026
1 5:36p ○ cart_total adds the tax
2 " ○ send_receipt is a stub
3 5:40p ● The total was wrong
S1 Fix the total (Mar 1, 5:41 PM)
**Investigated**: The sum in src/cart.py

**Completed**: Nothing yet

**Next Steps**: First, test.
Then round in src/tax.py.
"""


def observation(number, file):
    """claude-mem's answer to `get_observations`."""
    fields = {"id": number, "project": "shop", "title": "A note", "facts": "[]", "narrative": None}
    files = {"files_read": json.dumps([f"/code/shop/{file}"]), "files_modified": "[]"}
    return json.dumps([fields | files | {"created_at_epoch": 1}], indent=2)


def snippets(*places, codebase="/code/shop"):
    """claude-context's answer to `search_code`."""
    head = f"Found {len(places)} results for query: \"tax\" in codebase '{codebase}'\n"
    parts = (
        f"1. Code snippet\n   Location: {place}\n   Rank: 1\n```\nx\n```\n" for place in places
    )
    return "\n".join([head, *parts])


def symbols(*files):
    """Serena's answer to `find_symbol`."""
    return json.dumps([{"name_path": "total", "relative_path": file} for file in files])


def wrapped(text):
    return json.dumps({"result": text}, separators=(",", ":"))
