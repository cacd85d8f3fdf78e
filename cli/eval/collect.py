"""`ctx-stats eval collect`: the agent's answers to labelled prompts, with a plugin and without."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from ...clients import registry
from ...core.errors import UserError
from ...core.formatting import counted
from ...core.sanitize import one_line
from ...core.userfiles import MAX_SETTINGS_BYTES, read_user_text
from .. import deleting, options
from ..console import print_json, say, warn
from ..options import dollars, seconds

if TYPE_CHECKING:
    from ...bench.suite import Suite
    from ...evals.cases import Prompt
    from ...evals.collection import Collection

EPILOG = """\
Each prompt is two real sessions in an empty folder, billed to your account. It
writes DIR/baseline.jsonl and DIR/guarded.jsonl. The same command again runs
only what is missing."""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--prompts", type=Path, required=True, metavar="FILE", help="as for `eval responses`")
    add("--out", type=Path, required=True, metavar="DIR", help="for the two response files")
    add("--model", required=True, help="such as claude-sonnet-4-5")
    agent = registry.CLAUDE_CODE.agent
    add("--agent", choices=list(registry.agents()), default=agent, help=f"(default: {agent})")
    guarded = parser.add_argument_group("what the guarded side adds (one or more)").add_argument
    guarded("--plugin-dir", type=Path, metavar="DIR", help="a Claude Code plugin")
    guarded("--guidance", type=Path, metavar="FILE", help="text for the system prompt")
    guarded("--mcp-config", type=Path, metavar="FILE", help="JSON with `mcpServers`")
    guarded("--settings", type=Path, metavar="FILE", help="the client's own settings")
    add("--allow-tool", action="append", default=[], metavar="TOOL", help="one more, on both sides")
    add("--timeout", type=seconds, default=300, metavar="SECONDS", help="a run's (default: 300)")
    add("--max-cost", type=dollars, metavar="USD", help="stop once this command has cost this")
    add("--replace", action="store_true", help="replace answers whose prompt or set-up has changed")
    add("--yes", "-y", action="store_true", help="with --replace, don't ask first")
    add("--dry-run", action="store_true", help="count the runs that are left; run nothing")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from ...bench import agents
    from ...bench.results_folder import locked_output
    from ...evals.cases import read_prompts
    from ...evals.collection import check_inputs

    if not (args.plugin_dir or args.guidance or args.mcp_config or args.settings):
        args.refuse("name the plugin: --plugin-dir, --guidance, --mcp-config or --settings")
    if not args.model.strip():
        args.refuse("the --model is empty")

    prompts, suite = read_prompts(args.prompts), _suite(args)
    check_inputs(prompts, args.prompts, suite, args.out)
    if args.dry_run:
        _show(_open(prompts, suite, args), args)
        return 0
    agents.client_version(suite.agent)
    with locked_output(args.out):
        collection = _open(prompts, suite, args)
        collection.prepare()
        _run_with_progress(collection)
    _show(collection, args)
    return int(bool(collection.pending()))


def _suite(args: argparse.Namespace) -> Suite:
    from ...bench.suite import Arm
    from ...evals.collection import GUARDED, collection_suite

    guidance = read_user_text(args.guidance, MAX_SETTINGS_BYTES) if args.guidance else None
    if guidance is not None and not guidance.strip():
        raise UserError(f"{args.guidance} is empty, so both sides would be the same.")
    arm = Arm(
        name=GUARDED,
        guidance=guidance,
        plugin_dir=args.plugin_dir and os.path.realpath(args.plugin_dir),
        mcp_config=args.mcp_config and os.path.realpath(args.mcp_config),
        settings=args.settings and os.path.realpath(args.settings),
    )
    return collection_suite(args.agent, args.model, arm, args.allow_tool)


def _open(prompts: list[Prompt], suite: Suite, args: argparse.Namespace) -> Collection:
    """Read the answers so far, and ask before any outdated ones are deleted."""
    from ...evals.collection import Collection, Limits

    collection = Collection(prompts, suite, args.out, Limits(args.timeout, args.max_cost))
    if dropped := collection.drop_outdated(allowed=args.replace):
        heading = f"To delete from {args.out}: {counted(len(dropped), 'outdated answer')}"
        deleting.confirm(args, [heading, *deleting.listed(args, dropped)], "Delete?")
    return collection


def _run_with_progress(collection: Collection) -> None:
    from ...views.cost_text import marked_money

    total = len(collection.pending())
    try:
        for number, each in enumerate(collection.run(), start=1):
            say(one_line(f"[{number}/{total}] {each.prompt.id} · {each.side}"))
    except KeyboardInterrupt:
        spent = marked_money(collection.known_usd, True)
        warn(f"Interrupted, with {spent} spent. The same command resumes.")
        raise


def _show(collection: Collection, args: argparse.Namespace) -> None:
    from ...evals.collection import GUARDED, collection_json, show_collection
    from ...views.terminal import Screen

    if set(collection.files[GUARDED].plugin_ran.values()) == {False}:
        warn("None of the plugin's hooks, skills or tools was seen to run, in any guarded answer.")
    if args.json:
        print_json(**collection_json(collection))
    elif args.dry_run:
        left = counted(len(collection.pending()), "run")
        kept = counted(sum(len(file.asked) for file in collection.files.values()), "answer")
        Screen().line(f"{left} of {args.model} to go, and {kept} kept.")
    else:
        show_collection(Screen(), collection, args.prompts)
