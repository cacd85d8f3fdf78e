"""Seeded sessions that differ as a team's do: in length, model, tools, plugins and luck."""

from story import REDIRECT, RESTORE, START, Story, usage

DAY = 86_400
_MODELS = {"claude-sonnet-4-5": 6, "claude-opus-4-5": 3, "claude-haiku-4-5": 1}


def varied_story(dice, *, calls, project="shop", days=40):
    """With about `calls` calls."""
    story = Story(
        f"{dice.getrandbits(128):032x}",
        cwd=f"/code/{project}",
        at=START + dice.uniform(0, days * DAY),
        live=dice.random() < 0.7,
    )
    (story.model,) = dice.choices(list(_MODELS), list(_MODELS.values()))
    has_plugin, context = dice.random() < 0.4, dice.randrange(15_000, 40_000)
    if has_plugin:
        story.with_context_mode()
    story.prompt()
    if dice.random() < 0.15:
        files = [{"path": f"f{dice.randrange(9)}.py"} for _ in range(4)]
        story.report("pack", strategy=dice.choice(["focused", "trace"]), files=files)
    for _ in range(max(1, round(calls * dice.lognormvariate(-0.32, 0.8)))):
        added = round(dice.lognormvariate(6.5, 1))
        tokens = usage(dice.randrange(2, 40), dice.randrange(30, 900), context, added)
        _call(story.wait(dice.expovariate(1 / 25)), dice, has_plugin, tokens)
        context += added
        if dice.random() < 0.12:
            story.reply(cache_read=context).wait(dice.expovariate(1 / 200)).prompt()
        if context > 120_000:
            story.compact(restore=RESTORE if has_plugin else None)
            context = 25_000
    if dice.random() < 0.3:
        with story.subagent():
            story.grep("total", tokens=usage(cache_write=dice.randrange(9_000))).reply()
    return story.reply(cache_read=context).end()


def _call(story, dice, has_plugin, tokens):
    file, text = f"f{dice.randrange(9)}.py", "word " * round(dice.lognormvariate(4, 1.2))
    options = {"tokens": tokens, "ms": dice.randrange(5, 3000), "wait_ms": dice.randrange(90)}
    roll = dice.random()
    if roll < 0.3:
        story.read(file, f"1\t{text}", **options)
    elif roll < 0.5:
        story.edit(file, new=f"x = {dice.random()}", **options)
    elif roll < 0.6:
        story.grep("total", text, **options)
    elif roll < 0.65:
        story.call("mcp__tracker__find", {}, text, **options)
    elif roll < 0.7 and has_plugin:
        story.bash("curl example.com", denied=REDIRECT, **options)
    elif roll < 0.8 and has_plugin:
        story.ctx(dice.choice(["search", "execute"]), text, **options)
    else:
        story.bash(f"pytest {file}", text, exit_code=int(dice.random() < 0.25), **options)
