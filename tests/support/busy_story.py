"""A session with something for every part of an export."""

from story import REDIRECT, RESTORE, Story, usage


def busy_story(session, text="cart", **options):
    """`text` goes wherever a person or a model could put it."""
    story = Story(session, cwd=f"/code/{text}", **options).with_context_mode()
    story.offer(f"mcp__{text}__find").prompt(f"{text}: always keep {text} in cents")
    story.read(f"{text}.py", f"1\t{text} " * 30_000, tokens=usage(cache_write=60_000))
    story.bash(f"curl {text}", denied=REDIRECT, tokens=usage(cache_read=60_000))
    story.ran_hook(f"lint {text}", ms=3_000)
    story.ctx("search", inputs={"queries": [text]}, ms=40, tokens=usage(cache_read=61_000))
    story.call(f"mcp__{text}__find", {}, text, ms=2_000, tokens=usage(cache_read=62_000))
    story.wait(900).prompt(f"now test {text}")
    for cache in ({"cache_write": 90_000}, {"cache_read": 90_000}, {"cache_read": 91_000}):
        story.bash(f"pytest {text}", f"{text} broke", exit_code=1, tokens=usage(**cache))
    story.call("Agent", {"subagent_type": text}, ms=5_000, tokens=usage(cache_read=92_000))
    with story.subagent():
        story.grep(text).reply()
    story.compact(restore=RESTORE).edit(f"{text}.py", tokens=usage(cache_write=20_000))
    story.report("plan", text, phase=text, steps=[{"text": text}])
    story.relevant(f"{text}.py", name=text, tags={text: text})
    return story.reply(text, cache_read=20_000).end()
