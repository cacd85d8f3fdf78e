"""The beginnings of stories that several test files go on from."""


def with_pack(story):
    """Report a pack of four files. The agent then uses two of them, and one other."""
    files = [
        {"path": "./cart.py", "preloaded": True},
        {"path": "/code/shop/tax.py", "preloaded": True},
        {"path": "docs/guide.md"},
        {"path": "old.py"},
    ]
    chunks = [
        {"path": "cart.py", "start_line": 1, "end_line": 20},
        {"path": "cart.py", "start_line": 21, "end_line": 40},
        {"path": "tax.py"},
    ]
    story.report("pack", files=files, chunks=chunks, strategy="focused", tokens=900, latency_ms=40)
    return story.read("cart.py").bash("cd docs && head -5 guide.md").bash("sed -i s/a/b/ pay.py")


def with_memories(story):
    """Surface four memory items and hold one back. The agent then uses three of the four."""
    items = [
        {"id": "tests", "terms": ["pytest -q"]},
        {"id": "cart", "files": ["cart.py"], "stale": True},
        {"id": "cents", "terms": ["to_cents"]},
        {"id": "early", "files": ["early.py"]},
        {"id": "held back", "files": ["tax.py"], "surfaced": False},
    ]
    story.read("early.py").report("memory", items=items)
    return story.bash("pytest -q").read("cart.py").read("tax.py").reply("Use to_cents here.")
