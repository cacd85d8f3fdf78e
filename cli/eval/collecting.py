"""`eval collect` at work: the checks, the progress, and what is missing at the end."""

import argparse
import os
import shlex
import sys
from pathlib import Path

from ctxstats.bench import agents
from ctxstats.bench.suite import Arm, Suite
from ctxstats.bench.workspace import clear_abandoned, locked
from ctxstats.cli import deleting
from ctxstats.cli.console import print_json, warn
from ctxstats.core.errors import UserError
from ctxstats.core.formatting import counted
from ctxstats.core.paths import make_folders
from ctxstats.core.sanitize import one_line
from ctxstats.core.userfiles import MAX_SETTINGS_BYTES, read_user_text
from ctxstats.evals.cases import Prompt, quoted_list, read_prompts
from ctxstats.evals.collection import GUARDED, Collection, Limits
from ctxstats.views.cost_text import lower_bound_note, marked_money
from ctxstats.views.terminal import Screen


def collect(args: argparse.Namespace) -> int:
    prompts, suite = read_prompts(args.prompts), _suite(args)
    if blank := [prompt.id for prompt in prompts if not prompt.prompt.strip()]:
        raise UserError(f"In {args.prompts}, the prompt is empty for {quoted_list(blank)}.")
    if args.out.exists() and not args.out.is_dir():
        raise UserError(f"{args.out} is a file. Give --out a folder.")
    if _absolute(args.out) == suite.arms[0].plugin_dir:
        raise UserError("The answers would change the plugin. Give --out a folder of its own.")
    if args.dry_run:
        _show(_opened(prompts, suite, args), args)
        return 0
    agents.client_version(suite.agent)
    make_folders(args.out)
    with locked(args.out) as ours:
        if not ours:
            raise UserError(f"Another command is writing to {args.out}. Let it end.")
        collection = _opened(prompts, suite, args)
        _work(collection)
    _show(collection, args)
    return int(bool(collection.pending()))


def _suite(args: argparse.Namespace) -> Suite:
    guidance = read_user_text(args.guidance, MAX_SETTINGS_BYTES) if args.guidance else None
    if guidance is not None and not guidance.strip():
        raise UserError(f"{args.guidance} is empty, so both sides would be the same.")
    arm = Arm(
        name=GUARDED,
        guidance=guidance,
        plugin_dir=_absolute(args.plugin_dir),
        mcp_config=_absolute(args.mcp_config),
        settings=_absolute(args.settings),
    )
    try:
        agents.check_arm(args.agent, arm)
    except agents.ArmError as error:
        raise UserError(f"--{error.key.replace('_', '-')}: {error}") from error
    tools = tuple(sorted({"Skill", *args.allow_tool}))
    return Suite(agent=args.agent, model=args.model, allowed_tools=tools, arms=(arm,))


def _absolute(path: Path | None) -> str | None:
    return os.path.realpath(path) if path else None


def _opened(prompts: list[Prompt], suite: Suite, args: argparse.Namespace) -> Collection:
    collection = Collection(prompts, suite, args.out, Limits(args.timeout, args.max_cost))
    lost = []
    for side, file in collection.files.items():
        if (outdated := collection.outdated(side)) and not args.replace:
            raise UserError(
                f"{file.path} has answers whose prompt, model, tools or plugin has changed or "
                f"gone: {quoted_list(outdated)}. Pass --replace to ask anew, or give another --out."
            )
        file.drop(outdated)  # In memory, until the file is saved.
        lost += [one_line(f"{id} ({side})") for id in outdated]
    if lost:
        heading = f"To delete from {args.out}: {counted(len(lost), 'outdated answer')}"
        deleting.confirm(args, [heading, *deleting.listed(args, lost)], "Delete?")
    return collection


def _work(collection: Collection) -> None:
    clear_abandoned()
    for file in collection.files.values():
        file.save()
    total = len(collection.pending())
    try:
        for number, turn in enumerate(collection.run(), start=1):
            line = f"[{number}/{total}] {turn.prompt.id} · {turn.side}"
            print(one_line(line), file=sys.stderr, flush=True)
    except KeyboardInterrupt:
        spent = marked_money(collection.known_usd, True)
        warn(f"Interrupted, with {spent} spent. The same command resumes.")
        raise


def _show(collection: Collection, args: argparse.Namespace) -> None:
    left, files = collection.pending(), collection.files
    if set(files[GUARDED].plugin_ran.values()) == {False}:
        warn("None of the plugin's hooks, skills or tools was seen to run, in any guarded answer.")
    if args.json:
        print_json(
            **{side: str(file.path) for side, file in files.items()},
            answered={side: len(file.asked) for side, file in files.items()},
            missing=[{"id": turn.prompt.id, "side": turn.side} for turn in left],
            failures=collection.failures,
            stopped=collection.stopped,
            cost_usd=None if collection.may_have_cost_more else round(collection.known_usd, 6),
            lower_bound=collection.lower_bound,
            lower_bound_reasons=collection.lower_bound_reasons,
        )
    elif args.dry_run:
        kept = counted(sum(len(file.asked) for file in files.values()), "answer")
        Screen().line(f"{counted(len(left), 'run')} of {args.model} to go, and {kept} kept.")
    else:
        _show_outcome(Screen(), collection, args.prompts)


def _show_outcome(screen: Screen, collection: Collection, prompts: Path) -> None:
    for file in collection.files.values():
        screen.line(f"{file.path} has {counted(len(file.asked), 'answer')}.")
    cost = marked_money(collection.known_usd, collection.lower_bound)
    screen.line(f"This command cost {cost}, at API prices.")
    screen.note(*lower_bound_note(collection.lower_bound_reasons))
    failed = {(each.id, each.side): each.reason for each in collection.failures}
    screen.block("FAILED", [f"{id} ({side}): {reason}" for (id, side), reason in failed.items()])
    left = [(turn.prompt.id, turn.side) for turn in collection.pending()]
    if untried := [f"{id} ({side})" for id, side in left if (id, side) not in failed]:
        screen.block("NOT RUN", [", ".join(untried)])
    if left:
        screen.line(f"{collection.stopped or ''} The same command runs what is missing.".strip())
    else:
        given = {"prompts": prompts} | {side: file.path for side, file in collection.files.items()}
        words = " ".join(f"--{name} {shlex.quote(str(path))}" for name, path in given.items())
        screen.next_step("Score them:", f"ctx-stats eval responses {words} --rubric FILE")
