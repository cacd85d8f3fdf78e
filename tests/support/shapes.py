"""Logs that grow in one direction. Each shape takes a count, and returns stories or rollouts."""

from rollout import Rollout
from story import NUDGE, START, Story


def _calls(story, count):
    for number in range(count):
        story.bash(f"cat part_{number}.py", f"def step_{number}(order): ...\n" * 10)
    return story


def _shells(rollout, count):
    for number in range(count):
        rollout.shell(f"cat part_{number}.py", output=f"def step_{number}(order): ...\n" * 10)
    return rollout


def _fork(parent, number, *, names_origin=True):
    fork = parent.fork().wait(number)
    for line in fork.logs[""]:
        if names_origin and line["type"] == "assistant":
            line.setdefault("requestSessionId", parent.id)
    return fork.prompt(f"Try way {number}").bash("ls").reply()


def _begun():
    return Story(live=False).prompt()


def forks(count, calls=50, *, names_origin=True):
    parent = _calls(_begun(), calls).reply()
    return [parent, *(_fork(parent, n, names_origin=names_origin) for n in range(count))]


def forks_of_an_old_client(count, calls=50):
    return forks(count, calls, names_origin=False)


def forks_with_a_secret(count, calls=50):
    parent = _calls(_begun().bash("env", "DB_PASSWORD=Xk29vLq81mZp0aTw"), calls).reply()
    return [parent, *(_fork(parent, number) for number in range(count))]


def chain_of_forks(count, calls=50, *, names_origin=True):
    """Each copies the last, so the logs grow faster than the count."""
    stories = [_calls(_begun(), calls).reply()]
    for number in range(count):
        stories.append(_fork(stories[-1], number, names_origin=names_origin))
    return stories


def chain_of_an_old_client(count, calls=50):
    return chain_of_forks(count, calls, names_origin=False)


def tree_of_forks(count, calls=50):
    stories = [_calls(_begun(), calls).reply()]
    for number in range(count):
        stories.append(_fork(stories[number // 2], number, names_origin=False))
    return stories


def codex_forks(count, calls=50):
    parent = _shells(Rollout().prompt("Go"), calls)
    return [parent, *(parent.fork().prompt(f"Try way {n}").shell("ls") for n in range(count))]


def subagents(count):
    story = _begun()
    for number in range(count):
        story.call("Agent", {"prompt": f"Look at part {number}", "subagent_type": "Explore"})
        with story.subagent(f"a{number}"):
            story.read(f"part_{number}.py").grep("total").reply()
    return [story.reply()]


def compactions(count):
    story = _begun()
    for number in range(count):
        story.prompt(f"Now fix part_{number}.py, and never touch the tests")
        story.read(f"part_{number}.py").read("cart.py").edit(f"part_{number}.py").reply()
        story.compact(summary=f"Fixed part_{number}.py.")
    return [story.reply()]


def endless_turn(count):
    return [_calls(_begun(), count)]


def codex_endless_turn(count):
    return [_shells(Rollout().prompt("Go"), count)]


def codex_compactions(count):
    rollout = Rollout()
    for number in range(count):
        _shells(rollout.prompt(f"Now fix part_{number}.py"), 3)
        rollout.line("compacted", message=f"Fixed part_{number}.py.")
    return [rollout]


def prompts(count):
    story = _begun()
    for number in range(count):
        story.prompt(f"Now fix part_{number}.py, and never touch test_{number}.py").reply()
    return [story]


def edits_of_one_file(count):
    story = _begun()
    for number in range(count):
        story.read("cart.py", lines=(number + 1, number + 20))
        story.edit("cart.py", f"x = {number}", f"x = {number + 1}")
    return [story]


def failing_checks(count):
    story = _begun()
    for number in range(count):
        failure = f"FAILED tests/test_{number}.py::test_total - KeyError\n1 failed"
        story.bash(f"pytest tests/test_{number}.py", failure, exit_code=1).edit(f"part_{number}.py")
    return [story.bash("pytest")]


def one_call_repeated(count):
    story = Story().prompt()
    for _ in range(count):
        story.bash("git status", asks=True).read("cart.py")
    return [story]


def tasks(count):
    story = _begun()
    for number in range(1, count + 1):
        subject = f"Fix part_{number}.py"
        story.call("TaskCreate", {"subject": subject}, f"Task #{number} created successfully")
    for number in range(1, count + 1):
        story.edit(f"part_{number}.py")
        story.call("TaskUpdate", {"taskId": str(number), "status": "completed"})
    return [story]


def plugin_reports(count):
    story = Story().with_context_mode().prompt().reply()
    for number in range(count):
        story.bash("ls").inject(NUDGE, "PreToolUse").report("reminder", "context-mode")
        items = [
            {"id": f"{number}.{age}", "topic": f"part {number}", "created_at": START - age}
            for age in (1, 2)
        ]
        story.report("memory", items=items).report("snapshot").compact().report("restore")
    return [story.reply()]


def background_commands(count):
    story = _begun()
    for number in range(count):
        story.background(f"pytest tests/test_{number}.py", f"b{number}").reply().compact()
        story.notify("failed", f"b{number}").reply()
    return [story]


def resumes(count):
    story = _begun()
    for number in range(1, count + 1):
        used = {"inputTokens": 101 * number, "outputTokens": 10 * number, "costUSD": number / 2000}
        story.prompt().reply().client_total(sonnet=used)
    return [story]


def tiny_sessions(count):
    return [Story(live=False, at=START + 60 * number).prompt().reply() for number in range(count)]


def write_log(log, home):
    """Write a story or a rollout where its client would. Returns the main file."""
    if isinstance(log, Story):
        return log.write(home.path / ".claude")
    folder = home.path / ".codex/sessions"
    folder.mkdir(parents=True, exist_ok=True)
    return log.write(folder / f"rollout-{log.id}.jsonl")
